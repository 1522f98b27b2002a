//! Getting the object backbone.

use std::process::Stdio;

use crate::support::server::{Habits, Server};
use crate::support::{Run, Sandbox, weights};

const FETCH: &str = "weights fetch --streams object";
const TAG: &str = "tag fixtures/photos/small.png --head places100-fast";
const BACKBONE: &str = "home/object.backbone";

fn publisher(habits: Habits) -> Server {
    Server::serving(weights::published().to_vec(), habits)
}

fn run_against(server: &Server, sandbox: &Sandbox, arguments: &str) -> Run {
    Run::of(sandbox.command(arguments).env("HF_ENDPOINT", &server.url))
}

#[track_caller]
fn assert_installed(sandbox: &Sandbox) {
    assert!(sandbox.read(BACKBONE) == weights::backbone_bytes());
}

#[test]
fn first_use_downloads_only_what_is_needed_and_only_once() {
    let (server, sandbox) = (publisher(Habits::default()), Sandbox::without_weights());
    let first = run_against(&server, &sandbox, TAG).exits(0).notes("Downloading 59 MB");
    let second = run_against(&server, &sandbox, TAG).exits(0);
    assert_eq!((first.stdout, second.stderr), (second.stdout, String::new()));
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert!(
        request.starts_with("get /timm/vgg16.tv_in1k/resolve/b8d8aa2d")
            && request.contains("range: bytes=0-58861561\n")
    );
    assert!(sandbox.read(BACKBONE).len() < 15_500_000);
}

#[test]
fn ignored_ranges_and_cut_connections_end_well() {
    let cuts = Some((2, 20_000_000));
    for (ignores_ranges, cuts, requests) in [(true, None, 1), (false, cuts, 3), (true, cuts, 3)] {
        let (server, sandbox) = (publisher(Habits { ignores_ranges, cuts, status: None }), Sandbox::without_weights());
        run_against(&server, &sandbox, FETCH).exits(0);
        assert_installed(&sandbox);
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn a_failed_download_names_its_cause_and_leaves_nothing() {
    let mut altered = weights::published().to_vec();
    altered[30_000_000] ^= 1;
    let cases = [
        (Server::serving(altered, Habits::default()), "checksum"),
        (publisher(Habits { cuts: Some((usize::MAX, 1_000_000)), ..Habits::default() }), "was cut after 1000000 bytes"),
        (publisher(Habits { status: Some(404), ..Habits::default() }), "404"),
    ];
    for (server, cause) in cases {
        let sandbox = Sandbox::without_weights();
        run_against(&server, &sandbox, FETCH).exits(1).notes(cause);
        let left = sandbox.path("home").read_dir().unwrap().flatten();
        assert_eq!(left.map(|entry| entry.metadata().unwrap().len()).sum::<u64>(), 0);
    }
}

#[test]
fn two_first_runs_share_one_download() {
    let (server, sandbox) = (publisher(Habits::default()), Sandbox::without_weights());
    let start =
        || sandbox.command(TAG).env("HF_ENDPOINT", &server.url).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let [first, second] =
        [start(), start()].map(|child| Run::from(child.unwrap().wait_with_output().unwrap()).exits(0));
    assert_eq!((first.stdout, server.requests().len()), (second.stdout, 1));
    assert_installed(&sandbox);
}

#[test]
fn the_proxy_settings_are_used() {
    let (proxy, sandbox) = (publisher(Habits::default()), Sandbox::without_weights());
    Run::of(sandbox.command(FETCH).env("http_proxy", &proxy.url)).exits(0);
    assert!(proxy.requests()[0].contains("127.0.0.1:9"));
    assert_installed(&sandbox);
}

#[test]
fn a_password_in_the_endpoint_is_not_shown() {
    let sandbox = Sandbox::without_weights();
    let run =
        Run::of(sandbox.command(FETCH).env("HF_ENDPOINT", "http://me:secret@127.0.0.1:9")).exits(1).notes("127.0.0.1");
    assert!(!run.stderr.contains("secret"));
}

#[test]
fn offline_makes_no_call() {
    let (server, sandbox) = (publisher(Habits::default()), Sandbox::without_weights());
    for command in [TAG, FETCH] {
        run_against(&server, &sandbox, &format!("{command} --offline")).exits(1).notes("weights import object FILE");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_damaged_backbone_is_fetched_again_but_a_newer_one_is_left_alone() {
    let (server, sandbox) = (publisher(Habits::default()), Sandbox::without_weights());
    sandbox.write(BACKBONE, &weights::backbone_bytes()[..5_000_000]);
    sandbox.run("weights list").exits(1).prints("unreadable");
    sandbox.run(&format!("{TAG} --offline")).exits(1).notes("damaged");
    run_against(&server, &sandbox, TAG).exits(0).notes("fetching it again");
    assert_installed(&sandbox);

    sandbox.write(BACKBONE, b"HDFBONE\0\x02\0\0\0");
    run_against(&server, &sandbox, TAG).exits(1).notes("upgrade");
    assert_eq!(sandbox.read(BACKBONE).len(), 12);
}

#[test]
fn importing_gives_the_same_backbone_and_a_bad_file_changes_nothing() {
    let sandbox = Sandbox::without_weights();
    assert_eq!(sandbox.run("weights list --json").exits(0).json()["backbones"][0]["state"], "missing");
    sandbox.write("model.safetensors", weights::published());
    let identity = "40acdda7c6b05249f81637b2571671ce938507c5f986db17af374cf62a2f42a6";
    sandbox.run("weights import object model.safetensors --offline").exits(0).prints(identity);

    let mut poisoned = weights::float_layers();
    poisoned[4].weights[9] = f32::NAN;
    let cases = [
        (weights::published()[..40_000_000].to_vec(), "cut short"),
        (weights::safetensors_file(&poisoned), "conv3_1 holds a value that is not a finite number"),
        (weights::safetensors_file(&poisoned[..2]), "no tensor features.5.weight"),
        (b"<html>Sign in</html>".to_vec(), "not a safetensors file"),
    ];
    for (bytes, cause) in cases {
        sandbox.write("bad", bytes);
        sandbox.run("weights import object bad").exits(1).notes(cause);
    }
    assert_installed(&sandbox);
}

#[test]
fn a_head_refuses_other_weights_until_the_published_ones_are_restored() {
    let (server, sandbox) = (publisher(Habits::default()), Sandbox::without_weights());
    let mut layers = weights::float_layers();
    layers[12].bias[0] += 0.001;
    sandbox.write("tuned.safetensors", weights::safetensors_file(&layers));
    let tuned = sandbox.run("weights import object tuned.safetensors --json").exits(0).json();
    sandbox.run(TAG).exits(1).notes("was trained on the object backbone 40acdda7c6b0");
    run_against(&server, &sandbox, "weights fetch object --force").exits(0);
    sandbox.run(TAG).exits(0);

    // The replaced weights were kept, and can be brought back.
    let tuned = &tuned["backbones"][0]["identity"].as_str().unwrap()[..12];
    sandbox.run(&format!("weights import object home/object-{tuned}.backbone")).exits(0).prints(tuned);
}
