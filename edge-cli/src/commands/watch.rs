use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};

use super::options::{Global, probability};
use crate::io::terminal::{note, text_of};
use crate::runtime::{Device, Runtime};
use crate::store::HeadSource;
use crate::watch::broker::{Broker, BrokerOptions, camera_name};
use crate::watch::feed::Feed;
use crate::watch::observer::{HeadFile, Observer};
use crate::watch::region::Region;
use crate::watch::session::{Outlets, Session, stop_on_signal};
use crate::watch::source::Source;
use crate::watch::stream::Trust;
use crate::watch::tracker::Tracker;
use crate::watch::unsure::Unsure;

#[derive(Args)]
pub struct Watch {
    /// /dev/videoN, csi://N, an rtsp:// or http:// address, a GStreamer pipeline, or a video file
    #[arg(env = "EDGE_CLI_SOURCE", hide_env_values = true)]
    source: OsString,
    /// A built-in head, or a file, which may be replaced while it runs [default: places100-fast]
    #[arg(long, value_name = "NAME|FILE")]
    head: Option<PathBuf>,
    /// Look only at this part of the frame, in pixels or with %
    #[arg(long, value_name = "X,Y,W,H")]
    region: Option<Region>,
    /// Look at no more than this many frames a second
    #[arg(long, value_name = "N", value_parser = rate)]
    fps: Option<f64>,
    /// Under this score the scene is unknown [default: 0.2 + 0.8 / classes]
    #[arg(long, value_name = "P", value_parser = probability)]
    threshold: Option<f32>,
    /// Frames that scores are smoothed over, and that a change must then hold for
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..=1000))]
    hold: u16,
    /// Keep frames that score under the threshold here, in a folder for each guess
    #[arg(long, value_name = "DIR")]
    save_unsure: Option<PathBuf>,
    /// Save none while that folder has this many files
    #[arg(long, value_name = "N", default_value_t = 500, requires = "save_unsure")]
    save_limit: usize,
    /// For https:// and rtsps://, trust only the certificate in this PEM file
    #[arg(long, value_name = "FILE")]
    source_cert: Option<PathBuf>,
    /// For https:// and rtsps://, do not check the server, though an impostor would get the password
    #[arg(long, conflicts_with = "source_cert")]
    source_unchecked: bool,
    #[command(flatten)]
    broker: Mqtt,
}

#[derive(Args)]
#[command(next_help_heading = "MQTT")]
struct Mqtt {
    /// Publish to mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX], or mqtts:// for TLS
    #[arg(long, value_name = "URL", env = "EDGE_CLI_MQTT", hide_env_values = true)]
    mqtt: Option<String>,
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", env = "EDGE_CLI_MQTT_CA", requires = "mqtt")]
    mqtt_ca: Option<PathBuf>,
    /// This camera's name in topics and in Home Assistant [default: from the host, the source, the head and the region]
    #[arg(long, value_parser = camera_name)]
    name: Option<String>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.001..=1000.0).contains(rate)).ok_or("give a number from 0.001 to 1000")
}

impl Watch {
    pub fn run(self, global: &Global) -> Result<()> {
        let usual = if self.source_unchecked { Trust::Anyone } else { Trust::System };
        let trust = self.source_cert.map_or(usual, Trust::Certificate);
        let (source, runtime) = (Source::parse(&self.source, &trust)?, global.runtime()?);
        let Mqtt { mqtt, mqtt_ca, name } = self.broker;
        // Two watchers of one camera differ in their head or their region.
        let mut subject = source.secrets.hide(&text_of(&self.source));
        subject.extend(self.head.iter().map(|head| format!("\n{}", text_of(head))));
        subject.extend(self.region.map(|region| format!("\n{region}")));
        let settings = BrokerOptions { mqtt, mqtt_ca, name }.settings(&subject)?;
        let unsure = self.save_unsure.as_deref().map(|folder| Unsure::new(folder, self.save_limit)).transpose()?;
        let observer = observer(self.head, &runtime, global)?;
        let stop = stop_on_signal()?;
        let tracker = Tracker::new(observer.head().classes(), self.threshold, self.hold.into());
        let outlets = Outlets { unsure, broker: settings.map(Broker::connect).transpose()?, json: global.json };
        let session = Session::new(observer, tracker, outlets, source.is_live(), &stop);
        session.run(Feed::start(&source, self.region, self.fps)?)
    }
}

fn observer<'a>(choice: Option<PathBuf>, runtime: &'a Runtime, global: &Global) -> Result<Observer<'a>> {
    // With no choice, a default head may yet appear. The file is stamped before it is read.
    let file = match choice.as_deref().map(HeadSource::named).transpose()? {
        Some(HeadSource::BuiltIn(_)) => None,
        Some(HeadSource::File(path)) => Some(HeadFile::new(path)),
        None => Some(HeadFile::new(runtime.home.default_head_path())),
    };
    let head = global.agreeing(runtime.home.head(choice.as_deref(), HeadSource::FAST)?.open()?, &runtime.home)?;
    let device = Device::open(runtime.device)?;
    if head.method().deep().is_some() {
        note(format_args!("Tagging on the {}: {}", device.name(), device.detail()));
    }
    Observer::new(head, file, Box::new(|method| runtime.tagger(method, None)))
}
