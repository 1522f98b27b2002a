//! The limits of `watch --collect`, and what it does at its start.

use std::fs;

use super::camera::{Camera, Mode};
use super::{frame, frames_in, write_clip};
use crate::support::background::{Background, eventually};
use crate::support::{Sandbox, side_by_side};

#[test]
#[ignore = "needs ffmpeg"]
fn a_second_start_tags_no_kept_frame_and_a_lower_limit_removes_none() {
    let sandbox = Sandbox::new();
    write_clip(
        &sandbox,
        "clip.mp4",
        (0..60).map(|number| frame(number as usize / 20, number)),
    );
    sandbox
        .run("watch clip.mp4 --collect frames --collect-limit 4")
        .exits(0);
    let kept = frames_in(&sandbox, "frames");
    assert_eq!(kept.len(), 4);
    sandbox
        .run("features frames -o f.npy --preset fast --side 128")
        .exits(0)
        .notes("Extracted 0 pictures");
    sandbox
        .run("watch clip.mp4 --collect frames --collect-limit 2")
        .exits(0)
        .notes("over the limit of 2");
    assert_eq!(frames_in(&sandbox, "frames"), kept);
}

#[test]
#[ignore = "needs ffmpeg"]
fn one_camera_has_a_folder_and_frames_that_come_back_count_towards_its_limit() {
    let sandbox = Sandbox::new();
    let camera = Camera::start(Mode::Show(0));
    let arguments = format!(
        "watch {} --collect frames --collect-limit 2",
        camera.address
    );
    let mut watch = Background::start(&mut sandbox.command(&arguments));
    let two_frames = || {
        let find = || {
            sandbox
                .path("frames")
                .exists()
                .then(|| frames_in(&sandbox, "frames"))
                .filter(|found| found.len() == 2)
        };
        eventually(|| "two frames".to_owned(), find)
    };
    two_frames();
    sandbox
        .run(&arguments)
        .exits(1)
        .notes("another camera collects");

    // It may have been replaced meanwhile.
    let labelled = eventually(
        || "a frame to label".to_owned(),
        || {
            let frame = two_frames().remove(0);
            fs::rename(&frame, sandbox.path("labelled"))
                .ok()
                .map(|()| frame)
        },
    );
    two_frames();
    fs::rename(sandbox.path("labelled"), labelled).unwrap();
    watch.stderr.wait_for("over the limit of 2");
    watch.end_with(libc::SIGTERM).exits(0);
    assert!(frames_in(&sandbox, "frames").len() <= 3);
}

#[test]
#[ignore = "needs ffmpeg"]
fn variety_is_judged_in_the_region_and_nothing_is_replaced_while_someone_labels() {
    let sandbox = Sandbox::new();
    // Only the right half changes. The left is flat, so that the codec leaves it alone too.
    let frame = |number: usize| {
        let mut frame = side_by_side(0, number / 20, 0);
        image::imageops::replace(&mut frame, &image::RgbImage::new(32, 32), 0, 0);
        frame
    };
    write_clip(&sandbox, "clip.mp4", (0..60).map(frame));
    let collect = |folder: &str, options: &str| {
        sandbox
            .run(&format!(
                "watch clip.mp4 --head places100-fast --collect {folder} {options}"
            ))
            .exits(0);
        frames_in(&sandbox, folder)
    };
    assert_eq!(collect("left", "--region 0,0,25%,100%").len(), 1);
    assert!(collect("right", "--region 50%,0,50%,100%").len() >= 3);

    sandbox.write("attended/.labelling", "");
    let kept = collect("attended", "--collect-limit 2 --hold 1 --threshold 1");
    let replaced = collect("alone", "--collect-limit 2 --hold 1 --threshold 1");
    let is_of_last_shot =
        |frame: &std::path::PathBuf| frame.to_str().unwrap().contains("/0000000004.");
    assert!(
        !kept.iter().any(is_of_last_shot) && replaced.iter().any(is_of_last_shot),
        "{kept:?} {replaced:?}"
    );
}
