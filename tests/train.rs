//! `train`, `eval` and their report.

use serde_json::json;

use crate::support::{QUICK, Run, Sandbox, drawing};

const CLASSES: [&str; 3] = ["across", "down", "checks"];

#[test]
fn a_trained_head_repeats_exactly_and_knows_new_pictures() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..6);
    sandbox.draw("new", &CLASSES, 6..9);
    sandbox
        .run(&format!("train data -o a.head {QUICK}"))
        .exits(0)
        .prints("3 classes from 18 pictures");
    sandbox
        .run(&format!(
            "train data -o b.head {QUICK} --no-cache --threads 1"
        ))
        .exits(0);
    assert!(sandbox.read("a.head") == sandbox.read("b.head"));

    drawing(1, 50)
        .save(sandbox.path("new/across/misfiled.png"))
        .unwrap();
    let result = sandbox.run("eval new --head a.head --json").exits(0).json();
    assert_eq!(
        [&result["accuracy"], &result["top5"], &result["images"]],
        [&json!(0.9), &json!(1.0), &json!(10)]
    );
    assert_eq!(result["classes"], json!(["across", "checks", "down"]));
    assert_eq!(
        result["confusion"],
        json!([[3, 0, 1], [0, 3, 0], [0, 0, 3]])
    );
    let text = sandbox.run("eval new --head a.head").exits(0);
    text.prints("across         4     100.0%   75.0%")
        .prints("across            down")
        .prints("Accuracy 90.0%");
}

#[test]
fn readable_names_are_shown_and_folder_names_still_match() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES[..2], 0..3);
    sandbox.write("names.csv", "class,name\ndown,\"stripes, upright\"\n");
    sandbox
        .run(&format!(
            "train data -o a.head --names names.csv --note ours {QUICK}"
        ))
        .exits(0);
    let result = sandbox
        .run("eval data --head a.head --json")
        .exits(0)
        .json();
    assert_eq!(
        (&result["classes"], &result["images"]),
        (&json!(["across", "stripes, upright"]), &json!(6))
    );
    sandbox
        .run("info a.head")
        .exits(0)
        .prints("stripes, upright (down, 3 pictures)")
        .prints("ours");
    sandbox.write("names.csv", "down,across\n");
    sandbox
        .run(&format!("train data -o a.head --names names.csv {QUICK}"))
        .exits(1)
        .notes("two classes are named");
}

#[test]
fn classes_that_the_head_lacks_are_named() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["kitchen", "unheard-of"], 0..2);
    let run = sandbox
        .run("eval data --head places100-fast --json")
        .exits(1)
        .notes("no class \"unheard-of\", so 2 pictures");
    assert_eq!(run.json()["images"], 2);
}

#[test]
fn too_little_data_gets_advice_and_the_old_head_survives() {
    let sandbox = Sandbox::new();
    let previous = sandbox.read("fixtures/format-2/gist.head");
    sandbox.write("a.head", &previous);
    let train = || {
        sandbox
            .run(&format!("train data -o a.head {QUICK}"))
            .exits(1)
    };
    train().notes("cannot read data");
    sandbox.write("data/loose.png", sandbox.read("fixtures/photos/small.png"));
    train().notes("put each class in a folder of its own");
    sandbox.draw("data", &CLASSES[..1], 0..5);
    train().notes("at least two classes");
    sandbox.draw("data", &CLASSES[..2], 0..1);
    train().notes("\"down\" has 1; add pictures");
    sandbox.write("data/down/broken.png", "");
    train().notes("that can be read and are not duplicates, but \"down\" has 1");
    assert!(sandbox.read("a.head") == previous);
}

#[test]
fn the_report_stands_alone_and_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox.draw(
        "data",
        &["<script>alert(1)<\\script>", "\"&'{{ 7 * 7 }}"],
        0..8,
    );
    drawing(1, 50)
        .save(sandbox.path("data/<script>alert(1)<\\script>/<img src=x>\u{1b}.png"))
        .unwrap();
    sandbox
        .run(&format!(
            "train data -o a.head --report train.html --note <b> {QUICK}"
        ))
        .exits(0);
    sandbox
        .run("eval data --head a.head --report eval.html")
        .exits(0);
    for page in [sandbox.text("train.html"), sandbox.text("eval.html")] {
        for part in [
            "Confusion heat map",
            "Accuracy against C",
            "Thresholds",
            "&lt;script&gt;",
            "{{ 7 * 7 }}",
            "&lt;b&gt;",
        ] {
            assert!(page.contains(part), "{part}");
        }
        assert!(!page.contains("<script") && !page.contains("href="));
        assert_eq!(
            page.matches("src=\"").count(),
            page.matches("src=\"data:image/jpeg;base64,/9j/").count()
        );
    }
    let page = sandbox.text("train.html");
    assert!(
        page.contains("&lt;img src=x&gt;")
            && !page.contains('\u{1b}')
            && page.contains("data:image/jpeg")
    );
}

#[test]
fn a_skipped_picture_fails_the_run_even_when_nothing_reads_its_output() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..2);
    sandbox.write("data/down/broken.png", "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::of(
        sandbox
            .command(&format!("train data -o a.head {QUICK}"))
            .stdout(writer),
    )
    .exits(1)
    .notes("Skipped 1");
}

#[test]
fn a_head_that_holds_its_pictures_says_so() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..3);
    let warning = "a thumbnail of every training picture, so sharing it shares them";
    sandbox
        .run("train data -o a.head --preset tiny --classifier knn")
        .exits(0)
        .notes(warning);
    sandbox.run("info a.head").exits(0).prints(warning);
    assert!(
        !sandbox
            .run("info places100")
            .exits(0)
            .stdout
            .contains("sharing")
    );
}
