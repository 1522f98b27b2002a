//! No writer loses a file that is not its own, and none leaves its work half done.

use std::process::Stdio;

use crate::support::background::{Background, eventually};
use crate::support::{QUICK, Run, Sandbox};

const CLASSES: [&str; 2] = ["across", "down"];
const PHOTO: &str = "fixtures/photos/small.png";

fn with_data() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..3);
    sandbox
}

#[test]
fn each_writer_replaces_its_own_kind_and_needs_force_for_any_other() {
    let sandbox = with_data();
    let writers = [
        format!("train data {QUICK} -o"),
        format!("tag {PHOTO} --head places100-fast --explain"),
        format!("slices {PHOTO} --side 32 -o"),
        "eval data --head 0.out --report".to_owned(),
        format!("features {PHOTO} {QUICK} -o"),
    ];
    for (at, writer) in writers.iter().enumerate() {
        for _ in 0..2 {
            sandbox.run(&format!("{writer} {at}.out")).exits(0);
        }
    }
    sandbox.write("5.out", sandbox.read(PHOTO));
    sandbox.write("6.out", hdf_weights::pair()[0].to_bytes());
    for (at, writer) in writers.iter().enumerate() {
        for other in (0..7)
            .filter(|&other| other != at)
            .map(|other| sandbox.read(format!("{other}.out")))
        {
            sandbox.write("taken.out", &other);
            let run = sandbox
                .run(&format!("{writer} taken.out"))
                .exits(1)
                .notes("replace it with --force");
            assert!(
                sandbox.read("taken.out") == other && !run.stderr.contains("Extracted"),
                "{run:?}"
            );
        }
        sandbox.run(&format!("{writer} taken.out --force")).exits(0);
        assert!(sandbox.read("taken.out") == sandbox.read(format!("{at}.out")));
    }
}

#[test]
fn a_glob_after_explain_loses_no_photo() {
    let sandbox = Sandbox::new();
    for name in ["a.jpg", "b.jpg"] {
        sandbox.write(name, sandbox.read("fixtures/pagoda.jpg"));
    }
    sandbox
        .run("tag --explain a.jpg b.jpg")
        .exits(1)
        .notes("a.jpg is not a heat map");
    assert!(sandbox.read("a.jpg") == sandbox.read("b.jpg"));
}

#[test]
fn features_spares_a_list_that_it_did_not_write_and_a_matrix_from_numpy() {
    let sandbox = with_data();
    sandbox.write("train.txt", "mine\n");
    sandbox
        .run(&format!("features data {QUICK} -o train.npy"))
        .exits(1)
        .notes("train.txt is not a list of paths");
    assert!(sandbox.text("train.txt") == "mine\n" && !sandbox.path("train.npy").exists());

    let header = format!(
        "{:117}\n",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1), }"
    );
    sandbox.write(
        "numpy.npy",
        [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &[0; 4]].concat(),
    );
    assert_eq!(sandbox.npy("numpy.npy"), [[0.0]]);
    sandbox
        .run(&format!("features data {QUICK} -o numpy.npy"))
        .exits(1)
        .notes("numpy.npy is not a matrix");

    for input in ["data", PHOTO] {
        sandbox
            .run(&format!("features {input} {QUICK} -o ours.npy"))
            .exits(0);
    }
    // It has as many lines as the matrix has rows.
    sandbox.write("ours.txt", "my label\n");
    sandbox
        .run(&format!("features {PHOTO} {QUICK} -o ours.npy"))
        .exits(1)
        .notes("ours.txt is not a list of paths");
    assert_eq!(sandbox.text("ours.txt"), "my label\n");
}

#[test]
fn export_spares_a_backbone_that_holds_other_weights_than_its_name_says() {
    let sandbox = Sandbox::new();
    sandbox.run("export -o bundle").exits(0);
    let of_scenes = sandbox.read("bundle/scene.backbone");
    sandbox.write("bundle/object.backbone", &of_scenes);
    sandbox
        .run("export -o bundle")
        .exits(1)
        .notes("holds a different object backbone");
    assert!(sandbox.read("bundle/object.backbone") == of_scenes);
}

#[test]
fn a_head_and_its_report_cannot_be_one_file_by_another_spelling() {
    let sandbox = with_data();
    sandbox
        .run(&format!(
            "train data {QUICK} -o x.head --report ./data/../x.head"
        ))
        .exits(2)
        .notes("different names");
}

#[test]
fn a_replaced_head_is_kept_once_by_train_and_by_export() {
    let sandbox = with_data();
    std::fs::create_dir(sandbox.path("heads")).unwrap();
    let train = |note: &str| {
        sandbox
            .run(&format!("train data {QUICK} -o heads/a.head --note {note}"))
            .exits(0)
    };
    train("first");
    let first = sandbox.read("heads/a.head");
    train("first");
    assert_eq!(sandbox.names("heads"), ["a.head"]);
    for note in ["second", "first", "second"] {
        train(note).notes("Kept the previous head");
    }
    let kept = |folder: &str| {
        sandbox
            .names(folder)
            .iter()
            .filter(|name| sandbox.read(format!("{folder}/{name}")) == first)
            .count()
    };
    assert_eq!((sandbox.names("heads").len(), kept("heads")), (3, 1));

    sandbox.write("camera/default.head", &first);
    sandbox
        .run("export --head heads/a.head -o camera")
        .exits(0)
        .notes("Kept the previous head");
    assert!(
        kept("camera") == 1 && sandbox.read("camera/default.head") == sandbox.read("heads/a.head")
    );
}

#[test]
fn two_runs_at_once_never_mix_rows_and_paths() {
    let sandbox = with_data();
    let rows = CLASSES.map(|class| sandbox.features(&format!("data/{class} {QUICK}")));
    for _ in 0..20 {
        let start = |class| {
            let mut command =
                sandbox.command(&format!("features data/{class} {QUICK} -o both.npy"));
            command.stderr(Stdio::piped()).spawn().unwrap()
        };
        for child in CLASSES.map(start) {
            Run::from(child.wait_with_output().unwrap()).exits(0);
        }
        assert!(
            sandbox.npy("both.npy") == rows[usize::from(sandbox.text("both.txt").contains("down"))]
        );
    }
}

#[test]
fn a_signal_leaves_no_draft() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("out")).unwrap();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // A sheet this large takes long enough to encode to be caught at it.
        let slices = Background::start(
            &mut sandbox.command("slices fixtures/pagoda.jpg --side 512 -o out/a.png"),
        );
        let is_filling = |name: &String| {
            sandbox
                .path("out")
                .join(name)
                .metadata()
                .is_ok_and(|found| found.len() > 0)
        };
        eventually(
            || "a draft".to_owned(),
            || sandbox.names("out").iter().any(is_filling).then_some(()),
        );
        slices.end_with(signal);
        let _ = std::fs::remove_file(sandbox.path("out/a.png"));
        assert_eq!(sandbox.names("out"), [""; 0]);
    }
}
