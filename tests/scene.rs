//! The scene path, on the object weights rewritten as a caffemodel.

use crate::support::server::{Habits, Server};
use crate::support::weights::{Layout, caffe_style_layers, caffemodel, safetensors_file};
use crate::support::{Run, Sandbox, cosine, fixture, golden};

#[test]
fn from_download_to_four_streams_to_a_head_on_another_machine() {
    let habits = Habits { cuts: Some((1, 30_000_000)), ..Habits::default() };
    let server = Server::serving(caffemodel(&caffe_style_layers(), Layout::Current), habits);
    let sandbox = Sandbox::new();
    Run::of(sandbox.command("weights fetch").env("EDGE_CLI_SCENE_URL", &server.url))
        .exits(0)
        .notes("Stored the scene backbone");
    assert_eq!(server.requests().len(), 2);

    let raw = sandbox.features("fixtures/golden/coffee.png --preset paper --raw").remove(0);
    assert_eq!(raw.len(), 2048);
    for (stream, name) in raw.chunks(512).zip(["OP", "OW", "OP", "OW"]) {
        assert!(cosine(stream, &golden(&fixture("golden/coffee.json"), name)) > 0.999, "{name}");
    }
    assert_ne!(raw[..1024], raw[1024..]);

    sandbox.draw("data", &["across", "down"], 0..4);
    sandbox.run("train data -o pair.head --side 32 --streams both").exits(0);
    assert_eq!(sandbox.run("info pair.head --json").json()["features"], 5120);
    let here = sandbox.run("tag data/down/0.png --head pair.head --json").exits(0).json();
    assert_eq!(here["tags"][0]["label"], "down");
    sandbox.run("export --head pair.head -o board").exits(0);
    let there = Run::of(sandbox.command("tag data/down/0.png --json --offline").env("EDGE_CLI_HOME", "board"));
    assert_eq!(there.exits(0).json(), here);
}

#[test]
fn both_layouts_and_safetensors_give_one_backbone() {
    let (sandbox, layers) = (Sandbox::new(), caffe_style_layers());
    sandbox.write("v1", caffemodel(&layers, Layout::V1));
    sandbox.write("current", caffemodel(&layers, Layout::Current));
    sandbox.write("tensors", safetensors_file(&layers));
    sandbox.run("weights import scene tensors").exits(2).notes("--input");
    let imported = ["v1", "current", "tensors --input caffe"].map(|file| {
        sandbox.run(&format!("weights import scene {file}")).exits(0);
        sandbox.read("home/scene.backbone")
    });
    assert!(imported[0] == imported[1] && imported[1] == imported[2]);

    // The same tensors under another convention give other features.
    sandbox.draw("data", &["across", "down"], 0..2);
    let train = "train data --side 32 --preset fast --streams scene -o";
    sandbox.run(&format!("{train} first.head")).exits(0);
    sandbox.run("weights import scene tensors --input caffe --mean 104,117,123").exits(0);
    sandbox.run("tag data --head first.head").exits(1).notes("another input convention");
    sandbox.run(&format!("{train} second.head")).exits(0).notes("Extracted 4 pictures");
}

#[test]
fn a_wrong_caffemodel_is_refused_with_the_cause() {
    let (sandbox, layers) = (Sandbox::without_weights(), &caffe_style_layers()[..3]);
    let altered = |alter: fn(&mut hdf_core::FloatLayer)| {
        let mut layers = layers.to_vec();
        alter(&mut layers[1]);
        caffemodel(&layers, Layout::Current)
    };
    let cases = [
        (altered(|_| {}), "ends before conv2_2"),
        (altered(|_| {})[..100_000].to_vec(), "cut short"),
        (altered(|layer| layer.bias[3] = f32::INFINITY), "conv1_2 holds a value that is not a finite number"),
        (altered(|layer| layer.weights.truncate(5)), "conv1_2 has 5 values"),
        (
            altered(|layer| (layer.weights, layer.bias) = (vec![0.0; 576], vec![0.0])),
            "conv1_2 has shapes [1, 64, 3, 3]",
        ),
        (b"<!doctype html><title>Service unavailable</title>".to_vec(), "not a sound caffemodel"),
    ];
    for (bytes, cause) in cases {
        sandbox.write("model", bytes);
        sandbox.run("weights import scene model").exits(1).notes(cause);
    }
    assert!(!sandbox.path("home/scene.backbone").exists());
}

#[test]
fn without_the_scene_backbone_auto_says_so_and_both_fails() {
    let sandbox = Sandbox::new();
    let features = "features fixtures/photos/small.png -o f.npy --side 32";
    sandbox.run(features).exits(0).notes("Using the object backbone alone");
    assert_eq!(sandbox.npy("f.npy")[0].len(), 2560);
    for streams in ["both", "scene"] {
        sandbox.run(&format!("{features} --streams {streams}")).exits(1).notes("cannot fetch the scene backbone");
    }
    sandbox.run("weights fetch").exits(0).notes("cannot fetch the scene backbone");
    sandbox.run("weights fetch --streams both").exits(1);
    sandbox.run("tag fixtures/photos/small.png --streams both").exits(2).notes("other streams");
}
