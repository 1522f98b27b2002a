use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use hdf_core::Head;
use indicatif::ProgressBar;
use signal_hook::consts::TERM_SIGNALS;

use crate::device::Device;
use crate::home::{Home, built_in_head};
use crate::options::{Global, probability};
use crate::terminal::{self, note, percent, plain, print, print_json, text_of};
use crate::watch::broker::{Broker, BrokerOptions};
use crate::watch::feed::{Feed, Frame, News};
use crate::watch::observer::{HeadFile, Observer, Placement};
use crate::watch::region::Region;
use crate::watch::source::Source;
use crate::watch::statistics::Statistics;
use crate::watch::tracker::{Event, Tracker, best};
use crate::watch::unsure::Unsure;

const DEFAULT_HEAD: &str = "places100-fast";
const STATUS_PERIOD: Duration = Duration::from_secs(1);
const LOG_PERIOD: Duration = Duration::from_secs(600);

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
    #[command(flatten)]
    broker: BrokerOptions,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.001..=1000.0).contains(rate)).ok_or("give a number from 0.001 to 1000")
}

impl Watch {
    pub fn run(self, global: &Global) -> Result<()> {
        let (source, home) = (Source::parse(&self.source)?, Home::locate()?);
        let settings = self.broker.settings(&source.secrets.hide(&text_of(&self.source)))?;
        let unsure = self.save_unsure.as_deref().map(|folder| Unsure::new(folder, self.save_limit)).transpose()?;
        let observer = self.observer(&home, global)?;
        let stop = stop_on_signal()?;
        let mut session = Session {
            tracker: Tracker::new(&observer.head().classes, self.threshold, self.hold.into()),
            observer,
            unsure,
            broker: settings.map(Broker::connect).transpose()?,
            is_live: source.file_rate().is_none(),
            json: global.json,
            status: terminal::status_line(),
            statistics: [(); 3].map(|()| Statistics::new()),
        };
        let result = session.follow(Feed::start(&source, self.region, self.fps)?, &stop);
        note(format_args!("In all: {}", session.statistics[2]));
        result
    }

    fn observer<'a>(&self, home: &'a Home, global: &Global) -> Result<Observer<'a>> {
        let path = self.head.clone().unwrap_or_else(|| home.default_head_path());
        let file = built_in_head(&path).is_none().then(|| HeadFile::new(path.clone()));
        let head =
            home.head(Some(if self.head.is_some() || path.exists() { &path } else { Path::new(DEFAULT_HEAD) }))?;
        // Any download happens here. Later, one would leave the camera unwatched.
        drop(home.backbones_for(&head, global)?);
        let device = Device::open(global.device)?;
        if head.method.deep().is_some() {
            note(format_args!("Tagging on the {}: {}", device.name(), device.detail()));
        }
        let engines = move |head: &Head, placement| {
            let device = if placement == Placement::Cpu { &Device::Cpu } else { &device };
            device.engines(home.matching_backbones(head, true)?)
        };
        Observer::new(head, file, Box::new(engines))
    }
}

/// A second signal ends the program at once.
fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    Ok(stop)
}

struct Session<'a> {
    observer: Observer<'a>,
    tracker: Tracker,
    unsure: Option<Unsure>,
    broker: Option<Broker>,
    is_live: bool,
    json: bool,
    status: ProgressBar,
    /// For the status line, the log, and the whole run.
    statistics: [Statistics; 3],
}

impl Session<'_> {
    fn follow(&mut self, mut feed: Feed, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Ordering::Relaxed) {
            if self.observer.take_up_new_head() {
                self.tracker.restart(&self.observer.head().classes);
            }
            match feed.next()? {
                News::Frame(frame) => self.look_at(&frame)?,
                News::Nothing => {}
                News::Lost => {
                    self.tracker.restart(&self.observer.head().classes);
                    self.broker.iter().for_each(|broker| broker.set_has_picture(false));
                }
                News::End => {
                    let last = self.tracker.finish();
                    self.announce(last)?;
                    ensure!(self.broker.iter().all(Broker::is_connected), "the events did not reach the broker");
                    break;
                }
            }
            self.show_statistics();
        }
        Ok(())
    }

    fn look_at(&mut self, frame: &Frame) -> Result<()> {
        let (scores, was_tagged) = self.observer.observe(frame)?;
        let (latency, (guess, score)) = (was_tagged.then(|| frame.arrived.elapsed()), best(&scores));
        self.statistics.iter_mut().for_each(|statistics| statistics.record(latency, frame.dropped));
        self.broker.iter().for_each(|broker| broker.set_has_picture(true));
        let event = self.tracker.update(scores, frame.time, frame.number);
        self.announce(event)?;
        if let Some(unsure) = self.unsure.as_mut().filter(|_| score < self.tracker.threshold()) {
            unsure.offer(frame, &self.observer.head().classes[guess].key);
        }
        Ok(())
    }

    fn announce(&self, event: Option<Event>) -> Result<()> {
        let Some(event) = event else { return Ok(()) };
        self.broker.iter().for_each(|broker| broker.publish(&event));
        if self.json {
            return print_json(&event);
        }
        let time = if self.is_live {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs_f64(event.time)).to_string()
        } else {
            format!("{:02}:{:06.3}", (event.time / 60.0).floor(), event.time % 60.0)
        };
        print(format_args!("{time}  {}  {}", plain(&event.label), percent(event.score.into())))
    }

    fn show_statistics(&mut self) {
        let [for_status, for_log, _] = &mut self.statistics;
        if let Some(recent) = for_status.take_after(STATUS_PERIOD) {
            let scene =
                self.tracker.candidate().map(|seen| format!("{} {}", plain(&seen.label), percent(seen.score.into())));
            self.status.set_message(format!("{} | {recent}", scene.as_deref().unwrap_or("no picture")));
        }
        if let Some(recent) = for_log.take_after(LOG_PERIOD).filter(|_| self.status.is_hidden()) {
            note(format_args!("In the last {}: {recent}", humantime::format_duration(LOG_PERIOD)));
        }
    }
}
