//! The published protocols, on small folders of the published shapes.

use serde_json::Value;

use crate::support::{QUICK, Sandbox};

fn names_and_figures(result: &Value) -> Vec<(&str, f64)> {
    let rows = result["results"].as_array().unwrap().iter();
    rows.map(|row| {
        (
            row["name"].as_str().unwrap(),
            row["paper"].as_f64().unwrap(),
        )
    })
    .collect()
}

#[test]
fn event8_draws_seventy_and_sixty_ten_times() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/event_img", &["polo", "RockClimbing"], 0..129);
    sandbox.write("data/event_img/polo/Thumbs.db", "");
    let protocol = format!("protocol event8 data {QUICK} --taps pool3");
    sandbox
        .run(&protocol)
        .exits(1)
        .notes("each class needs 130 different pictures");
    sandbox.draw("data/event_img", &["polo", "RockClimbing"], 129..137);
    let result = sandbox
        .run(&format!("{protocol} --json"))
        .exits(0)
        .notes("Event-8 has 8 classes")
        .json();
    assert!(
        result["splits"] == 10 && result["train"] == 140 && result["test"] == 120,
        "{result}"
    );
    assert_eq!(names_and_figures(&result), [("HDF", 0.962)]);
    assert!(result["results"][0]["mean"] == 1.0 && result["results"][0]["deviation"] == 0.0);
}

#[test]
fn mit67_follows_its_list_files() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/Images", &["bakery", "bar"], 0..8);
    let list = |numbers: std::ops::Range<u8>| {
        numbers
            .map(|at| format!("bakery/{at}.png\nbar/{at}.png\n"))
            .collect::<String>()
    };
    sandbox.write("data/TrainImages.txt", list(0..4));
    sandbox
        .run(&format!("protocol mit67 data {QUICK}"))
        .exits(1)
        .notes("TestImages.txt");
    sandbox.write("data/TestImages.txt", list(4..6));
    let run = sandbox
        .run(&format!("protocol mit67 data {QUICK}"))
        .exits(0);
    run.prints("1 split of 8 training and 4 test pictures")
        .prints("100.0%          -  82.0%");
    sandbox
        .run(&format!("protocol mit67 data {QUICK} --splits 3"))
        .exits(2);
    for data in ["data", "--list data/TrainImages.txt"] {
        sandbox
            .run(&format!("train {data} -o a.head {QUICK}"))
            .exits(0)
            .prints("2 classes from 8 pictures");
    }
}

#[test]
fn scene15_pools_any_splits_and_ablates_from_one_extraction() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/train", &["coast", "forest"], 0..3);
    sandbox.draw("data/test", &["coast", "forest"], 2..6);
    let run = sandbox
        .run("protocol scene15 data --ablate --side 32 --train 4 --splits 2 --json")
        .exits(0);
    assert_eq!(run.stderr.matches("Extracted").count(), 1);
    let result = run.notes("Left 2 duplicate pictures out").json();
    assert!(result["train"] == 8 && result["test"] == 4, "{result}");
    let streams = [("OP", 0.888), ("OW", 0.903), ("SP", 0.921), ("SW", 0.928)];
    let aggregations = [
        ("Max", 0.933),
        ("Mean", 0.934),
        ("Min", 0.874),
        ("Concat", 0.939),
    ];
    assert_eq!(
        names_and_figures(&result),
        [&[("HDF", 0.939)][..], &streams, &aggregations].concat()
    );
}

#[test]
fn caltech_counts_classes_alike_and_compares_presets() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/101_ObjectCategories", &["ant", "bass"], 0..6);
    sandbox.draw("data/101_ObjectCategories", &["ant"], 6..14);
    let protocol = "protocol caltech101 data --train 5 --splits 2 --preset tiny,fast --side 32 \
     --streams object";
    let result = sandbox
        .run(&format!("{protocol} --json"))
        .exits(0)
        .notes("Caltech-101 has 102 classes")
        .json();
    assert!(result["train"] == 10 && result["test"] == 10, "{result}");
    for (row, name) in result["results"]
        .as_array()
        .unwrap()
        .iter()
        .zip(["tiny", "fast"])
    {
        assert!(
            row["name"] == name && row["mean"] == 1.0 && row["paper"].is_null(),
            "{row}"
        );
        assert!(
            row["image_ms"].is_f64() && row["head_bytes"].as_u64().unwrap() > 5000,
            "{row}"
        );
    }

    // Nine ants and one bass are tested, and a bass that looks like an ant costs half.
    let disguised = crate::support::drawing(0, 99);
    sandbox.draw("odd", &["ant", "bass"], 0..5);
    sandbox.draw("odd", &["ant"], 5..14);
    disguised.save(sandbox.path("odd/bass/5.png")).unwrap();
    let result = sandbox
        .run("protocol caltech256 odd --train 5 --splits 20 --preset tiny --json")
        .exits(0)
        .json();
    let worst = result["results"][0]["accuracies"]
        .as_array()
        .unwrap()
        .iter()
        .map(|value| value.as_f64().unwrap());
    assert_eq!(worst.fold(1.0, f64::min), 0.5);
}

#[test]
fn superpixel_ablates_its_cues_and_its_projection() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["coast", "forest"], 0..3);
    let protocol = "protocol scene15 data --train 2 --splits 1 --preset superpixel --words 8 --cues \
     sift,colour --ablate";
    sandbox
        .run(protocol)
        .exits(0)
        .prints("Sift alone")
        .prints("Colour alone")
        .prints("Without PCA");
}
