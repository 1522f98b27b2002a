//! Importing backbones. The object weights, rewritten as a caffemodel, stand in for Places365's.

use crate::support::weights::{
    FloatLayer, Layout, caffe_style_layers, caffemodel, float_layers, safetensors_file,
};
use crate::support::{Run, Sandbox, cosine, fixture, golden};

#[test]
fn from_a_backbone_that_shares_nothing_to_four_streams_to_a_head_on_another_machine() {
    let sandbox = Sandbox::new();
    sandbox.write("model", caffemodel(&caffe_style_layers(), Layout::Current));
    sandbox.run("weights import scene model").exits(0);

    let raw = sandbox
        .features("fixtures/golden/coffee.png --preset paper --raw")
        .remove(0);
    assert_eq!(raw.len(), 2048);
    for (stream, name) in raw.chunks(512).zip(["OP", "OW", "OP", "OW"]) {
        assert!(
            cosine(stream, &golden(&fixture("golden/coffee.json"), name)) > 0.999,
            "{name}"
        );
    }
    assert_ne!(raw[..1024], raw[1024..]);

    sandbox.draw("data", &["across", "down"], 0..4);
    sandbox
        .run("train data -o pair.head --side 32 --streams both")
        .exits(0);
    assert_eq!(
        sandbox.run("info pair.head --json").json()["features"],
        5120
    );
    let here = sandbox
        .run("tag data/down/0.png --head pair.head --json")
        .exits(0)
        .json();
    assert_eq!(here["tags"][0]["label"], "down");
    sandbox.run("export --head pair.head -o board").exits(0);
    let there = Run::of(
        sandbox
            .command("tag data/down/0.png --json --offline")
            .env("EDGE_CLI_HOME", "board"),
    );
    assert_eq!(there.exits(0).json(), here);
}

#[test]
fn both_layouts_and_safetensors_give_one_backbone() {
    let sandbox = Sandbox::new();
    let layers = caffe_style_layers();
    sandbox.write("v1", caffemodel(&layers, Layout::V1));
    sandbox.write("current", caffemodel(&layers, Layout::Current));
    sandbox.write("tensors", safetensors_file(&layers));
    sandbox
        .run("weights import scene tensors")
        .exits(2)
        .notes("--input");
    let imported = ["v1", "current", "tensors --input caffe"].map(|file| {
        sandbox
            .run(&format!("weights import scene {file}"))
            .exits(0);
        sandbox.read("home/scene.backbone")
    });
    assert!(imported[0] == imported[1] && imported[1] == imported[2]);

    // The same tensors under another convention give other features.
    sandbox.draw("data", &["across", "down"], 0..2);
    let train = "train data --side 32 --preset fast --streams scene -o";
    sandbox.run(&format!("{train} first.head")).exits(0);
    let before = sandbox.run("tag data --head first.head").exits(0).stdout;
    for (mean, head) in [("104,117,123", "second.head"), ("90,90,90", "third.head")] {
        sandbox
            .run(&format!(
                "weights import scene tensors --input caffe --mean {mean}"
            ))
            .exits(0);
        sandbox
            .run(&format!("{train} {head}"))
            .exits(0)
            .notes("Extracted 4 pictures");
    }
    assert_eq!(
        sandbox.run("tag data --head first.head").exits(0).stdout,
        before
    );
    sandbox.run("tag data --head second.head").exits(0);
    let identity = sandbox.run("info home/scene.backbone --json").json()["identity"]
        .as_str()
        .unwrap()[..12]
        .to_owned();
    sandbox
        .run(&format!("{train} a.head --scene-backbone {identity}"))
        .exits(1)
        .notes("several backbones");
    std::fs::remove_file(sandbox.path(format!("home/scene-{identity}.backbone"))).unwrap();
    sandbox
        .run("tag data --head first.head")
        .exits(1)
        .notes("another input convention");
}

#[test]
fn a_wrong_caffemodel_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let layers = &caffe_style_layers()[..3];
    let altered = |alter: fn(&mut FloatLayer)| {
        let mut layers = layers.to_vec();
        alter(&mut layers[1]);
        caffemodel(&layers, Layout::Current)
    };
    let cases = [
        (altered(|_| {}), "ends before conv2_2"),
        (altered(|_| {})[..100_000].to_vec(), "cut short"),
        (
            altered(|layer| layer.bias[3] = f32::INFINITY),
            "conv1_2 holds a value that is not a finite number",
        ),
        (
            altered(|layer| layer.weights.truncate(5)),
            "conv1_2 has 5 values",
        ),
        (
            altered(|layer| (layer.weights, layer.bias) = (vec![0.0; 576], vec![0.0])),
            "conv1_2 has shapes [1, 64, 3, 3]",
        ),
        (
            b"<!doctype html><title>Service unavailable</title>".to_vec(),
            "not a sound caffemodel",
        ),
    ];
    for (bytes, cause) in cases {
        sandbox.write("model", bytes);
        sandbox
            .run("weights import scene model")
            .exits(1)
            .notes(cause);
    }
    assert!(!sandbox.path("home/scene.backbone").exists());
}

#[test]
fn a_bad_safetensors_file_changes_nothing() {
    let sandbox = Sandbox::new();
    let mut layers = float_layers();
    let whole = safetensors_file(&layers);
    sandbox.write("model.safetensors", &whole);
    sandbox
        .run("weights import object model.safetensors --offline")
        .exits(0);
    let installed = sandbox.read("home/object.backbone");

    layers[4].weights[9] = f32::NAN;
    let cases = [
        (whole[..40_000_000].to_vec(), "cut short"),
        (
            safetensors_file(&layers),
            "conv3_1 holds a value that is not a finite number",
        ),
        (
            safetensors_file(&layers[..2]),
            "no tensor features.5.weight",
        ),
        (b"<html>Sign in</html>".to_vec(), "not a safetensors file"),
    ];
    for (bytes, cause) in cases {
        sandbox.write("bad", bytes);
        sandbox
            .run("weights import object bad")
            .exits(1)
            .notes(cause);
    }
    assert!(sandbox.read("home/object.backbone") == installed);
}

#[test]
#[ignore = "downloads 59 MB from huggingface.co"]
fn the_built_in_object_backbone_is_the_published_file_quantised() {
    const URL: &str = "https://huggingface.co/timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors";
    let sandbox = Sandbox::new();
    let mut curl = std::process::Command::new("curl");
    Run::of(
        curl.args(["-sSfL", "--retry", "3", "-r", "0-58861561", URL, "-o"])
            .arg(sandbox.path("start")),
    )
    .exits(0);
    sandbox.run("weights import object start").exits(0);
    assert!(sandbox.read("home/object.backbone") == crate::support::weights::backbone_bytes());
}
