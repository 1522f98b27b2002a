use image::RgbImage;
use image::imageops::{FilterType, overlay, resize};
use serde_json::json;

use super::{SCENES, frame, frames_in, labels, run_tool, trained, write_clip};
use crate::support::{QUICK, Sandbox, side_by_side};

fn three_scenes() -> impl Iterator<Item = RgbImage> {
    (0..60).map(|number| {
        frame(
            if number == 10 {
                2
            } else {
                number as usize / 20
            },
            number,
        )
    })
}

#[test]
#[ignore = "needs ffmpeg"]
fn three_scenes_and_a_stray_frame_give_three_events_on_every_run() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let run = sandbox
        .run("watch clip.mp4 --head scenes.head --json")
        .exits(0)
        .notes("60 tagged")
        .notes("0 dropped");
    let events: Vec<_> = run
        .lines()
        .iter()
        .map(|event| {
            format!(
                "{} {} {} {}",
                event["time"], event["frame"], event["previous"], event["label"]
            )
        })
        .collect();
    assert_eq!(
        events,
        [
            r#"0.4 4 null "across""#,
            r#"2.6 26 "across" "down""#,
            r#"4.6 46 "down" "checks""#
        ]
    );

    sandbox
        .run("train data -o gist.head --preset gist")
        .exits(0);
    assert_eq!(
        labels(
            &sandbox
                .run("watch clip.mp4 --head gist.head --json")
                .exits(0)
        ),
        SCENES
    );

    std::fs::rename(sandbox.path("clip.mp4"), sandbox.path("-a:b;$(c).mp4")).unwrap();
    let again = sandbox
        .run("watch --head scenes.head --json --threads 1 --device cpu -- -a:b;$(c).mp4")
        .exits(0);
    assert_eq!(again.stdout, run.stdout);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_file_is_sampled_at_the_given_rate_and_still_frames_are_skipped() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let run = sandbox
        .run("watch clip.mp4 --head scenes.head --json --fps 2 --hold 1")
        .exits(0)
        .notes("12 tagged");
    let frames: Vec<_> = run
        .lines()
        .iter()
        .map(|event| event["frame"].as_u64().unwrap())
        .collect();
    assert_eq!(frames, [0, 10, 15, 20, 40]);

    write_clip(
        &sandbox,
        "still.mp4",
        (0..30).map(|number| frame(number / 15, 0)),
    );
    sandbox
        .run("watch still.mp4 --head scenes.head")
        .exits(0)
        .prints("00:02.100  down")
        .notes("28 unchanged");
    assert_eq!(
        labels(&sandbox.run("watch fixtures/pagoda.jpg --json").exits(0)),
        ["East Asian temple"]
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn rotation_is_honoured_before_the_region_is_cut() {
    let sandbox = trained();
    let mut wide = RgbImage::new(256, 128);
    overlay(&mut wide, &frame(0, 0), 0, 0);
    overlay(&mut wide, &frame(2, 0), 128, 0);
    write_clip(&sandbox, "wide.mp4", [wide]);
    let seen = |arguments: &str| {
        labels(
            &sandbox
                .run(&format!("watch {arguments} --head scenes.head --json"))
                .exits(0),
        )
    };
    assert_eq!(seen("wide.mp4 --region 0,0,128,128"), ["across"]);
    assert_eq!(seen("wide.mp4 --region 50%,0,50%,100%"), ["checks"]);

    // The track's matrix, as a phone held upright writes it: a quarter turn clockwise.
    let mut clip = sandbox.read("wide.mp4");
    let matrix = clip.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    clip[matrix..][..20].copy_from_slice(
        [0, 1 << 16, 0, -1 << 16, 0]
            .map(i32::to_be_bytes)
            .as_flattened(),
    );
    sandbox.write("tall.mp4", clip);
    assert_eq!(seen("tall.mp4 --region 0,0,128,128"), ["down"]);
    assert_eq!(seen("tall.mp4 --region 0,128,128,128"), ["checks"]);
    sandbox
        .run("watch tall.mp4 --region 128,0,128,128")
        .exits(1)
        .notes("which is 128x256");
}

#[test]
#[ignore = "needs ffmpeg"]
fn doubtful_frames_are_kept_up_to_the_limit_and_teach_only_once_they_are_filed() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let saved = || frames_in(&sandbox, "data/unsure").len();
    let watch = |options: &str| {
        sandbox.run(&format!(
            "watch clip.mp4 --head scenes.head --json --save-unsure data/unsure {options}"
        ))
    };
    assert_eq!(
        (labels(&watch("").exits(0)), saved()),
        (SCENES.map(String::from).into(), 0)
    );
    for _ in 0..2 {
        let run = watch("--threshold 1 --save-limit 3")
            .exits(0)
            .notes("not being saved");
        assert_eq!((labels(&run), saved()), (vec!["unknown".to_owned()], 3));
    }
    watch("--threshold 1").exits(0);
    assert_eq!(saved(), 6);
    let train = || {
        sandbox
            .run(&format!("train data -o more.head {QUICK}"))
            .exits(0)
    };
    train()
        .prints("3 classes from 24 pictures")
        .notes("6 doubtful frames");
    std::fs::rename(
        &frames_in(&sandbox, "data/unsure")[0],
        sandbox.path("data/across/filed.jpg"),
    )
    .unwrap();
    train().prints("3 classes from 25 pictures");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_bad_file_is_refused_with_its_cause() {
    let sandbox = trained();
    write_clip(&sandbox, "clip.mp4", three_scenes());
    let clip = sandbox.read("clip.mp4");
    sandbox.write("cut.mp4", &clip[..clip.len() / 2]);
    sandbox
        .run("watch cut.mp4 --head scenes.head")
        .exits(1)
        .prints("across")
        .notes("cut.mp4 is damaged or cut short");
    sandbox.write("empty.mp4", "");
    sandbox
        .run("watch empty.mp4")
        .exits(1)
        .notes("empty.mp4: ffmpeg cannot read it as a video");
    run_tool(&sandbox, "ffmpeg -v error -f lavfi -i sine=d=0.1 sound.wav");
    sandbox
        .run("watch sound.wav")
        .exits(1)
        .notes("no video stream");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_recording_that_plays_is_not_called_damaged_for_what_ffmpeg_says_of_it() {
    let sandbox = Sandbox::new();
    for name in ["webcam.avi", "mid-gop.ts"] {
        let run = sandbox
            .run(&format!(
                "watch fixtures/videos/{name} --json --threshold 0"
            ))
            .exits(0);
        assert_eq!(labels(&run), ["coffee shop"], "{name}");
    }
    let whole = sandbox.read("fixtures/videos/webcam.avi");
    sandbox.write("cut.avi", &whole[..whole.len() / 3]);
    sandbox
        .run("watch cut.avi")
        .exits(1)
        .notes("damaged or cut short");
}

#[test]
#[ignore = "needs ffmpeg"]
fn an_unknown_scene_has_a_reason_and_a_class_of_that_name_has_none() {
    let sandbox = Sandbox::new();
    sandbox.draw("data", &["unknown", "<down>"], 0..8);
    sandbox
        .run(&format!("train data -o a.head {QUICK}"))
        .exits(0);
    let photo = image::open(sandbox.path("fixtures/pagoda.jpg"))
        .unwrap()
        .thumbnail_exact(128, 128)
        .into_rgb8();
    let shots = [frame(0, 0), photo, RgbImage::new(128, 128), frame(1, 0)];
    write_clip(
        &sandbox,
        "clip.mp4",
        shots
            .into_iter()
            .flat_map(|shot| std::iter::repeat_n(shot, 20)),
    );
    let events = sandbox
        .run("watch clip.mp4 --head a.head --json")
        .exits(0)
        .lines();
    let found: Vec<_> = events
        .iter()
        .map(|event| json!([event["label"], event["reason"]]))
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["unknown", null],
            ["unknown", "unfamiliar"],
            ["unknown", "blank"],
            ["<down>", null]
        ])
    );

    for options in ["", "--fps 0.5", "--hold 1s"] {
        let segments = sandbox
            .run(&format!(
                "watch clip.mp4 --head a.head --segments --json {options}"
            ))
            .exits(0)
            .lines();
        let spans: Vec<_> = segments
            .iter()
            .map(|segment| format!("{}-{}", segment["start"], segment["end"]))
            .collect();
        assert_eq!(
            spans,
            ["0.0-2.0", "2.0-4.0", "4.0-6.0", "6.0-8.0"],
            "{options}"
        );
    }
    let chapters = sandbox
        .run("watch clip.mp4 --head a.head --segments")
        .exits(0)
        .prints("WEBVTT\n\n00:00:00.000 --> ");
    sandbox.write(
        "a.vtt",
        chapters
            .prints("\n\n00:00:06.000 --> 00:00:08.000\n&lt;down&gt;\n")
            .stdout,
    );
    run_tool(&sandbox, "ffmpeg -v error -i a.vtt a.srt");
    assert!(sandbox.text("a.srt").contains("4\n00:00:06,000"));
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_heads_region_applies_by_itself_and_its_doubtful_frames_are_kept_whole() {
    let sandbox = Sandbox::new();
    for (number, class) in (0..8).map(|at| (at, at as usize % 2)) {
        let name = format!("data/{}/{number}.png", SCENES[class]);
        sandbox.write(&name, "");
        side_by_side(2, class, number)
            .save(sandbox.path(name))
            .unwrap();
    }
    sandbox
        .run(&format!("train data -o a.head --region 32,0,32,32 {QUICK}"))
        .exits(0);
    write_clip(
        &sandbox,
        "clip.mp4",
        [resize(
            &side_by_side(0, 1, 9),
            256,
            128,
            FilterType::Nearest,
        )],
    );
    let watch = |options: &str| {
        labels(
            &sandbox
                .run(&format!("watch clip.mp4 --head a.head --json {options}"))
                .exits(0),
        )
    };
    assert_eq!(
        [watch(""), watch("--region 0,0,50%,100%")],
        [["down"], ["across"]]
    );
    watch("--threshold 1 --save-unsure unsure");
    assert_eq!(
        image::image_dimensions(&frames_in(&sandbox, "unsure")[0]).unwrap(),
        (256, 128)
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_collection_is_bounded_and_varied_and_spares_what_it_did_not_write() {
    let sandbox = trained();
    // Many different frames of one pattern, and then a second of each of the others.
    let scene = |second: u64| second.saturating_sub(11) as usize;
    write_clip(
        &sandbox,
        "clip.mp4",
        (0..140).map(|number| frame(scene(number / 10), number / 10)),
    );
    sandbox.write("frames/mine.png", sandbox.read("fixtures/photos/small.png"));
    for _ in 0..2 {
        assert_eq!(
            sandbox
                .run("watch clip.mp4 --collect frames --collect-limit 4")
                .exits(0)
                .stdout,
            ""
        );
        let kept = sandbox
            .run("tag frames --head scenes.head --json")
            .exits(0)
            .lines();
        let scenes: Vec<_> = kept
            .iter()
            .map(|line| line["tags"][0]["label"].as_str().unwrap())
            .collect();
        assert_eq!(
            (&scenes[..4], &kept[4]["path"]),
            (
                &["across", "across", "down", "checks"][..],
                &json!("frames/mine.png")
            )
        );
    }

    let mut rng = fastrand::Rng::with_seed(1);
    let noisy = |_| {
        RgbImage::from_fn(256, 256, |x, _| {
            [(); 3]
                .map(|()| rng.u8(..12) + if x < 99 { 40 } else { 160 })
                .into()
        })
    };
    write_clip(&sandbox, "noise.mp4", (0..40).map(noisy));
    sandbox.run("watch noise.mp4 --collect noise").exits(0);
    assert_eq!(frames_in(&sandbox, "noise").len(), 1);

    let with_head = sandbox
        .run("watch clip.mp4 --collect changes --collect-limit 3 --head scenes.head --json")
        .exits(0);
    assert!(labels(&with_head) == SCENES && frames_in(&sandbox, "changes").len() == 3);
}

#[test]
#[ignore = "needs ffmpeg"]
fn from_ffmpeg_4_scenes_keep_their_times_through_a_change_of_size_and_end_with_the_file() {
    let sandbox = trained();
    let mut stream = Vec::new();
    for (scene, side, frames) in [(0, 128, 40), (1, 192, 40), (2, 192, 46)] {
        let enlarged = |number| resize(&frame(scene, number), side, side, FilterType::Nearest);
        write_clip(&sandbox, &format!("{scene}.mp4"), (0..frames).map(enlarged));
        run_tool(
            &sandbox,
            &format!("ffmpeg -v error -i {scene}.mp4 -crf 12 -bf 0 -f h264 {scene}.h264"),
        );
        stream.extend(sandbox.read(format!("{scene}.h264")));
    }
    sandbox.write("all.h264", stream);
    run_tool(
        &sandbox,
        "ffmpeg -v error -f h264 -r 10 -i all.h264 -c copy all.ts",
    );
    for options in ["", "--fps 1"] {
        let run = sandbox
            .run(&format!(
                "watch all.ts --head scenes.head --segments --json {options}"
            ))
            .exits(0);
        let ends: Vec<_> = run
            .lines()
            .iter()
            .map(|segment| segment["end"].as_f64().unwrap())
            .collect();
        assert_eq!(
            (labels(&run), ends),
            (SCENES.map(String::from).into(), vec![4.0, 8.0, 12.6]),
            "{options}"
        );
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn hdr_video_has_the_colours_of_its_ordinary_twin() {
    let sandbox = Sandbox::new();
    let seen = |name: &str| {
        sandbox
            .run(&format!(
                "watch fixtures/videos/{name}.mp4 --collect {name}"
            ))
            .exits(0);
        image::open(&frames_in(&sandbox, name)[0])
            .unwrap()
            .into_rgb8()
    };
    let ordinary = seen("sdr");
    for name in ["pq", "hlg"] {
        let differences: usize = seen(name)
            .iter()
            .zip(ordinary.iter())
            .map(|(a, b)| usize::from(a.abs_diff(*b)))
            .sum();
        assert!(
            differences < 5 * ordinary.len(),
            "{name}: {}",
            differences as f32 / ordinary.len() as f32
        );
    }
}
