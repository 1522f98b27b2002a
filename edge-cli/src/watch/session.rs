//! The loop that takes each frame through the other parts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use signal_hook::consts::TERM_SIGNALS;

use super::broker::Broker;
use super::feed::{Feed, Frame, News};
use super::observer::Observer;
use super::statistics::Statistics;
use super::tracker::{Event, Tracker, best};
use super::unsure::Unsure;
use crate::io::terminal::{self, note, percent, plain, print, print_json};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
const LOG_PERIOD: Duration = Duration::from_secs(600);

/// A second signal ends the program at once.
pub fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    Ok(stop)
}

/// Where events and doubtful frames go.
pub struct Outlets {
    pub unsure: Option<Unsure>,
    pub broker: Option<Broker>,
    pub json: bool,
}

pub struct Session<'a> {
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

impl<'a> Session<'a> {
    pub fn new(observer: Observer<'a>, tracker: Tracker, outlets: Outlets, is_live: bool) -> Self {
        let Outlets { unsure, broker, json } = outlets;
        let (status, statistics) = (terminal::status_line(), [(); 3].map(|()| Statistics::new()));
        Self { observer, tracker, unsure, broker, is_live, json, status, statistics }
    }

    /// Until the feed ends or `stop` is set.
    pub fn run(mut self, feed: Feed, stop: &AtomicBool) -> Result<()> {
        let result = self.follow(feed, stop);
        note(format_args!("In all: {}", self.statistics[2]));
        result
    }

    fn follow(&mut self, mut feed: Feed, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Ordering::Relaxed) {
            if self.observer.take_up_new_head() {
                self.tracker.restart(self.observer.head().classes());
            }
            match feed.next()? {
                News::Frame(frame) => self.look_at(&frame)?,
                News::Nothing => {}
                News::Lost => {
                    self.tracker.restart(self.observer.head().classes());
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
            unsure.offer(frame, &self.observer.head().classes()[guess].key);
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
