//! A fixed camera's head with named regions, through `watch` and a broker.

use std::process::Command;

use serde_json::{Value, json};

use super::broker::{LOGIN, Mosquitto};
use super::camera::{Camera, Mode};
use super::write_clip;
use crate::support::Sandbox;
use crate::support::background::{Background, eventually};
use crate::support::yard::{write_lesson, yard};

fn with_bays() -> Sandbox {
    let sandbox = Sandbox::new();
    write_lesson(&sandbox, "frames", 3);
    sandbox.run("train frames -o bays.head").exits(0);
    sandbox
}

#[test]
#[ignore = "needs ffmpeg"]
fn each_region_has_events_of_its_own_through_a_knock_and_a_turn() {
    let sandbox = with_bays();
    let shots = [
        ([true, false, false], 0, 10),
        ([true, true, false], 0, 10),
        ([true, true, false], 26, 20),
        ([true, true, false], 70, 50),
    ];
    let mut frames = Vec::new();
    for (taken, shift, count) in shots {
        frames.extend(std::iter::repeat_n(yard(taken, 50, shift), count));
    }
    write_clip(&sandbox, "clip.mp4", frames);
    let events = sandbox
        .run("watch clip.mp4 --head bays.head --json")
        .exits(0)
        .lines();
    let of_event = |event: &Value| {
        let words = ["region", "label", "reason"].map(|field| event[field].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let expected = [
        "left taken",
        "bay #2 free",
        "right free",
        "bay #2 taken",
        "left unknown moved",
        "bay #2 unknown moved",
        "right unknown moved",
    ];
    assert_eq!(events.iter().map(of_event).collect::<Vec<_>>(), expected);
    assert_eq!(events[6]["last_known"]["label"], "free");

    // This shift can be followed, but it takes a third of the left region out of the picture.
    sandbox.write(
        "frames/regions.csv",
        sandbox
            .text("frames/regions.csv")
            .replace("left,40,", "left,4,"),
    );
    sandbox.run("train frames -o bays.head").exits(0);
    write_clip(
        &sandbox,
        "knocked.mp4",
        std::iter::repeat_n(yard([true; 3], 50, -26), 10),
    );
    let events = sandbox
        .run("watch knocked.mp4 --head bays.head --json")
        .exits(0)
        .lines();
    assert_eq!(
        events.iter().map(of_event).collect::<Vec<_>>(),
        ["left unknown moved", "bay #2 taken", "right taken"]
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn frames_from_after_a_knock_are_kept_in_line_with_those_from_before() {
    let sandbox = with_bays();
    let taken = [true, false, true];
    write_clip(
        &sandbox,
        "clip.mp4",
        std::iter::repeat_n(yard(taken, 50, 26), 10),
    );
    sandbox
        .run("watch clip.mp4 --head bays.head --collect later")
        .exits(0);
    let kept = image::open(&super::frames_in(&sandbox, "later")[0]).unwrap();
    let [kept, steady] =
        [kept, yard(taken, 50, 0).into()].map(|frame| frame.crop_imm(0, 0, 280, 240).into_luma8());
    let differences = kept
        .iter()
        .zip(steady.iter())
        .map(|(a, b)| u32::from(a.abs_diff(*b)));
    assert!(differences.sum::<u32>() < 5 * 280 * 240);
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn each_region_is_an_entity_and_those_that_are_gone_are_removed() {
    let sandbox = with_bays();
    let mosquitto = Mosquitto::configure(&sandbox);
    let _broker = mosquitto.start(&sandbox);
    write_clip(
        &sandbox,
        "clip.mp4",
        std::iter::repeat_n(yard([true, false, true], 50, 0), 10),
    );
    let watch = |questions: &[(&str, &str)]| {
        let mut config = format!("mqtt = 'mqtt://{LOGIN}@127.0.0.1:{}'\n", mosquitto.plain);
        config += "[[camera]]\nname = 'yard'\nsource = 'clip.mp4'\n";
        for (name, head) in questions {
            config += &format!("[[camera.question]]\nname = '{name}'\nhead = '{head}'\n");
        }
        sandbox.write("house.toml", config);
        sandbox.run("watch --config house.toml").exits(0);
    };
    watch(&[("bays", "bays.head"), ("place", "places100-fast")]);
    let count: Value =
        serde_json::from_str(&mosquitto.retains("edge-cli/yard-bays/count", "counts")).unwrap();
    assert_eq!(
        count,
        json!({ "labels": ["free", "taken"], "counts": [1, 2], "unknown": 0 })
    );
    mosquitto.retains("edge-cli/yard-bays/regions/left/state", r#""binary":"ON""#);
    let bay = mosquitto.retains(
        "homeassistant/binary_sensor/edge-cli_yard-bays/region-left/config",
        "bays left taken",
    );
    let place = mosquitto.retains(
        "homeassistant/sensor/edge-cli_yard-place/scene/config",
        r#""device_class":"enum""#,
    );
    let [bay, place] = [bay, place].map(|entity| serde_json::from_str::<Value>(&entity).unwrap());
    assert!(bay["device"] == place["device"] && bay["device"]["name"] == "yard");

    watch(&[("bays", "places100-fast")]);
    let expected = [
        "edge-cli/yard-bays/availability",
        "edge-cli/yard-bays/state",
        "homeassistant/sensor/edge-cli_yard-bays/scene/config",
    ];
    let left = || {
        let listed = mosquitto
            .client("mosquitto_sub")
            .args(["-t", "#", "-F", "%t", "-W", "1"])
            .output()
            .unwrap();
        let mut topics: Vec<_> = String::from_utf8(listed.stdout)
            .unwrap()
            .lines()
            .map(str::to_owned)
            .collect();
        topics.retain(|topic| !(topic.contains("/.topics/") && topic.ends_with("/yard-bays")));
        topics.sort();
        topics
    };
    eventually(
        || format!("only {expected:?} of {:?}", left()),
        || (left() == expected).then_some(()),
    );
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn a_live_sensor_has_a_picture_and_a_heartbeat_and_answers_home_assistants_birth() {
    let sandbox = super::trained();
    let camera = Camera::start(Mode::Show(0));
    let mosquitto = Mosquitto::configure(&sandbox);
    let _broker = mosquitto.start(&sandbox);
    let mut subscribe: Command = mosquitto.client("mosquitto_sub");
    let mut heard = Background::start(subscribe.args([
        "-t",
        "edge-cli/door/+",
        "-t",
        "homeassistant/+/+/+/config",
        "-F",
        "%t %x",
    ]));
    let arguments = format!("{} --head scenes.head --name door", camera.address);
    let _watch = Background::start(&mut mosquitto.watch(&sandbox, &arguments));
    mosquitto.retains("edge-cli/door/availability", "online");
    heard.stdout.wait_for("door/heartbeat");
    camera.set(Mode::Show(1));
    heard.stdout.wait_for("door/picture ffd8");
    heard.stdout.wait_for(&hex::encode(r#""label":"down""#));

    mosquitto
        .client("mosquitto_pub")
        .args(["-t", "homeassistant/status", "-m", "online"])
        .status()
        .unwrap();
    heard
        .stdout
        .wait_for("homeassistant/image/edge-cli_door/picture/config");
}
