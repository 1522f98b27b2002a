//! The weight-free presets, and the choice of classifier.

use crate::support::{QUICK, Sandbox};

const CLASSES: [&str; 3] = ["across", "checks", "down"];

fn with_data(sandbox: Sandbox) -> Sandbox {
    sandbox.draw("data/train", &CLASSES, 0..4);
    sandbox.draw("data/test", &CLASSES, 4..6);
    sandbox
}

#[test]
fn each_preset_trains_scores_tags_and_exports_with_no_weights() {
    let sandbox = with_data(Sandbox::new());
    for (preset, description) in [
        ("tiny", "16x16 thumbnail"),
        ("gist --classifier svm", "GIST"),
        (
            "bow --words 20 --soft 1 --tf-idf",
            "20 words, nearest 1, levels 1, TF-IDF",
        ),
        (
            "pyramid --words 10 --levels 2 --with-gist --classifier knn",
            "levels 2, with GIST",
        ),
        ("fisher --words 4", "4 Gaussians"),
        (
            "superpixel --words 16 --cues colour,sift",
            "cues sift+colour, PCA, 16 atoms",
        ),
    ] {
        let trained = sandbox
            .run(&format!(
                "train data -o a.head --report a.html --json --preset {preset}"
            ))
            .exits(0)
            .json();
        assert!(
            trained["accuracy"] == 1.0 && trained["images"] == 6,
            "{preset}: {trained}"
        );
        assert!(sandbox.text("a.html").contains(description));
        sandbox.run("info a.head").exits(0).prints(description);
        assert_eq!(
            sandbox
                .run("eval data --head a.head --json")
                .exits(0)
                .json()["confusion"],
            trained["confusion"]
        );

        sandbox.run("export --head a.head -o home").exits(0);
        let lines = sandbox
            .run("tag data/test/down/4.png fixtures/photos/refuse/empty.jpg --json")
            .exits(1)
            .lines();
        assert!(
            lines[0]["tags"][0]["label"] == "down" && lines[1]["error"].is_string(),
            "{preset}: {lines:?}"
        );
    }
    sandbox
        .run("tag data/test/down/4.png --explain why.png")
        .exits(1)
        .notes("only for a head with an HDF preset");
}

#[test]
fn test_pictures_leave_no_trace_in_the_head() {
    let sandbox = with_data(Sandbox::new());
    let train = |data: &str| {
        sandbox
            .run(&format!(
                "train {data} -o a.head --preset bow --words 10 --tf-idf"
            ))
            .exits(0);
        sandbox.read("a.head")
    };
    assert!(train("data") == train("data/train"));
}

#[test]
fn hdf_takes_each_classifier() {
    let sandbox = with_data(Sandbox::new());
    for (classifier, setting, explains) in [("svm", "c", 0), ("knn", "k", 1)] {
        let trained = sandbox
            .run(&format!(
                "train data -o a.head {QUICK} --classifier {classifier} --json"
            ))
            .exits(0)
            .json();
        assert!(
            trained["accuracy"] == 1.0 && trained["training"][setting].is_number(),
            "{trained}"
        );
        assert_eq!(
            sandbox.run("info a.head --json").json()["training"]["learner"],
            classifier
        );
        sandbox
            .run("tag data/test/down/4.png --head a.head --explain why.png")
            .exits(explains);
    }
}

#[test]
fn an_option_of_another_preset_is_a_mistake() {
    let sandbox = with_data(Sandbox::new());
    for options in [
        "--words 9",
        "--preset bow --levels 2",
        "--preset gist --side 64",
        "--preset fisher --soft 2",
        "--preset bow --words 1",
    ] {
        sandbox
            .run(&format!("train data -o a.head {options}"))
            .exits(2);
    }
    sandbox
        .run("train data -o a.head --preset pyramid --words 4096 --levels 4")
        .exits(1)
        .notes("the limit is 100000");
}
