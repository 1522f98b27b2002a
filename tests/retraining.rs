//! What training keeps of the head that it replaces, and lessons from the page.

use std::io::Write;

use serde_json::json;

use crate::support::{QUICK, Sandbox};

#[test]
fn names_note_and_region_are_kept_until_they_are_given_anew() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["a", "b"], 0..4);
    sandbox.write("names.csv", "a,Across\nb,Down\n");
    sandbox
        .run(&format!(
            "train data -o my.head {QUICK} --names names.csv --note credit --region 0,0,50%,100%"
        ))
        .exits(0);
    sandbox.draw("data", &["a", "b", "c"], 4..8);
    sandbox
        .run("train data -o my.head --side 33 --preset fast")
        .exits(0);
    sandbox
        .run("info my.head")
        .exits(0)
        .prints("Across")
        .prints("Down")
        .prints("credit")
        .prints("50");

    sandbox.write("names.csv", "a,Sideways\nc,Checks\n");
    sandbox
        .run("train data -o my.head --names names.csv --note=")
        .exits(0);
    let info = sandbox
        .run("info my.head")
        .exits(0)
        .prints("Sideways")
        .prints("Down")
        .prints("Checks");
    assert!(!info.stdout.contains("credit"));

    let mut of_a_later_release = sandbox.read("my.head");
    of_a_later_release[8] = 99;
    sandbox.write("my.head", &of_a_later_release);
    sandbox
        .run(&format!("train data -o my.head {QUICK}"))
        .exits(1)
        .notes("cannot be kept");
    assert!(sandbox.read("my.head") == of_a_later_release);
}

#[test]
fn a_zip_trains_as_its_folders_do_and_with_the_pages_names() {
    let sandbox = Sandbox::new();
    sandbox.draw("lesson", &["caf%2Fbar", "100%25 %41"], 0..4);
    let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("lesson.zip")).unwrap());
    for class in sandbox.names("lesson") {
        for (name, inside) in
            sandbox
                .names(&format!("lesson/{class}"))
                .iter()
                .zip(["", "", "2026/", "2026/may/"])
        {
            zip.start_file(
                format!("my-scenes/{class}/{inside}{name}"),
                zip::write::SimpleFileOptions::default(),
            )
            .unwrap();
            zip.write_all(&sandbox.read(format!("lesson/{class}/{name}")))
                .unwrap();
        }
    }
    zip.start_file(
        "__MACOSX/my-scenes/._0.png",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    zip.finish().unwrap();

    for data in ["lesson.zip", "lesson"] {
        sandbox
            .run(&format!("train {data} -o {data}.head {QUICK}"))
            .exits(0)
            .prints("2 classes from 8 pictures");
        let tags = sandbox
            .run(&format!(
                "tag lesson/caf%2Fbar/0.png --head {data}.head --json"
            ))
            .exits(0)
            .json()["tags"]
            .take();
        assert_eq!(
            [&tags[0]["label"], &tags[1]["label"]],
            [&json!("caf/bar"), &json!("100% %41")]
        );
    }
    sandbox.write("cut.zip", &sandbox.read("lesson.zip")[..999]);
    sandbox
        .run("train cut.zip -o cut.head")
        .exits(1)
        .notes("cut short");
}
