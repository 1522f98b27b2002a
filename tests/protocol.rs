//! The published protocols, on small folders of the published shapes.

use serde_json::Value;

use crate::support::{QUICK, Sandbox};

fn names_and_figures(result: &Value) -> Vec<(&str, f64)> {
    let rows = result["results"].as_array().unwrap().iter();
    rows.map(|row| (row["name"].as_str().unwrap(), row["paper"].as_f64().unwrap())).collect()
}

#[test]
fn event8_draws_seventy_and_sixty_ten_times() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/event_img", &["polo", "RockClimbing"], 0..129);
    sandbox.write("data/event_img/polo/Thumbs.db", "");
    let protocol = format!("protocol event8 data {QUICK} --taps pool3");
    sandbox.run(&protocol).exits(1).notes("each class needs 130 different pictures");
    sandbox.draw("data/event_img", &["polo", "RockClimbing"], 129..137);
    let result = sandbox.run(&format!("{protocol} --json")).exits(0).notes("Event-8 has 8 classes").json();
    assert!(result["splits"] == 10 && result["train"] == 140 && result["test"] == 120, "{result}");
    assert_eq!(names_and_figures(&result), [("HDF", 0.962)]);
    assert!(result["results"][0]["mean"] == 1.0 && result["results"][0]["deviation"] == 0.0);
}

#[test]
fn mit67_follows_its_list_files() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/Images", &["bakery", "bar"], 0..8);
    let list =
        |numbers: std::ops::Range<u8>| numbers.map(|at| format!("bakery/{at}.png\nbar/{at}.png\n")).collect::<String>();
    sandbox.write("data/TrainImages.txt", list(0..4));
    sandbox.run(&format!("protocol mit67 data {QUICK}")).exits(1).notes("TestImages.txt");
    sandbox.write("data/TestImages.txt", list(4..6));
    let run = sandbox.run(&format!("protocol mit67 data {QUICK}")).exits(0);
    run.prints("1 split of 8 training and 4 test pictures").prints("100.0%          -  82.0%");
    sandbox.run(&format!("protocol mit67 data {QUICK} --splits 3")).exits(2);
    for data in ["data", "--list data/TrainImages.txt"] {
        sandbox.run(&format!("train {data} -o a.head {QUICK}")).exits(0).prints("2 classes from 8 pictures");
    }
}

#[test]
fn scene15_pools_any_splits_and_ablates_from_one_extraction() {
    let sandbox = Sandbox::new();
    sandbox.write("home/scene.backbone", sandbox.read("home/object.backbone"));
    sandbox.draw("data/train", &["coast", "forest"], 0..3);
    sandbox.draw("data/test", &["coast", "forest"], 2..6);
    let run = sandbox.run("protocol scene15 data --ablate --side 32 --train 4 --splits 2 --json").exits(0);
    assert_eq!(run.stderr.matches("Extracted").count(), 1);
    let result = run.notes("Left 2 duplicate pictures out").json();
    assert!(result["train"] == 8 && result["test"] == 4, "{result}");
    let streams = [("OP", 0.888), ("OW", 0.903), ("SP", 0.921), ("SW", 0.928)];
    let aggregations = [("Max", 0.933), ("Mean", 0.934), ("Min", 0.874), ("Concat", 0.939)];
    assert_eq!(names_and_figures(&result), [&[("HDF", 0.939)][..], &streams, &aggregations].concat());
}
