//! A home that 0.4.0 kept in the cache folder.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::formats::write_format_1_home;
use crate::support::{Run, Sandbox};

const OLD: &str = "user/.cache/edge-cli";
const NEW: &str = "user/.local/share/edge-cli";
const TAG: &str = "tag fixtures/photos/small.png --json --top 1";

fn old_home() -> Sandbox {
    let sandbox = Sandbox::new();
    write_format_1_home(&sandbox, OLD);
    sandbox
}

fn as_user(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(arguments);
    command.env("HOME", sandbox.path("user"));
    command
        .env_remove("EDGE_CLI_HOME")
        .env_remove("XDG_CACHE_HOME")
        .env_remove("XDG_DATA_HOME");
    command
}

fn run(sandbox: &Sandbox, arguments: &str) -> Run {
    Run::of(&mut as_user(sandbox, arguments)).exits(0)
}

#[test]
fn heads_and_backbones_move_once_and_outlive_the_cache() {
    let sandbox = old_home();
    fs::copy(
        sandbox.path("fixtures/format-2/grey.head"),
        sandbox.path(OLD).join("grey.head"),
    )
    .unwrap();
    let start = || {
        as_user(&sandbox, TAG)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let runs = [start(), start()].map(|child| {
        Run::from(child.wait_with_output().unwrap())
            .exits(0)
            .prints("warm light")
    });
    assert_eq!(
        runs.iter()
            .map(|run| run.stderr.matches("Moved").count())
            .sum::<usize>(),
        3
    );

    assert_eq!(
        run(&sandbox, &format!("{TAG} --head {NEW}/grey.head")).stderr,
        ""
    );
    assert_eq!(sandbox.names(OLD), ["feature-cache", "object.backbone.gz"]);
    run(
        &sandbox,
        "features fixtures/photos/small.png --streams object --side 32 -o f.npy",
    )
    .notes("1 came from the cache");
    assert!(!sandbox.path(NEW).join("feature-cache").exists());

    fs::remove_dir_all(sandbox.path("user/.cache")).unwrap();
    run(&sandbox, TAG).prints("warm light");
    run(&sandbox, "info --json").prints(NEW).prints(OLD);
}

#[test]
fn of_two_default_heads_the_newer_answers_and_the_other_is_kept() {
    let sandbox = old_home();
    let [first, second] = ["format-1/default.head", "format-2/tiny.head"]
        .map(|name| sandbox.read(format!("fixtures/{name}")));
    run(&sandbox, TAG);
    let put = |bytes: &[u8], written: SystemTime| {
        let path = sandbox.path(OLD).join("default.head");
        fs::write(&path, bytes).unwrap();
        fs::File::open(path).unwrap().set_modified(written).unwrap();
        run(&sandbox, TAG).notes("is kept as");
    };
    put(&second, SystemTime::now());
    put(b"long ago", SystemTime::UNIX_EPOCH);
    let found = ["default", "default-previous", "default-previous-2"]
        .map(|name| sandbox.read(format!("{NEW}/{name}.head")));
    assert!(found == [second, first, b"long ago".to_vec()]);
}

#[test]
fn a_link_of_the_users_goes_on_following_its_target() {
    for (target, folder_after) in [("rooms.head", NEW), ("../../rooms.head", OLD)] {
        let sandbox = old_home();
        let default = sandbox.path(OLD).join("default.head");
        fs::rename(&default, sandbox.path(OLD).join(target)).unwrap();
        symlink(target, default).unwrap();
        run(&sandbox, TAG).prints("warm light");
        fs::copy(
            sandbox.path("fixtures/format-2/tiny.head"),
            sandbox.path(folder_after).join(target),
        )
        .unwrap();
        fs::remove_dir_all(sandbox.path("user/.cache")).unwrap();
        assert!(!run(&sandbox, TAG).stdout.contains("warm light"));
    }
}

#[test]
fn with_no_way_to_move_them_they_still_answer() {
    let sandbox = old_home();
    sandbox.write("user/.local", "in the way");
    run(&sandbox, TAG)
        .prints("warm light")
        .notes("stay in the cache folder");
}

#[test]
fn a_new_user_can_tag_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    assert_eq!(
        run(&sandbox, "tag fixtures/pagoda.jpg --offline")
            .prints("East Asian temple")
            .stderr,
        ""
    );
    assert!(!sandbox.path("user").exists());
}
