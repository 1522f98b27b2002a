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
use super::printer::Printer;
use super::statistics::Statistics;
use super::tracker::{Event, Tracker, best};
use super::unsure::Unsure;
use crate::io::terminal::{self, json_line, note, percent, plain};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// Past this, something is stuck, such as a standard error that nothing reads.
const LONGEST_STOP: Duration = Duration::from_secs(15);
const LOG_PERIOD: Duration = Duration::from_secs(600);

/// A second signal ends the program at once, and so does a first one that has had no effect for a while.
pub fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let stopped = Arc::clone(&stop);
    std::thread::spawn(move || {
        while !stopped.load(Ordering::Relaxed) {
            std::thread::sleep(STATUS_PERIOD);
        }
        std::thread::sleep(LONGEST_STOP);
        signal_hook::low_level::exit(1);
    });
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
    /// Whether the broker has acknowledged each of a file's events.
    has_delivered: bool,
    printer: Printer<'a>,
    stop: &'a AtomicBool,
    is_live: bool,
    json: bool,
    status: ProgressBar,
    /// For the status line, the log, and the whole run.
    statistics: [Statistics; 3],
}

impl<'a> Session<'a> {
    pub fn new(
        observer: Observer<'a>,
        tracker: Tracker,
        outlets: Outlets,
        is_live: bool,
        stop: &'a AtomicBool,
    ) -> Self {
        let Outlets { unsure, broker, json } = outlets;
        let (status, statistics) = (terminal::status_line(), [(); 3].map(|()| Statistics::new()));
        Self {
            observer,
            tracker,
            unsure,
            broker,
            has_delivered: true,
            printer: Printer::start(stop),
            stop,
            is_live,
            json,
            status,
            statistics,
        }
    }

    /// Until the feed ends or `stop` is set.
    pub fn run(mut self, feed: Feed) -> Result<()> {
        let result = self.follow(feed);
        drop(self.broker);
        let printed = self.printer.finish();
        note(format_args!("In all: {}", self.statistics[2]));
        result.and(printed)
    }

    fn follow(&mut self, mut feed: Feed) -> Result<()> {
        while !self.stop.load(Ordering::Relaxed) && !self.printer.has_failed() {
            if self.observer.take_up_new_head() {
                self.tracker.restart(self.observer.head().classes());
            }
            match feed.next()? {
                News::Frame(frame) => self.look_at(&frame)?,
                News::Nothing => {}
                News::Lost => {
                    self.tracker.restart(self.observer.head().classes());
                    self.broker.iter().for_each(Broker::withdraw);
                }
                News::End => {
                    let last = self.tracker.finish();
                    self.announce(last)?;
                    ensure!(self.has_delivered, "the events did not reach the broker");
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
        let event = self.tracker.update(scores, frame.time, frame.number);
        self.announce(event)?;
        // The same scene after an outage is no event, but it puts the sensor back online.
        if let (Some(broker), Some(scene)) = (&self.broker, self.tracker.confirmation())
            && !broker.has_state()
        {
            broker.publish(scene);
        }
        if let Some(unsure) = self.unsure.as_mut().filter(|_| score < self.tracker.threshold()) {
            unsure.offer(frame, &self.observer.head().classes()[guess].key);
        }
        Ok(())
    }

    fn announce(&mut self, event: Option<Event>) -> Result<()> {
        let Some(event) = event else { return Ok(()) };
        self.printer.print(if self.json { json_line(&event)? } else { self.line_of(&event) }, self.is_live);
        if let Some(broker) = &self.broker {
            broker.publish(&event);
            self.has_delivered = self.is_live || (self.has_delivered && broker.has_received_all());
        }
        Ok(())
    }

    fn line_of(&self, event: &Event) -> String {
        let time = if self.is_live {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs_f64(event.time)).to_string()
        } else {
            format!("{:02}:{:06.3}", (event.time / 60.0).floor(), event.time % 60.0)
        };
        format!("{time}  {}  {}", plain(&event.label), percent(event.score.into()))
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
