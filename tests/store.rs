//! Which backbones a head and a new recipe get.

use serde_json::Value;

use crate::support::{Sandbox, weights};

const TRAIN: &str = "train data --preset fast --side 32 -o";

fn with_data() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["across", "down"], 0..3);
    sandbox
}

fn import(sandbox: &Sandbox, kind: &str, tuned_layer: usize) -> String {
    let backbone = weights::tuned(tuned_layer);
    sandbox.write("tuned.backbone", backbone.to_bytes());
    sandbox
        .run(&format!("weights import {kind} tuned.backbone"))
        .exits(0);
    backbone.id().to_string()
}

/// The new head's scene backbone, and its number of features.
fn train(sandbox: &Sandbox, head: &str, options: &str) -> (String, Value) {
    sandbox.run(&format!("{TRAIN} {head} {options}")).exits(0);
    let mut info = sandbox.run(&format!("info {head} --json")).json();
    (
        info["backbones"][1]["identity"]
            .as_str()
            .unwrap()
            .to_owned(),
        info["features"].take(),
    )
}

#[test]
fn the_last_import_is_the_default_and_an_option_chooses_another() {
    let sandbox = with_data();
    let built_in = hdf_weights::pair()[1].id().to_string();
    assert_eq!(
        train(&sandbox, "a.head", ""),
        (built_in.clone(), 1792.into())
    );
    let [first, second] = [8, 0].map(|layer| import(&sandbox, "scene", layer));
    let cases = [
        (String::new(), &second, 2560),
        ("--scene-backbone built-in".to_owned(), &built_in, 1792),
        (format!("--scene-backbone {first:.8}"), &first, 2304),
        (format!("--scene-backbone scene-{first:.12}"), &first, 2304),
    ];
    for (options, identity, features) in cases {
        assert_eq!(
            train(&sandbox, "a.head", &options),
            (identity.clone(), features.into()),
            "{options}"
        );
        assert_eq!(
            sandbox.features(&format!("data --preset fast --side 32 {options}"))[0].len(),
            2560
        );
    }
    sandbox
        .run(&format!("{TRAIN} b.head --scene-backbone places"))
        .exits(1)
        .notes("weights list");
    sandbox
        .run(&format!(
            "{TRAIN} b.head --scene-backbone built-in --streams object"
        ))
        .exits(2);
    sandbox
        .run("tag data --head a.head --scene-backbone built-in")
        .exits(2)
        .notes("not trained on that");
    sandbox
        .run("tag data --head a.head --streams object")
        .exits(2)
        .notes("other streams");
    sandbox
        .run(&format!(
            "tag data --head a.head --streams both --scene-backbone {first}"
        ))
        .exits(0);

    let listed = sandbox.run("weights list --json").exits(0).json()["backbones"].take();
    let rows = listed.as_array().unwrap().iter();
    let rows: Vec<_> = rows
        .map(|row| format!("{} {} {}", row["kind"], row["name"], row["default"]).replace('"', ""))
        .collect();
    let kept = format!("scene scene-{first:.12} false");
    assert_eq!(
        rows,
        [
            "object built-in true",
            "scene scene true",
            "scene built-in false",
            &kept
        ]
    );

    sandbox
        .run("weights reset scene")
        .exits(0)
        .notes("Kept the previous scene backbone");
    assert_eq!(train(&sandbox, "b.head", "").0, built_in);
}

#[test]
fn a_head_finds_its_backbones_whichever_are_the_defaults_and_whatever_their_names() {
    let sandbox = with_data();
    let answers = |heads: &[&str]| -> Vec<String> {
        heads
            .iter()
            .map(|head| {
                sandbox
                    .run(&format!("tag data/down/0.png --json --head {head}"))
                    .exits(0)
                    .stdout
            })
            .collect()
    };
    let built_in = answers(&["places100-fast"]);
    let object = import(&sandbox, "object", 12);
    let scene = import(&sandbox, "scene", 11);
    train(&sandbox, "a.head", "");
    let before = answers(&["a.head", "places100-fast"]);
    assert_eq!(before[1..], built_in);

    import(&sandbox, "scene", 3);
    sandbox.run("weights reset object").exits(0);
    std::fs::rename(
        sandbox.path(format!("home/object-{object:.12}.backbone")),
        sandbox.path("home/mine.backbone"),
    )
    .unwrap();
    sandbox.write("home/junk.backbone", "no backbone");
    assert_eq!(answers(&["a.head", "places100-fast"]), before);

    std::fs::remove_file(sandbox.path(format!("home/scene-{scene:.12}.backbone"))).unwrap();
    sandbox
        .run("tag data --head a.head")
        .exits(1)
        .notes(&format!("scene backbone {scene:.12}"))
        .notes("weights import");
}

#[test]
fn a_default_head_that_cannot_be_read_is_not_passed_over() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("home")).unwrap();
    std::os::unix::fs::symlink("unmounted/rooms.head", sandbox.path("home/default.head")).unwrap();
    sandbox
        .run("tag fixtures/pagoda.jpg")
        .exits(1)
        .notes("cannot read home/default.head");
}
