//! Cameras that give one picture for each request, and do not always give it whole.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::camera::{jpeg, listen, read_request};
use super::trained;
use crate::support::background::Background;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Refuses,
    StopsPartWay,
    AddsAPicture,
}

/// It shows one scene for six requests and another for eight, and then stays away.
fn camera(fault: Fault) -> String {
    let requests = Arc::new(AtomicU64::new(0));
    listen("http", move |mut stream| {
        read_request(&mut stream);
        let number = requests.fetch_add(1, Relaxed);
        let fails = number % 3 == 2;
        if number >= 14 || (fails && fault == Fault::Refuses) {
            return write!(stream.get_mut(), "HTTP/1.0 503 Busy\r\n\r\n");
        }
        let mut body = jpeg(usize::from(number >= 6), number, 128);
        if fault == Fault::AddsAPicture {
            body.extend(jpeg(2, 0, 128));
        }
        write!(
            stream.get_mut(),
            "HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
            body.len()
        )?;
        let sent = if fails && fault == Fault::StopsPartWay {
            body.len() / 4
        } else {
            body.len()
        };
        stream.get_mut().write_all(&body[..sent])
    })
}

fn assert_both_scenes_are_seen_and_then_its_absence(fault: Fault, hold: usize) {
    let arguments = format!(
        "watch {} --head scenes.head --json --hold {hold}",
        camera(fault)
    );
    let sandbox = trained();
    let mut watch = Background::start(&mut sandbox.command(&arguments));
    watch.stderr.wait_for("No picture");
    let run = watch.end_with(libc::SIGTERM).exits(0);
    assert_eq!(
        super::labels(&run),
        ["across", "down"],
        "{fault:?}: {run:?}"
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_passing_fault_changes_no_event_and_a_lasting_one_is_reported() {
    assert_both_scenes_are_seen_and_then_its_absence(Fault::Refuses, 4);
    assert_both_scenes_are_seen_and_then_its_absence(Fault::StopsPartWay, 1);
}

#[test]
#[ignore = "needs ffmpeg"]
fn from_ffmpeg_4_the_first_of_a_snapshots_pictures_is_the_scene() {
    assert_both_scenes_are_seen_and_then_its_absence(Fault::AddsAPicture, 1);
}
