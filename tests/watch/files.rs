use image::RgbImage;
use image::imageops::overlay;
use walkdir::WalkDir;

use super::{SCENES, frame, labels, run_tool, trained, write_clip};
use crate::support::{QUICK, Sandbox};

fn three_scenes() -> impl Iterator<Item = RgbImage> {
    (0..60).map(|number| frame(if number == 10 { 2 } else { number as usize / 20 }, number))
}

#[test]
#[ignore = "needs ffmpeg"]
fn three_scenes_and_a_stray_frame_give_three_events_on_every_run() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let run = sandbox.run("watch clip.mp4 --head scenes.head --json").exits(0).notes("60 tagged").notes("0 dropped");
    let events: Vec<_> = run
        .lines()
        .iter()
        .map(|event| format!("{} {} {} {}", event["time"], event["frame"], event["previous"], event["label"]))
        .collect();
    assert_eq!(events, [r#"0.4 4 null "across""#, r#"2.6 26 "across" "down""#, r#"4.6 46 "down" "checks""#]);

    sandbox.run("train data -o gist.head --preset gist").exits(0);
    assert_eq!(labels(&sandbox.run("watch clip.mp4 --head gist.head --json").exits(0)), SCENES);

    std::fs::rename(sandbox.path("clip.mp4"), sandbox.path("-a:b;$(c).mp4")).unwrap();
    let again = sandbox.run("watch --head scenes.head --json --threads 1 --device cpu -- -a:b;$(c).mp4").exits(0);
    assert_eq!(again.stdout, run.stdout);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_file_is_sampled_at_the_given_rate_and_still_frames_are_skipped() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let run = sandbox.run("watch clip.mp4 --head scenes.head --json --fps 2 --hold 1").exits(0).notes("12 tagged");
    let frames: Vec<_> = run.lines().iter().map(|event| event["frame"].as_u64().unwrap()).collect();
    assert_eq!(frames, [0, 10, 15, 20, 40]);

    write_clip(&sandbox, "still.mp4", (0..30).map(|number| frame(number / 15, 0)));
    sandbox.run("watch still.mp4 --head scenes.head").exits(0).prints("00:02.100  down").notes("28 unchanged");
    assert_eq!(labels(&sandbox.run("watch fixtures/pagoda.jpg --json").exits(0)), ["East Asian temple"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn rotation_is_honoured_before_the_region_is_cut() {
    let sandbox = trained();
    let mut wide = RgbImage::new(256, 128);
    overlay(&mut wide, &frame(0, 0), 0, 0);
    overlay(&mut wide, &frame(2, 0), 128, 0);
    write_clip(&sandbox, "wide.mp4", [wide]);
    let seen = |arguments: &str| labels(&sandbox.run(&format!("watch {arguments} --head scenes.head --json")).exits(0));
    assert_eq!(seen("wide.mp4 --region 0,0,128,128"), ["across"]);
    assert_eq!(seen("wide.mp4 --region 50%,0,50%,100%"), ["checks"]);

    // The track's matrix, as a phone held upright writes it: a quarter turn clockwise.
    let mut clip = sandbox.read("wide.mp4");
    let matrix = clip.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    clip[matrix..][..20].copy_from_slice([0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).as_flattened());
    sandbox.write("tall.mp4", clip);
    assert_eq!(seen("tall.mp4 --region 0,0,128,128"), ["down"]);
    assert_eq!(seen("tall.mp4 --region 0,128,128,128"), ["checks"]);
    sandbox.run("watch tall.mp4 --region 128,0,128,128").exits(1).notes("which is 128x256");
}

#[test]
#[ignore = "needs ffmpeg"]
fn doubtful_frames_are_kept_up_to_the_limit_where_train_reads_them() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let saved = || WalkDir::new(sandbox.path("unsure")).min_depth(2).into_iter().count();
    let watch = |options: &str| {
        sandbox.run(&format!("watch clip.mp4 --head scenes.head --json --save-unsure unsure {options}"))
    };
    assert_eq!((labels(&watch("").exits(0)), saved()), (SCENES.map(String::from).into(), 0));
    for _ in 0..2 {
        let run = watch("--threshold 1 --save-limit 3").exits(0).notes("not being saved");
        assert_eq!((labels(&run), saved()), (vec!["unknown".to_owned()], 3));
    }
    watch("--threshold 1").exits(0);
    assert_eq!(saved(), 6);
    sandbox.draw("unsure", &SCENES, 0..1);
    sandbox.run(&format!("train unsure -o more.head {QUICK}")).exits(0).prints("3 classes from 9 pictures");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_bad_file_is_refused_with_its_cause() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let clip = sandbox.read("clip.mp4");
    sandbox.write("cut.mp4", &clip[..clip.len() / 2]);
    sandbox.run("watch cut.mp4 --head scenes.head").exits(1).prints("across").notes("cut.mp4 is damaged or cut short");
    sandbox.write("empty.mp4", "");
    sandbox.run("watch empty.mp4").exits(1).notes("empty.mp4: ffmpeg cannot read it as a video");
    run_tool(&sandbox, "ffmpeg -v error -f lavfi -i sine=d=0.1 sound.wav");
    sandbox.run("watch sound.wav").exits(1).notes("no video stream");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_recording_that_plays_is_not_called_damaged_for_what_ffmpeg_says_of_it() {
    let sandbox = Sandbox::new();
    for name in ["webcam.avi", "mid-gop.ts"] {
        let run = sandbox.run(&format!("watch fixtures/videos/{name} --json --threshold 0")).exits(0);
        assert_eq!(labels(&run), ["coffee shop"], "{name}");
    }
    let whole = sandbox.read("fixtures/videos/webcam.avi");
    sandbox.write("cut.avi", &whole[..whole.len() / 3]);
    sandbox.run("watch cut.avi").exits(1).notes("damaged or cut short");
}
