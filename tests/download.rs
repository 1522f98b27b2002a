//! Fetching the Places365 backbone, which happens only by name.

use std::process::Stdio;
use std::sync::LazyLock;

use crate::support::server::{Habits, Server};
use crate::support::weights::{Layout, caffe_style_layers, caffemodel};
use crate::support::{Run, Sandbox};

const FETCH: &str = "weights fetch scene";
const BACKBONE: &str = "home/scene.backbone";

static PUBLISHED: LazyLock<Vec<u8>> =
    LazyLock::new(|| caffemodel(&caffe_style_layers(), Layout::Current));

fn publisher(habits: Habits) -> Server {
    Server::serving(PUBLISHED.clone(), habits)
}

fn run_against(server: &Server, sandbox: &Sandbox, arguments: &str) -> Run {
    Run::of(
        sandbox
            .command(arguments)
            .env("EDGE_CLI_SCENE_URL", &server.url),
    )
}

#[track_caller]
fn assert_installed(sandbox: &Sandbox) {
    static EXPECTED: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let input = hdf_core::backbone::InputConvention::PLACES_CAFFE;
        hdf_core::Backbone::from_caffemodel(&PUBLISHED[..], input)
            .unwrap()
            .to_bytes()
    });
    assert!(sandbox.read(BACKBONE) == *EXPECTED);
}

#[test]
fn no_default_touches_the_network_or_installs_anything() {
    let server = publisher(Habits::default());
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["across", "down"], 0..2);
    let commands = [
        "tag fixtures/photos/small.png",
        "features data -o f.npy --side 32 --no-cache",
        "train data -o a.head --side 32 --no-cache --streams both",
        "bench --runs 1 --side 32 --streams scene",
        "export -o bundle",
    ];
    for command in &commands {
        drop(run_against(&server, &sandbox, command).exits(0));
    }
    assert!(server.requests().is_empty() && !sandbox.path("home").exists());
    assert_eq!(sandbox.npy("f.npy")[0].len(), 5120);

    run_against(&server, &sandbox, "weights reset scene").exits(0);
    run_against(&server, &sandbox, &format!("{FETCH} --offline"))
        .exits(1)
        .notes("weights import scene FILE");
    run_against(&server, &sandbox, &format!("{FETCH} --offline --force")).exits(2);
    assert!(server.requests().is_empty());
}

#[test]
fn it_is_downloaded_once_unless_forced() {
    let server = publisher(Habits::default());
    let sandbox = Sandbox::new();
    let start = || {
        let mut command = sandbox.command(FETCH);
        command
            .env("EDGE_CLI_SCENE_URL", &server.url)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let [first, second] =
        [start(), start()].map(|child| Run::from(child.wait_with_output().unwrap()).exits(0));
    assert_eq!(first.stdout, second.stdout);
    run_against(&server, &sandbox, &format!("{FETCH} --offline")).exits(0);
    assert_eq!(server.requests().len(), 1);
    run_against(&server, &sandbox, &format!("{FETCH} --force"))
        .exits(0)
        .notes("Downloading 59 MB");
    assert_installed(&sandbox);
}

#[test]
fn ignored_ranges_and_cut_connections_end_well() {
    let cuts = Some((2, 20_000_000));
    for (ignores_ranges, cuts, requests) in [(true, None, 1), (false, cuts, 3), (true, cuts, 3)] {
        let server = publisher(Habits {
            ignores_ranges,
            cuts,
            status: None,
        });
        let sandbox = Sandbox::new();
        run_against(&server, &sandbox, FETCH).exits(0);
        assert_installed(&sandbox);
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn a_failed_download_names_its_cause_and_leaves_nothing() {
    let cases = [
        (
            Server::serving(b"<!doctype html>".repeat(9), Habits::default()),
            "not a sound caffemodel",
        ),
        (
            publisher(Habits {
                cuts: Some((usize::MAX, 1_000_000)),
                ..Habits::default()
            }),
            "was cut after 1000000 bytes",
        ),
        (
            publisher(Habits {
                status: Some(404),
                ..Habits::default()
            }),
            "404",
        ),
    ];
    for (server, cause) in cases {
        let sandbox = Sandbox::new();
        run_against(&server, &sandbox, FETCH).exits(1).notes(cause);
        let left = sandbox.path("home").read_dir().unwrap().flatten();
        assert_eq!(
            left.map(|entry| entry.metadata().unwrap().len())
                .sum::<u64>(),
            0
        );
    }
}

#[test]
fn the_proxy_settings_are_used() {
    let proxy = publisher(Habits::default());
    let sandbox = Sandbox::new();
    Run::of(sandbox.command(FETCH).env("http_proxy", &proxy.url)).exits(0);
    assert!(proxy.requests()[0].contains("127.0.0.1:9"));
    assert_installed(&sandbox);
}

#[test]
fn a_password_in_the_mirror_is_not_shown() {
    let sandbox = Sandbox::new();
    let run = Run::of(
        sandbox
            .command(FETCH)
            .env("EDGE_CLI_SCENE_URL", "http://me:secret@127.0.0.1:9"),
    );
    assert!(!run.exits(1).notes("127.0.0.1").stderr.contains("secret"));
}

#[test]
fn a_damaged_backbone_is_fetched_again_but_a_newer_one_is_never_lost() {
    let server = publisher(Habits::default());
    let sandbox = Sandbox::new();
    run_against(&server, &sandbox, FETCH).exits(0);
    sandbox.write(BACKBONE, &sandbox.read(BACKBONE)[..5_000_000]);
    sandbox.run("weights list").exits(1).prints("unreadable");
    sandbox
        .run("features fixtures/pagoda.jpg -o f.npy")
        .exits(1)
        .notes("damaged")
        .notes("weights reset scene");
    sandbox.run("tag fixtures/photos/small.png").exits(0);
    run_against(&server, &sandbox, FETCH).exits(0);
    assert_installed(&sandbox);

    sandbox.write(BACKBONE, b"HDFBONE\0\x02\0\0\0");
    run_against(&server, &sandbox, FETCH)
        .exits(1)
        .notes("upgrade");
    sandbox
        .run("weights reset scene")
        .exits(0)
        .prints("built-in");
    assert_eq!(sandbox.read("home/scene-unread.backbone").len(), 12);
}
