use std::fs;

use super::camera::{self, Camera, Mode};
use super::{frame, labels, trained, write_clip};
use crate::support::background::{Background, eventually};
use crate::support::{QUICK, Run, Sandbox};

fn watch(sandbox: &Sandbox, source: &str) -> Background {
    Background::start(sandbox.command("watch --head scenes.head --json").arg(source))
}

/// The process number of its decoder.
fn decoder_of(watch: &Background) -> i32 {
    let is_child = |stat: &String| stat.rsplit(") ").next().unwrap().split(' ').nth(1) == Some(&watch.id().to_string());
    let stats =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
    let children: Vec<_> = stats.filter(is_child).collect();
    assert_eq!(children.len(), 1, "{children:?}");
    children[0].split(' ').next().unwrap().parse().unwrap()
}

fn is_running(process: i32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[test]
#[ignore = "needs ffmpeg"]
fn it_outlasts_a_late_start_a_drop_a_killed_decoder_and_a_stall() {
    let (sandbox, camera) = (trained(), Camera::start(Mode::Off));
    let mut watch = watch(&sandbox, &camera.address);
    watch.stderr.wait_for("No picture from http://127.0.0.1:");
    camera.set(Mode::Show(0));
    watch.stdout.wait_for("across");
    watch.stderr.wait_for("Receiving");

    camera.set(Mode::Off);
    watch.stderr.wait_for("No picture");
    camera.set(Mode::Show(1));
    watch.stdout.wait_for("down");

    unsafe { libc::kill(decoder_of(&watch), libc::SIGKILL) };
    watch.stderr.wait_for("Receiving");
    watch.stderr.wait_for("Receiving");

    camera.set(Mode::Stall);
    watch.stderr.wait_for("it sends no frames");
    camera.set(Mode::Show(2));
    watch.stdout.wait_for("checks");
    let run = watch.end_with(libc::SIGTERM).exits(0).notes("In all");
    assert_eq!(labels(&run), ["across", "down", "checks"]);
    assert!(!run.stderr.contains("hunter"), "{run:?}");
}

#[test]
#[ignore = "needs ffmpeg"]
fn no_signal_leaves_a_decoder_behind_even_a_stalled_one() {
    let sandbox = trained();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let camera = Camera::start(Mode::Show(0));
        let mut watch = watch(&sandbox, &camera.address);
        watch.stdout.wait_for("across");
        camera.set(Mode::Stall);
        let (decoder, run) = (decoder_of(&watch), watch.end_with(signal));
        if signal == libc::SIGKILL {
            eventually(|| "the decoder's end".to_owned(), || (!is_running(decoder)).then_some(()));
        } else {
            assert!(!run.exits(0).stderr.contains("No picture") && !is_running(decoder));
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_new_head_is_taken_up_and_a_broken_one_is_not() {
    let (sandbox, camera) = (trained(), Camera::start(Mode::Show(0)));
    let mut watch = watch(&sandbox, &camera.address);
    watch.stdout.wait_for("across");
    sandbox.write("scenes.head", &sandbox.read("scenes.head")[..100]);
    watch.stderr.wait_for("Keeping the head in use");
    camera.set(Mode::Show(1));
    watch.stdout.wait_for("down");

    sandbox.draw("renamed", &["rows", "columns"], 0..8);
    sandbox.run(&format!("train renamed -o scenes.head {QUICK} --taps pool3")).exits(0);
    watch.stdout.wait_for("columns");
    assert_eq!(labels(&watch.end_with(libc::SIGTERM).exits(0)), ["across", "down", "columns"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn rtsp_logs_in_and_a_wrong_password_is_not_shown() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.ts", (0..80).map(|number| frame(1, number)));
    let address = camera::rtsp(sandbox.read("clip.ts"));
    watch(&sandbox, &address).stdout.wait_for("down");

    let mut refused = watch(&sandbox, &address.replace("%402", "3"));
    refused.stderr.wait_for("401");
    assert!(!refused.end_with(libc::SIGINT).exits(0).stderr.contains("hunter"));
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_snapshot_is_asked_for_again_without_complaint() {
    let sandbox = trained();
    let mut watch = watch(&sandbox, &camera::snapshots(2));
    watch.stdout.wait_for("checks");
    assert!(!watch.end_with(libc::SIGINT).exits(0).stderr.contains("No picture"));
}

#[test]
#[ignore = "needs GStreamer"]
fn a_gstreamer_pipeline_runs_as_people_paste_it() {
    let sandbox = trained();
    frame(2, 0).save(sandbox.path("two words.png")).unwrap();
    // An odd width, since GStreamer pads its rows.
    let pipeline = r#"filesrc location="two words.png" ! pngdec ! imagefreeze is-live=true ! videoscale ! 'video/x-raw, width=(int)101, height=96' ! appsink drop=1"#;
    let mut watch = watch(&sandbox, pipeline);
    watch.stdout.wait_for("checks");
    let decoder = decoder_of(&watch);
    watch.end_with(libc::SIGTERM).exits(0);
    assert!(!is_running(decoder));
    Run::of(sandbox.command("watch").arg("videotestsrc ! nosuchelement")).exits(1).notes("nosuchelement");
}
