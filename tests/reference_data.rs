//! Checks on files that may not be redistributed here. `REFERENCE_DATA` names their folder.

use std::path::PathBuf;

use crate::features::{PARTS, WHOLE, assert_matches_golden};
use crate::support::Sandbox;

fn reference(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("REFERENCE_DATA").expect("REFERENCE_DATA is set")).join(name)
}

#[test]
#[ignore = "needs REFERENCE_DATA"]
fn a_grey_picture_matches_its_golden() {
    for layout in [WHOLE, PARTS] {
        assert_matches_golden(&reference("golden/office.png"), layout);
    }
}

/// With `day.head`, trained on the webcams' frames. The limit of the familiarity cut was chosen by
/// scoring `test/`, so the two folders change places here.
fn with_day_and_night() -> Sandbox {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(
        std::path::absolute(std::env::var("REFERENCE_DATA").unwrap())
            .unwrap()
            .join("data"),
        sandbox.path("data"),
    )
    .unwrap();
    sandbox.run("train data/cameras/test -o day.head").exits(0);
    sandbox
}

/// Writes to `name` what `change` makes of each value of a frame that is shrunk to `side`.
fn alter(
    sandbox: &Sandbox,
    frame: &str,
    side: u32,
    name: String,
    mut change: impl FnMut(f32) -> f32,
) {
    let frame = image::open(sandbox.path(frame))
        .unwrap()
        .thumbnail(side, side);
    let mut frame = frame
        .resize(320, 320, image::imageops::FilterType::Triangle)
        .into_rgb8();
    for value in frame.iter_mut() {
        *value = change(f32::from(*value)) as u8;
    }
    sandbox.write(&name, "");
    frame.save(sandbox.path(name)).unwrap();
}

#[test]
#[ignore = "needs REFERENCE_DATA"]
fn a_cameras_head_knows_its_frames_from_other_places_and_from_fog_and_is_not_fooled_by_bursts() {
    let sandbox = with_day_and_night();
    let mut rng = fastrand::Rng::with_seed(1);
    let familiar = |folder: &str| {
        let lines = sandbox
            .run(&format!("tag {folder} --head day.head --json"))
            .exits(0)
            .lines();
        let share = lines.iter().filter(|line| line["familiar"] == true).count() as f64
            / lines.len() as f64;
        println!("{folder}: {share} familiar");
        share
    };
    let files = |folder: &str| {
        let walk = walkdir::WalkDir::new(sandbox.path(folder))
            .min_depth(2)
            .into_iter()
            .flatten();
        walk.map(|entry| entry.path().to_str().unwrap().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    for (at, photo) in files("data/miniplaces/val").iter().step_by(10).enumerate() {
        sandbox.write(format!("places/{at}.jpg"), sandbox.read(photo));
    }
    for (at, frame) in files("data/cameras/train").iter().step_by(2).enumerate() {
        alter(&sandbox, frame, 24, format!("fog/{at}.bmp"), |value| {
            0.2 * value + 150.0 + 4.0 * rng.f32()
        });
        let label = rng.u8(..2);
        for copy in 0..4 {
            alter(
                &sandbox,
                frame,
                320,
                format!("bursts/{label}/{at}-{copy}.bmp"),
                |value| value + 8.0 * rng.f32(),
            );
        }
    }
    assert!(
        familiar("data/cameras/train") >= 0.98
            && familiar("places") <= 0.05
            && familiar("fog") == 0.0
    );
    let accuracy = sandbox
        .run("train bursts -o bursts.head --preset fast --side 128 --json")
        .exits(0)
        .json()["accuracy"]
        .take();
    println!("bursts: {accuracy}");
    assert!(accuracy.as_f64().unwrap() <= 0.65);
}
