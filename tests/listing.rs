//! `tag` in a pipe and in a spreadsheet.

use std::io::Write;

use crate::support::background::Background;
use crate::support::{QUICK, Run, Sandbox};

fn with_head() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["across", "=down"], 0..4);
    sandbox
        .run(&format!("train data -o my.head {QUICK}"))
        .exits(0);
    sandbox
}

#[test]
fn each_path_is_answered_before_the_next_is_sent() {
    let sandbox = with_head();
    sandbox.write("two\nlines.png", sandbox.read("data/across/0.png"));
    for (option, end, last) in [
        ("", "\n", "data/across/1.png"),
        ("-0", "\0", "two\nlines.png"),
    ] {
        let (stdin, mut paths) = std::io::pipe().unwrap();
        let mut command = sandbox.command(&format!(
            "tag --files-from - --json --head my.head {option}"
        ));
        let mut tagger = Background::reading(&mut command, stdin);
        for (path, expected) in [
            ("data/=down/0.png", r#"[{"label":"=down""#),
            ("-", "No such file"),
            (last, r#"[{"label":"across""#),
        ] {
            paths.write_all([path, end].concat().as_bytes()).unwrap();
            assert!(tagger.stdout.wait_for("path").contains(expected), "{path}");
        }
        drop(paths);
        tagger.stderr.wait_for("1 of 3 inputs failed");
    }
}

#[test]
fn a_list_reads_alike_however_it_was_saved() {
    let sandbox = with_head();
    let tag = "tag --json --head my.head";
    let list = "data/=down/1.png \r\n \r\ndata/across";
    let expected = sandbox
        .run(&format!("{tag} data/=down/1.png data/across"))
        .exits(0)
        .stdout;
    let marked = format!("\u{feff}{list}");
    let in_utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        list.into(),
        list.replace('\n', "").into(),
        marked.into_bytes(),
        in_utf_16,
    ] {
        sandbox.write("list", bytes);
        assert_eq!(
            sandbox
                .run(&format!("{tag} --files-from list"))
                .exits(0)
                .stdout,
            expected
        );
    }
    sandbox.write(
        "\u{e9}t\u{e9}/cafe\u{301}.png",
        sandbox.read("data/across/0.png"),
    );
    sandbox.write("list", "e\u{301}te\u{301}/caf\u{e9}.png");
    sandbox
        .run(&format!("{tag} --files-from list"))
        .exits(0)
        .prints("across");
    sandbox
        .run("tag --files-from /dev/zero")
        .exits(1)
        .notes("pass -0");
    sandbox
        .run("tag --files-from nowhere")
        .exits(1)
        .notes("cannot read nowhere");
    // The list never ends, and the reader goes away.
    let endless = &mut sandbox.shell(
        &format!("{tag} --files-from -"),
        "yes data/across/0.png | $EDGE | head -1",
    );
    assert_eq!(Run::of(endless).exits(0).lines().len(), 1);
}

#[test]
fn csv_has_a_row_for_each_input_and_no_formula() {
    let sandbox = with_head();
    let name = "@a,\"b\";+c\t.png";
    sandbox.write(name, sandbox.read("data/=down/0.png"));
    let run = Run::of(
        sandbox
            .command("tag --csv --head my.head")
            .args([name, "missing.jpg"]),
    )
    .exits(1);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(run.stdout.as_bytes());
    let rows: Vec<Vec<String>> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(
        rows[0],
        [
            "path", "label", "score", "familiar", "reason", "error", "label2", "score2"
        ]
    );
    assert_eq!(
        [0, 1, 3, 6].map(|at| &rows[1][at]),
        ["'@a,\"b\";'+c\\t.png", "'=down", "true", "across"]
    );
    assert!(
        rows[1][2].parse::<f32>().unwrap() > 0.5
            && rows[2][5].contains("No such file")
            && rows.len() == 3
    );
    sandbox.run("tag data --csv --json").exits(2);
}

#[test]
fn a_label_lists_its_familiar_pictures_best_first() {
    let sandbox = with_head();
    let tag = |options: &str| {
        sandbox.run(&format!(
            "tag data fixtures/pagoda.jpg --head my.head {options}"
        ))
    };
    let lines = tag("--label ACROSS --json").exits(0).lines();
    assert!(
        lines
            .iter()
            .map(|line| line["tags"][0]["score"].as_f64().unwrap())
            .rev()
            .is_sorted()
    );
    let paths: Vec<_> = lines
        .iter()
        .map(|line| line["path"].as_str().unwrap())
        .collect();
    assert!(paths.len() == 4 && paths.iter().all(|path| path.starts_with("data/across/")));
    assert_eq!(tag("--label across").stdout, paths.join("\n") + "\n");
    assert_eq!(tag("--label across -0").stdout, paths.join("\0") + "\0");
    assert!(!tag("--label =down").stdout.contains("pagoda"));
    tag("--label across --threshold 1")
        .exits(0)
        .notes("Found 0 pictures");
    tag("--label sideways").exits(2).notes("no such label");
}
