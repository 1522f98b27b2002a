//! Data as people keep it.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{QUICK, Run, Sandbox, drawing};

const CLASSES: [&str; 2] = ["across", "café"];

fn train(sandbox: &Sandbox, data: &str) -> Run {
    sandbox.run(&format!("train {data} -o a.head --json {QUICK}"))
}

/// Each picture of `draw("data", &CLASSES, 0..3)`, as `line` spells it.
fn listing(line: impl Fn(&str, &str) -> String) -> String {
    CLASSES
        .iter()
        .flat_map(|class| {
            (0..3)
                .map(|number| line(&format!("{class}/{number}.png"), class))
                .collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn nested_folders_count_and_hidden_ones_do_not() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["train", "test"], 0..2);
    sandbox.draw("data/train/2024", &["june"], 2..4);
    sandbox.draw("data", &[".thumbnails", "__MACOSX", "tram"], 4..6);
    sandbox.write("data/empty/notes.txt", "");
    sandbox.write(
        "data/test/cut.jpg",
        sandbox.read("fixtures/photos/refuse/cut-short.jpg"),
    );
    symlink(".", sandbox.path("data/loop")).unwrap();
    let run = train(&sandbox, "data")
        .exits(1)
        .notes("9 pictures in 3 classes:\n  test   3\n  train  4\n  tram   2\n");
    let summary = run
        .notes("data/test/cut.jpg: truncated JPEG")
        .notes("Skipped 1 unreadable picture")
        .json();
    assert!(summary["training"]["images"] == 8 && summary["training"]["skipped"] == 1);
    sandbox.run("tag data/tram --head a.head").exits(0);
}

#[test]
fn a_held_out_split_is_scored_and_not_trained_on() {
    for (folder, name) in [("val", "validation"), ("Test", "test")] {
        let sandbox = Sandbox::new();
        sandbox.draw("data/train", &CLASSES, 0..3);
        sandbox.draw(&format!("data/{folder}"), &CLASSES, 3..5);
        let summary = train(&sandbox, "data")
            .exits(0)
            .notes(&format!("3 train  2 {name}"))
            .json();
        assert!(
            summary["training"]["images"] == 6
                && summary["images"] == 4
                && summary["training"]["scored_on"] == name
        );
        assert_eq!(
            sandbox
                .run("eval data --head a.head --json")
                .exits(0)
                .json()["confusion"],
            summary["confusion"]
        );
    }
}

#[test]
fn identical_pictures_stay_on_one_side_and_two_labels_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.draw("data/train", &CLASSES, 0..5);
    sandbox.draw("data/val", &CLASSES, 4..6);
    drawing(0, 0)
        .save(sandbox.path("data/train/across/same-pixels.bmp"))
        .unwrap();
    sandbox.write(
        "data/train/café/copy.png",
        sandbox.read("data/train/across/1.png"),
    );
    let run = train(&sandbox, "data")
        .exits(0)
        .notes("Left 5 duplicate pictures out of training");
    let run = run.notes(
        "two labels, so it is not trained on: data/train/across/1.png (across) and \
         data/train/café/copy.png (café)",
    );
    assert_eq!(run.json()["images"], 4);
    assert_eq!(
        sandbox.run("info a.head --json").json()["training"]["pictures"],
        json!([3, 4])
    );
}

#[test]
fn every_spelling_of_a_list_trains_the_same_head_as_the_folders() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..3);
    train(&sandbox, "data").exits(0);
    let expected = sandbox.read("a.head");
    let tabbed = format!(
        "\u{feff}Path\tLabel\r\n{}",
        listing(|path, class| format!("{path}\t{class}\r\n"))
    );
    let lists: [Vec<u8>; 11] = [
        listing(|path, class| format!("/{path} {class}\n")).into(),
        format!(
            "annotator,choice,image\n{}",
            listing(|path, class| format!("1,{class},/data/{path}\n"))
        )
        .into(),
        listing(|path, class| format!("{path},{}\n", class.replace('é', "e\u{301}"))).into(),
        listing(|path, class| format!("{path},{class}\n")).into(),
        listing(|path, _| format!("{path}\r\n")).into(),
        listing(|path, class| format!("{}, {class} ,,\r", path.replace('/', "\\"))).into(),
        format!(
            "\u{feff}sep=;\r\nclass;file\r\n{};\r\n",
            listing(|path, class| format!("\"{class}\";\"{path}\"\r\n"))
        )
        .into(),
        format!(
            "My scenes,,\n,,\nid,path,label\n{},Total,6\n",
            listing(|path, class| format!("7,{path},{class}\n\n"))
        )
        .into(),
        listing(|path, class| format!("{},{class}\n", sandbox.path("data").join(path).display()))
            .into(),
        listing(|path, class| format!("{path} {class}\n")).into(),
        tabbed.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (index, list) in lists.iter().enumerate() {
        sandbox.write("data/list.csv", list);
        train(&sandbox, "--list data/list.csv").exits(0);
        assert!(sandbox.read("a.head") == expected, "list {index}");
    }
    sandbox.write("elsewhere.csv", &lists[0]);
    train(&sandbox, "--list elsewhere.csv")
        .exits(1)
        .notes("give the folder that its paths start from");
    assert_eq!(
        sandbox
            .run("eval data --list elsewhere.csv --head a.head --json")
            .exits(0)
            .json()["images"],
        6
    );
}

#[test]
fn a_doubtful_list_names_the_line_and_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..3);
    let rows = format!(
        "path,label\r\n\r\n{}",
        listing(|path, class| format!("{path},{class}\r\n"))
    );
    let cases: [(Vec<u8>, &str); 7] = [
        (
            format!("path,label\n{}", listing(|path, _| format!("{path},\n"))).into(),
            "line 2: across/0.png has no label",
        ),
        (
            format!("{rows}across/0.png,\r\n").into(),
            "line 9: across/0.png has no label",
        ),
        (
            format!("{rows}across/0.png,Across\r\n").into(),
            "line 9: the label \"Across\" differs from \"across\" only in case",
        ),
        (
            format!("{rows}across/0.png,shop, indoor\r\n").into(),
            "line 9 has \"indoor\" beyond the headed columns",
        ),
        (
            listing(|path, class| format!("{path},{class},3\n")).into(),
            "head the right one \"label\"",
        ),
        (
            b"across/0.png,caf\xe9\n".to_vec(),
            "save it as \"CSV UTF-8\"",
        ),
        (
            format!("{rows}across/gone.png,across\r\n").into(),
            "across/gone.png: No such file",
        ),
    ];
    for (list, message) in cases {
        sandbox.write("data/list.csv", list);
        train(&sandbox, "--list data/list.csv")
            .exits(1)
            .notes(message);
    }
}

#[test]
fn splits_are_found_however_a_data_set_names_and_wraps_them() {
    let layouts: [(&str, &str, &[&str]); 5] = [
        (
            "seg_train/seg_train",
            "seg_test/seg_test",
            &["seg_pred/seg_pred"],
        ),
        ("rooms/train", "rooms/val", &[]),
        ("Training Set", "Test Set", &["unlabelled"]),
        ("train", "valid", &["#recycle/across", "train/$RECYCLE.BIN"]),
        ("outer/inner/train", "outer/inner/test", &["__MACOSX/outer"]),
    ];
    for (training, held_out, others) in layouts {
        let sandbox = Sandbox::new();
        sandbox.draw(&format!("data/{training}"), &CLASSES, 0..3);
        sandbox.draw(&format!("data/{held_out}"), &CLASSES, 3..5);
        sandbox.draw("data", others, 5..7);
        let summary = train(&sandbox, "data").exits(0).json();
        assert!(
            summary["classes"] == json!(CLASSES) && summary["images"] == 4,
            "{training}: {summary}"
        );
        assert_eq!(summary["training"]["images"], 6, "{training}");
    }

    let sandbox = Sandbox::new();
    sandbox.draw("data/train", &CLASSES, 0..3);
    sandbox.draw("data", &["unlabelled"], 3..5);
    assert_eq!(
        train(&sandbox, "data").exits(0).json()["classes"],
        json!(CLASSES)
    );
    sandbox.draw("flat", &["train", "valid", "test"], 0..3);
    train(&sandbox, "flat").exits(1).notes("look like splits");
}

#[test]
fn one_hot_lists_give_the_classes_of_each_split() {
    let sandbox = Sandbox::new();
    for (split, numbers) in [("train", 0..3), ("valid", 3..5)] {
        let mut list = "filename, across, café\n".to_owned();
        for (number, (class, flags)) in
            numbers.flat_map(|number| [(number, (0, "1, 0")), (number, (1, "0, 1"))])
        {
            list += &format!("{class}-{number}.png, {flags}\n");
            sandbox.write(format!("data/{split}/_classes.csv"), &list);
            drawing(class, number)
                .save(sandbox.path(format!("data/{split}/{class}-{number}.png")))
                .unwrap();
        }
    }
    for (data, scored) in [("data", 4), ("--list data/train/_classes.csv", 6)] {
        let summary = train(&sandbox, data).exits(0).json();
        assert!(
            summary["classes"] == json!(CLASSES) && summary["images"] == scored,
            "{summary}"
        );
    }
    sandbox.write(
        "data/train/_classes.csv",
        "filename,across,café\n0-0.png,1,1\n",
    );
    train(&sandbox, "data")
        .exits(1)
        .notes("is both across and café");
}

#[test]
fn a_column_of_splits_is_honoured() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..3);
    let split = |path: &str| if path.contains('2') { "test" } else { "train" };
    let rows = listing(|path, class| format!("{path},{class},{}\n", split(path)));
    sandbox.write("data/list.csv", format!("path,label,split\n{rows}"));
    let summary = train(&sandbox, "--list data/list.csv").exits(0).json();
    assert!(
        summary["training"]["images"] == 4 && summary["images"] == 2,
        "{summary}"
    );
}

#[test]
fn names_come_from_a_sheet_with_remarks_or_from_categories_beside_a_numbered_list() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..3);
    sandbox.write(
        "names.csv",
        "class,name,remarks\nacross,Rows,checked\ncafé,Columns,checked\n",
    );
    assert_eq!(
        train(&sandbox, "data --names names.csv").exits(0).json()["classes"],
        json!(["Rows", "Columns"])
    );
    sandbox.write(
        "data/list.txt",
        listing(|path, class| format!("/{path} {}\n", u8::from(class == "café"))),
    );
    sandbox.write("data/categories.txt", "/a/across 0\n/c/café 1\n");
    assert_eq!(
        train(&sandbox, "data --list data/list.txt").exits(0).json()["classes"],
        json!(CLASSES)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn folders_that_differ_only_in_case_are_named() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["Kitchen", "kitchen"], 0..3);
    train(&sandbox, "data")
        .exits(1)
        .notes("\"kitchen\" differs from \"Kitchen\" only in case");
}
