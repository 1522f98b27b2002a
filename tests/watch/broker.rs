//! Against a real Mosquitto.

use std::net::TcpListener;
use std::process::Command;

use serde_json::Value;

use super::camera::{Camera, Mode};
use super::{frame, run_tool, trained, write_clip};
use crate::support::Sandbox;
use crate::support::background::{Background, eventually};

const LOGIN: &str = "me:hunter%2F2";

struct Mosquitto {
    plain: u16,
    tls: u16,
}

impl Mosquitto {
    fn configure(sandbox: &Sandbox) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [plain, tls] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let new_key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        run_tool(sandbox, &format!("{new_key} -subj /CN=authority -keyout ca.key -out ca.pem"));
        let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        run_tool(
            sandbox,
            &format!("{new_key} -subj /CN=broker -CA ca.pem -CAkey ca.key {extensions} -keyout key.pem -out cert.pem"),
        );
        run_tool(sandbox, "mosquitto_passwd -c -b logins me hunter/2");
        // Started as root, it would otherwise become a user who can't read the sandbox.
        let general = "user root\npassword_file logins";
        let listeners =
            format!("listener {plain} 127.0.0.1\nlistener {tls} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem");
        sandbox.write("mosquitto.conf", format!("{general}\n{listeners}\n"));
        Self { plain, tls }
    }

    fn start(&self, sandbox: &Sandbox) -> Background {
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut broker = Background::start(
            Command::new("mosquitto").args(["-c", "mosquitto.conf"]).env("PATH", path).current_dir(sandbox.path("")),
        );
        broker.stderr.wait_for("running");
        broker
    }

    /// Waits until a new subscriber is handed a message with this text.
    #[track_caller]
    fn retains(&self, topic: &str, text: &str) -> String {
        let subscribe =
            format!("-h 127.0.0.1 -p {} -u me -P hunter/2 -t {topic} --retained-only -C 1 -W 1", self.plain);
        let read =
            || String::from_utf8(Command::new("mosquitto_sub").args(subscribe.split(' ')).output().unwrap().stdout);
        eventually(
            || format!("{text} on {topic}, which has {:?}", read()),
            || read().ok().filter(|found| found.contains(text)),
        )
    }
}

#[test]
#[ignore = "needs ffmpeg, Mosquitto and OpenSSL"]
fn state_and_availability_survive_a_lost_camera_and_a_killed_broker() {
    let (sandbox, camera) = (trained(), Camera::start(Mode::Show(0)));
    let mosquitto = Mosquitto::configure(&sandbox);
    let arguments = format!(
        "watch {} --head scenes.head --name door --mqtt mqtt://{LOGIN}@127.0.0.1:{}",
        camera.address, mosquitto.plain
    );
    let mut watch = Background::start(&mut sandbox.command(&arguments));
    watch.stderr.wait_for("No connection to the broker");
    watch.stdout.wait_for("across");

    let broker = mosquitto.start(&sandbox);
    let sensor: Value = serde_json::from_str(&mosquitto.retains("homeassistant/sensor/+/+/config", "door")).unwrap();
    let [state, availability] = ["state_topic", "availability_topic"].map(|name| sensor[name].as_str().unwrap());
    assert_eq!([state, availability], ["edge-cli/door/state", "edge-cli/door/availability"]);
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
    mosquitto.retains("homeassistant/#", "value_json.label");

    assert!(!watch.end_with(libc::SIGTERM).exits(0).stderr.contains("hunter"));
    mosquitto.retains(availability, "offline");
    let watch = Background::start(&mut sandbox.command(&arguments));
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
    write_clip(&sandbox, "clip.mp4", (0..20).map(|number| frame(number as usize / 10, number)));
    let watch = |login: &str, options: &str| {
        let address = format!("mqtts://{login}@127.0.0.1:{}/site/yard", mosquitto.tls);
        sandbox.run(&format!("watch clip.mp4 --head scenes.head --mqtt {address} {options}"))
    };
    watch(LOGIN, "").exits(1).notes("certificate").notes("did not reach the broker");
    let refused = watch("me:hunter3", "--mqtt-ca ca.pem").exits(1).notes("refused the user name or password");
    assert!(!refused.stderr.contains("hunter"));
    watch(LOGIN, "--mqtt-ca logins").exits(1).notes("no certificate");
    watch(LOGIN, "--mqtt-ca ca.pem").exits(0);
    mosquitto.retains("site/yard/+/state", r#""label":"down""#);
}
