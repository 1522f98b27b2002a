//! Several cameras in one process.

use std::os::unix::fs::PermissionsExt;

use super::broker::{LOGIN, Mosquitto};
use super::camera::{Camera, Mode};
use super::trained;
use crate::support::background::Background;
use crate::support::{Run, Sandbox};

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn each_question_is_a_sensor_and_a_lost_camera_stops_no_other() {
    let sandbox = trained();
    let [yard, hall] = [0, 1].map(|scene| Camera::start(Mode::Show(scene)));
    let mosquitto = Mosquitto::configure(&sandbox);
    let _broker = mosquitto.start(&sandbox);
    let question = |name, more| {
        format!("[[camera.question]]\nname = '{name}'\nhead = '../scenes.head'\n{more}\n")
    };
    let config = [
        format!("mqtt = 'mqtt://{LOGIN}@127.0.0.1:{}'\n", mosquitto.plain),
        format!("[[camera]]\nname = 'yard'\nsource = '{}'\n", yard.address),
        question("gate", "fps = 5\nhold = '1s'"),
        question("doubt", "threshold = 1"),
        format!("[[camera]]\nname = 'hall'\nsource = '{}'\n", hall.address),
        question("door", "hold = 2"),
        format!("[[camera]]\nname = 'wrong'\nsource = '{}'\n", hall.address),
        question("region", "region = '0,0,999,999'"),
    ];
    sandbox.write("etc/house.toml", config.concat());
    let mut watch =
        Background::start(&mut sandbox.command("watch --config etc/house.toml --name home --json"));
    watch
        .stderr
        .wait_for("the camera wrong: the region does not lie within");
    mosquitto.retains("edge-cli/home-yard-gate/state", r#""label":"across""#);
    mosquitto.retains("edge-cli/home-yard-doubt/state", r#""reason":"unsure""#);
    mosquitto.retains(
        "homeassistant/sensor/edge-cli_home-hall-door/+/config",
        "home-hall-door/state",
    );

    yard.set(Mode::Off);
    mosquitto.retains("edge-cli/home-yard-gate/availability", "offline");
    hall.set(Mode::Show(2));
    assert!(
        watch
            .stdout
            .wait_for("checks")
            .contains(r#""name":"home-hall-door""#)
    );
    assert!(
        !watch
            .end_with(libc::SIGTERM)
            .exits(1)
            .notes("hall: In all")
            .stderr
            .contains("hunter")
    );
}

#[test]
fn a_mistake_is_named_with_its_line_and_without_its_password() {
    let sandbox = Sandbox::new();
    let start =
        "\u{feff}[[camera]]\r\nname = 'yard'\r\nsource = 'rtsp://me:hunter2@127.0.0.1:9'\r\n";
    let cases = [
        (
            "sorce = 'rtsp://me:hunter2@127.0.0.1:9'",
            "line 4: unknown field `sorce`",
        ),
        (
            "source-unchecked = 'rtsp://me:hunter2@127.0.0.1:9'",
            "line 4: invalid type",
        ),
        ("collect = 'rtsp://me:hunter2@127.0.0.1:9", "line 4: "),
        (
            "[[camera]]\nname = 'yard'\nsource = 0",
            "line 5: the name yard is taken",
        ),
        (
            "source-unchecked = 'http://127.0.0.1:9/?p=hunter2'",
            "line 4: invalid type",
        ),
        ("collect = '~other/frames'", "line 4: ~ stands only for"),
        (
            "collect = 'a'\n[[camera]]\nname = 'hall'\nsource = 0\ncollect = './a/'",
            "line 8: another camera collects",
        ),
        (
            "[[camera]]\nname = 'hall'",
            "line 4: missing field `source`",
        ),
        ("[[camera.question]]\nname = 'a b'", "line 5: use up to 64"),
        (
            "[[camera.question]]\nname = 'a'\nthreshold = 80",
            "line 6: give a number from 0 to 1",
        ),
        (
            "[[camera.question]]\nname = 'a'\nhold = 'soon'",
            "line 6: give 1 to 1000 frames",
        ),
        (
            "[[camera.question]]\nname = 'a'\nfps = true",
            "line 6: give a number, or text",
        ),
        (
            "[[camera.question]]\nname = 'a'\nhead = 'gone.head'",
            "line 6: there is no file gone.head",
        ),
    ];
    for (rest, cause) in cases {
        sandbox.write("house.toml", format!("{start}{rest}\n"));
        let run = sandbox
            .run("watch --config house.toml")
            .exits(1)
            .notes(&format!("house.toml, {cause}"));
        assert!(!run.stderr.contains("hunter"), "{run:?}");
    }
    sandbox.run("watch --config house.toml --fps 2").exits(2);
}

#[test]
fn export_bundles_a_config_with_its_heads_and_keeps_it_private() {
    let sandbox = Sandbox::new();
    let mut config = "# The house\n[[camera]]\nname = 'yard'\nsource = 0\n".to_owned();
    for (name, head) in [("a", "format-2/gist"), ("b", "format-2/pair")] {
        sandbox.write(
            format!("{name}/scenes.head"),
            sandbox.read(format!("fixtures/{head}.head")),
        );
        config += &format!("[[camera.question]]\nname = '{name}'\nhead = '{name}/scenes.head'\n");
    }
    sandbox.write(
        "house.toml",
        config + "[[camera.question]]\nname = 'c'\nhead = 'scene15'\n",
    );
    for mode in [0o644, 0o600] {
        std::fs::set_permissions(sandbox.path("house.toml"), PermissionsExt::from_mode(mode))
            .unwrap();
        sandbox.run("export --config house.toml -o bundle").exits(0);
    }
    assert_eq!(
        sandbox.names("bundle"),
        [
            "2-scenes.head",
            "object.backbone",
            "scene.backbone",
            "scenes.head",
            "watch.toml"
        ]
    );
    let copy = sandbox.text("bundle/watch.toml");
    assert!(
        copy.starts_with("# The house") && copy.contains("'a'\nhead = \"./2-scenes.head\""),
        "{copy}"
    );
    assert!(sandbox.read("bundle/2-scenes.head") == sandbox.read("a/scenes.head"));
    assert_eq!(
        sandbox
            .path("bundle/watch.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    sandbox.write(
        "unnamed.toml",
        "[[camera]]\nname = 'yard'\nsource = 0\ncollect = 'a'\n",
    );
    sandbox
        .run("export --config unnamed.toml -o other")
        .exits(1)
        .notes("a/scenes.head without naming it");
    // It gets as far as the camera.
    Run::of(
        sandbox
            .command("watch --config bundle/watch.toml")
            .env("PATH", "/nowhere"),
    )
    .exits(1)
    .notes("install ffmpeg");
}

#[test]
#[ignore = "needs ffmpeg"]
fn in_a_bundle_a_collections_head_gives_way_to_the_one_that_label_trains() {
    let sandbox = trained();
    super::write_clip(
        &sandbox,
        "clip.mp4",
        (0..10).map(|number| super::frame(0, number)),
    );
    sandbox.write("frames/scenes.head", sandbox.read("scenes.head"));
    let camera = "[[camera]]\nname = 'yard'\nsource = '~/clip.mp4'\ncollect = 'frames'\n";
    sandbox.write(
        "house.toml",
        format!("{camera}[[camera.question]]\nname = 'a'\nhead = 'frames/scenes.head'\n"),
    );
    let run = |arguments: &str| {
        Run::of(sandbox.command(arguments).env("HOME", sandbox.path(""))).exits(0)
    };
    run("export --config house.toml -o bundle");
    run("watch --config bundle/watch.toml").prints("across");

    sandbox.draw("other", &["first", "second"], 0..8);
    run(&format!(
        "train other -o bundle/frames/scenes.head {}",
        crate::support::QUICK
    ));
    run("watch --config bundle/watch.toml").prints("first");
}
