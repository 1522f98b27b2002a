//! Against a real Mosquitto.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::process::Command;

use serde_json::Value;

use super::camera::{Camera, Mode, listen};
use super::{certify, frame, free_ports, run_tool, trained, write_clip};
use crate::support::background::{Background, eventually};
use crate::support::{Run, Sandbox};

pub const LOGIN: &str = "me:hunter%2F2";

pub struct Mosquitto {
    pub plain: u16,
    tls: u16,
    self_signed: u16,
    version_1: u16,
}

impl Mosquitto {
    pub fn configure(sandbox: &Sandbox) -> Self {
        let [plain, tls, self_signed, version_1] = free_ports();
        certify(sandbox, "ca", "");
        let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        certify(
            sandbox,
            "issued",
            &format!("-CA ca.pem -CAkey ca.key {extensions}"),
        );
        certify(sandbox, "own", "-addext subjectAltName=IP:127.0.0.1");
        // With no extensions, as Mosquitto's manual makes one. From OpenSSL 3.2 on, that takes a
        // flag.
        sandbox.write("bare.cnf", "[req]\ndistinguished_name = name\n[name]\n");
        let help = Run::of(Command::new("openssl").args(["req", "-help"]));
        let flag = if (help.stdout + &help.stderr).contains("-x509v1") {
            "-x509v1"
        } else {
            ""
        };
        certify(
            sandbox,
            "old",
            &format!("-config bare.cnf -CA ca.pem -CAkey ca.key {flag}"),
        );
        run_tool(sandbox, "mosquitto_passwd -c -b logins me hunter/2");
        // Started as root, it would otherwise become a user who can't read the sandbox.
        let general = "user root\npassword_file logins";
        let secure =
            [(tls, "issued"), (self_signed, "own"), (version_1, "old")].map(|(port, name)| {
                format!("listener {port} 127.0.0.1\ncertfile {name}.pem\nkeyfile {name}.key\n")
            });
        sandbox.write(
            "mosquitto.conf",
            format!("{general}\nlistener {plain} 127.0.0.1\n{}", secure.concat()),
        );
        Self {
            plain,
            tls,
            self_signed,
            version_1,
        }
    }

    pub fn start(&self, sandbox: &Sandbox) -> Background {
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut broker = Background::start(
            Command::new("mosquitto")
                .args(["-c", "mosquitto.conf"])
                .env("PATH", path)
                .current_dir(sandbox.path("")),
        );
        broker.stderr.wait_for("running");
        broker
    }

    /// One of Mosquitto's own clients, logged in.
    pub fn client(&self, program: &str) -> Command {
        let mut client = Command::new(program);
        client.args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.plain.to_string(),
            "-u",
            "me",
            "-P",
            "hunter/2",
        ]);
        client
    }

    pub fn watch(&self, sandbox: &Sandbox, arguments: &str) -> Command {
        sandbox.command(&format!(
            "watch {arguments} --mqtt mqtt://{LOGIN}@127.0.0.1:{}",
            self.plain
        ))
    }

    /// Waits until a new subscriber is handed a message with this text.
    #[track_caller]
    pub fn retains(&self, topic: &str, text: &str) -> String {
        let read = || {
            let mut subscribe = self.client("mosquitto_sub");
            subscribe.args(["-t", topic, "--retained-only", "-C", "1", "-W", "1"]);
            String::from_utf8(subscribe.output().unwrap().stdout)
        };
        eventually(
            || format!("{text} on {topic}, which has {:?}", read()),
            || read().ok().filter(|found| found.contains(text)),
        )
    }
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn state_and_availability_survive_a_lost_camera_and_a_killed_broker() {
    let sandbox = trained();
    let camera = Camera::start(Mode::Show(0));
    let mosquitto = Mosquitto::configure(&sandbox);
    let arguments = format!("{} --head scenes.head --name door", camera.address);
    let mut watch = Background::start(&mut mosquitto.watch(&sandbox, &arguments));
    watch.stderr.wait_for("No connection to the broker");
    watch.stdout.wait_for("across");

    let broker = mosquitto.start(&sandbox);
    let sensor: Value =
        serde_json::from_str(&mosquitto.retains("homeassistant/sensor/+/scene/config", "door"))
            .unwrap();
    let [state, availability] =
        ["state_topic", "availability_topic"].map(|name| sensor[name].as_str().unwrap());
    assert_eq!(
        [state, availability],
        ["edge-cli/door/state", "edge-cli/door/availability"]
    );
    mosquitto.retains(state, r#""label":"across""#);
    mosquitto.retains(availability, "online");

    camera.set(Mode::Off);
    mosquitto.retains(availability, "offline");
    camera.set(Mode::Show(0));
    mosquitto.retains(availability, "online");

    drop(broker);
    camera.set(Mode::Show(1));
    watch.stdout.wait_for("down");
    let _broker = mosquitto.start(&sandbox);
    mosquitto.retains(state, r#""label":"down""#);
    mosquitto.retains(availability, "online");
    mosquitto.retains("homeassistant/sensor/+/scene/config", "value_json.label");

    assert!(
        !watch
            .end_with(libc::SIGTERM)
            .exits(0)
            .stderr
            .contains("hunter")
    );
    mosquitto.retains(availability, "offline");
    let watch = Background::start(&mut mosquitto.watch(&sandbox, &arguments));
    mosquitto.retains(availability, "online");
    watch.end_with(libc::SIGKILL);
    mosquitto.retains(availability, "offline");
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn tls_needs_a_trusted_certificate_and_the_right_login() {
    let sandbox = trained();
    let mosquitto = Mosquitto::configure(&sandbox);
    let _broker = mosquitto.start(&sandbox);
    write_clip(
        &sandbox,
        "clip.mp4",
        (0..20).map(|number| frame(number as usize / 10, number)),
    );
    let watch = |login: &str, options: &str| {
        let address = format!("mqtts://{login}@127.0.0.1:{}/site/yard", mosquitto.tls);
        sandbox.run(&format!(
            "watch clip.mp4 --head scenes.head --mqtt {address} {options}"
        ))
    };
    watch(LOGIN, "")
        .exits(1)
        .notes("its certificate is not trusted");
    let refused = watch("me:hunter3", "--mqtt-ca ca.pem")
        .exits(1)
        .notes("refused the user name or password");
    assert!(!refused.stderr.contains("hunter"));
    watch(LOGIN, "--mqtt-ca logins")
        .exits(1)
        .notes("no certificate");
    watch(LOGIN, "--mqtt-ca ca.pem").exits(0);
    mosquitto.retains("site/yard/+/state", r#""label":"down""#);

    let on = |port: u16, trusted: &str| {
        sandbox.run(&format!(
            "watch clip.mp4 --mqtt mqtts://{LOGIN}@127.0.0.1:{port} --mqtt-ca {trusted}"
        ))
    };
    on(mosquitto.self_signed, "own.pem").exits(0);
    on(mosquitto.self_signed, "ca.pem")
        .exits(1)
        .notes("its certificate is not trusted");
    on(mosquitto.version_1, "ca.pem")
        .exits(1)
        .notes("version 1; issue it again");
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn after_an_outage_the_old_scene_is_never_online() {
    let sandbox = trained();
    let camera = Camera::start(Mode::Show(0));
    let mosquitto = Mosquitto::configure(&sandbox);
    let _broker = mosquitto.start(&sandbox);
    let topics = ["-t", "edge-cli/+/state", "-t", "edge-cli/+/availability"];
    let mut heard = Background::start(mosquitto.client("mosquitto_sub").args(topics));
    let _watch = Background::start(
        &mut mosquitto.watch(&sandbox, &format!("{} --head scenes.head", camera.address)),
    );
    heard.stdout.wait_for("online");
    camera.set(Mode::Off);
    heard.stdout.wait_for("offline");
    camera.set(Mode::Show(1));
    assert!(
        heard
            .stdout
            .wait_for_any(&["label", "online"])
            .contains(r#""label":"down""#)
    );
    heard.stdout.wait_for("online");
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn watchers_that_differ_in_head_or_region_have_names_of_their_own() {
    let sandbox = trained();
    let mosquitto = Mosquitto::configure(&sandbox);
    let _broker = mosquitto.start(&sandbox);
    let topics = ["", "--head scenes.head", "--region 0,0,50%,50%", "--hold 2"].map(|options| {
        let run =
            Run::of(&mut mosquitto.watch(&sandbox, &format!("fixtures/pagoda.jpg {options}")))
                .exits(0);
        run.stderr
            .lines()
            .find(|line| line.starts_with("Publishing to"))
            .unwrap()
            .to_owned()
    });
    assert!(
        topics[0] == topics[3] && topics.iter().collect::<HashSet<_>>().len() == 3,
        "{topics:?}"
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_broker_that_hangs_fails_a_file() {
    let address = listen("mqtt", |mut stream| {
        stream.fill_buf()?;
        const CONNECTION_ACCEPTED: [u8; 4] = [0x20, 2, 0, 0];
        stream.get_mut().write_all(&CONNECTION_ACCEPTED)?;
        std::io::copy(&mut stream, &mut std::io::sink()).map(drop)
    });
    let run = Sandbox::new().run(&format!("watch fixtures/pagoda.jpg --mqtt {address}"));
    run.exits(1)
        .notes("Publishing to")
        .notes("the events did not reach the broker");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_silent_broker_holds_up_neither_the_start_nor_the_stop() {
    let sandbox = trained();
    let camera = Camera::start(Mode::Show(0));
    // It accepts connections, and never reads them.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut config = format!("mqtt = 'mqtt://{}'\n", silent.local_addr().unwrap());
    config += &format!("[[camera]]\nname = 'yard'\nsource = '{}'\n", camera.address);
    // Three seconds for each would outlast the test's patience, and the time that a stop may take.
    for question in 0..50 {
        config +=
            &format!("[[camera.question]]\nname = '{question}'\nhead = 'scenes.head'\nfps = 1\n");
    }
    sandbox.write("house.toml", config);
    let mut watch = Background::start(&mut sandbox.command("watch --config house.toml"));
    watch.stdout.wait_for("across");
    watch.end_with(libc::SIGTERM).exits(0);
}
