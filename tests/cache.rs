use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::{QUICK, Run, Sandbox};

const FEATURES: &str = "features data --streams object --side 32";
const CLASSES: [&str; 2] = ["across", "down"];

fn entries(sandbox: &Sandbox) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(sandbox.path("home/feature-cache"))
        .into_iter()
        .flatten();
    walk.filter(|entry| entry.depth() == 2 && entry.file_name().len() == 62)
        .map(|entry| entry.into_path())
        .collect()
}

#[test]
fn only_new_content_is_extracted_and_presets_share_views() {
    let sandbox = Sandbox::new();
    let run = |options: &str| {
        sandbox
            .run(&format!("{FEATURES} -o f.npy {options}"))
            .exits(0)
    };
    sandbox.draw("data", &CLASSES, 0..3);
    run("").notes("Extracted 6 pictures; 0 came");
    sandbox.draw("data", &CLASSES, 3..8);
    std::fs::rename(
        sandbox.path("data/down/0.png"),
        sandbox.path("data/down/renamed.png"),
    )
    .unwrap();
    run("").notes("Extracted 10 pictures; 6 came");
    run("--preset fast").notes("Extracted 0 pictures; 16 came");
    run("--preset paper");
    assert_eq!(entries(&sandbox).len(), 16 * 3);
    let cached = sandbox.npy("f.npy");
    run("--preset paper --no-cache");
    assert_eq!(sandbox.npy("f.npy"), cached);
    sandbox
        .run("features data --streams object --side 33 -o f.npy")
        .notes("Extracted 16 pictures");
}

#[test]
fn damaged_entries_are_recomputed() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..2);
    let expected = sandbox.features("data --streams object --side 32 --preset fast");
    let entries = entries(&sandbox);
    let mut flipped = sandbox.read(&entries[0]);
    flipped[3000] ^= 1;
    sandbox.write(&entries[0], flipped);
    sandbox.write(&entries[1], &sandbox.read(&entries[1])[..100]);
    sandbox.write(&entries[2], "");
    for note in ["Extracted 3 pictures; 1 came", "Extracted 0 pictures"] {
        sandbox
            .run(&format!("{FEATURES} --preset fast -o f.npy"))
            .exits(0)
            .notes(note);
        assert_eq!(sandbox.npy("f.npy"), expected);
    }
}

#[test]
fn a_killed_run_resumes_and_two_runs_may_overlap() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..25);
    let start = |output| {
        sandbox
            .command(&format!("{FEATURES} -o {output}"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut killed = start("killed.npy");
    while entries(&sandbox).len() < 4 && killed.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    killed.kill().unwrap();
    killed.wait().unwrap();

    for child in [start("a.npy"), start("b.npy")] {
        let run = Run::from(child.wait_with_output().unwrap())
            .exits(0)
            .notes("came from the cache");
        assert!(
            !run.stderr.contains("; 0 came") && !run.stderr.contains("not being cached"),
            "{run:?}"
        );
    }
    let expected = sandbox.features("data --streams object --side 32 --no-cache");
    assert!(sandbox.npy("a.npy") == expected && sandbox.npy("b.npy") == expected);
}

#[test]
fn its_size_can_be_seen_and_clearing_spares_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..2);
    sandbox.run(&format!("{FEATURES} -o f.npy")).exits(0);
    let size = sandbox.run("cache --json").exits(0).json();
    let du = Run::of(
        Command::new("sh")
            .args(["-c", "du -ck home/feature-cache/*"])
            .current_dir(sandbox.path("")),
    );
    let kibibytes: u64 = du
        .stdout
        .lines()
        .last()
        .unwrap()
        .split('\t')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        size["entries"] == 8 && size["bytes"].as_u64().unwrap().div_ceil(1024) == kibibytes,
        "{size} {du:?}"
    );
    sandbox.run("cache clear").exits(0);
    assert_eq!(sandbox.run("cache size --json").json()["entries"], 0);
    sandbox
        .run(&format!("{FEATURES} -o f.npy --offline"))
        .exits(0)
        .notes("Extracted 4 pictures");
}

#[test]
fn a_cache_that_cannot_be_written_does_not_stop_the_work() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..2);
    sandbox.write("home/feature-cache", "in the way");
    let run = sandbox.run(&format!("{FEATURES} -o f.npy")).exits(0);
    assert_eq!(
        (
            run.stderr.matches("not being cached").count(),
            sandbox.npy("f.npy").len()
        ),
        (1, 4)
    );
}

#[test]
fn it_can_be_cleared_during_a_run() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &CLASSES, 0..60);
    let mut child = sandbox
        .command(&format!("{FEATURES} -o f.npy"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        sandbox.run("cache clear").exits(0);
    }
    let run = Run::from(child.wait_with_output().unwrap()).exits(0);
    assert!(
        !run.stderr.contains("not being cached") && sandbox.npy("f.npy").len() == 120,
        "{run:?}"
    );
}

#[test]
fn tagging_a_folder_again_costs_only_its_new_pictures_and_says_the_same() {
    let sandbox = Sandbox::new();
    let tag = |options: &str| {
        sandbox
            .run(&format!("tag data --json --head places100-fast {options}"))
            .exits(0)
    };
    sandbox.draw("data", &CLASSES, 0..2);
    image::RgbImage::new(9, 9)
        .save(sandbox.path("data/dark.png"))
        .unwrap();
    tag("").notes("Extracted 5 pictures; 0 came");
    sandbox.draw("data", &CLASSES, 2..7);
    let expected = tag("--no-cache").prints("blank").stdout;
    assert_eq!(
        tag("").notes("Extracted 10 pictures; 5 came").stdout,
        expected
    );
    // Earlier releases' caches have entries and no marks.
    Run::of(
        Command::new("sh")
            .args(["-c", "rm home/feature-cache/*/*.*"])
            .current_dir(sandbox.path("")),
    )
    .exits(0);
    assert_eq!(tag("").notes("Extracted 0 pictures").stdout, expected);
    sandbox.run("cache clear").exits(0);
    assert!(sandbox.names("home/feature-cache").is_empty());
}

#[test]
fn past_its_limit_what_was_used_longest_ago_goes() {
    let sandbox = Sandbox::new();
    let run = |arguments: &str| {
        Run::of(sandbox.command(arguments).env("EDGE_CLI_CACHE_LIMIT", "3")).exits(0)
    };
    let features = |folder: &str| run(&format!("features {folder} {QUICK} -o f.npy"));
    for (folder, numbers) in [
        ("used", 0..5),
        ("unused", 5..10),
        ("new", 10..100),
        ("newer", 100..140),
    ] {
        sandbox.draw(folder, &CLASSES, numbers);
    }
    for folder in ["used", "unused", "new", "used", "newer"] {
        drop(features(folder));
    }
    assert!(
        (2_000_000..=3_000_000).contains(&run("cache --json").json()["bytes"].as_u64().unwrap())
    );
    features("used").notes("Extracted 0 pictures");
    features("unused").notes("Extracted 10 pictures");
    Run::of(sandbox.command("cache").env("EDGE_CLI_CACHE_LIMIT", "lots"))
        .exits(1)
        .notes("megabytes");
}

#[test]
fn a_run_that_is_killed_has_trimmed_it_too() {
    let sandbox = Sandbox::new();
    sandbox.draw("old", &CLASSES, 0..100);
    sandbox
        .run(&format!("features old {QUICK} -o f.npy"))
        .exits(0);
    let bytes = || {
        sandbox.run("cache --json").exits(0).json()["bytes"]
            .as_u64()
            .unwrap()
    };
    assert!(bytes() > 2_000_000);

    let (stdin, mut paths) = std::io::pipe().unwrap();
    let mut tag = sandbox.command("tag --files-from - --json");
    let mut tagger = crate::support::background::Background::reading(
        tag.env("EDGE_CLI_CACHE_LIMIT", "2"),
        stdin,
    );
    std::io::Write::write_all(&mut paths, b"fixtures/pagoda.jpg\n").unwrap();
    tagger.stdout.wait_for("temple");
    drop(tagger);
    assert!(bytes() <= 2_000_000);
}
