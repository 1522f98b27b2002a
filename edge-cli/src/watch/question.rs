//! One thing that is asked of a camera: from a head's readings to events, and where those go.

use anyhow::{Result, ensure};
use hdf_core::Head;
use serde::Serialize;

use super::broker::Broker;
use super::feed::Frame;
use super::observer::{Look, Observer};
use super::printer::Printer;
use super::segments::Segments;
use super::tracker::{Event, Moment, Reading, Tracker};
use super::unsure::Unsure;
use crate::io::terminal::{json_line, percent, plain, utc};

pub struct Question<'a> {
    pub observer: Observer,
    pub tracker: Tracker,
    pub fps: Option<f64>,
    /// On [`Frame::elapsed`]'s clock.
    pub due: f64,
    pub unsure: Option<Unsure>,
    pub outlet: Outlet<'a>,
}

/// Where events go.
pub struct Outlet<'a> {
    /// To print with each, where there are several questions.
    pub name: Option<String>,
    pub printer: &'a Printer<'a>,
    pub json: bool,
    pub segments: Option<Segments>,
    pub broker: Option<Broker>,
    pub is_live: bool,
    /// Whether the broker has acknowledged each of a file's events.
    pub has_delivered: bool,
}

impl Question<'_> {
    /// Whether it wants this frame, of a feed that may be faster than it is.
    pub fn takes(&mut self, frame: &Frame) -> bool {
        let turn = self.fps.map_or(0.0, f64::recip);
        let is_due = self.observer.head().is_some() && frame.elapsed + 1e-6 >= self.due;
        if is_due {
            self.due = (self.due + turn).max(frame.elapsed + turn / 2.0);
        }
        is_due
    }

    /// After a gap, or with a new head.
    pub fn restart(&mut self) {
        self.tracker.restart(self.observer.head().map_or(&[], Head::classes));
    }

    /// Whether the frame was doubtful, and whether it brought a change of scene.
    pub fn answer(&mut self, frame: &Frame, look: &Look, reading: Reading) -> Result<[bool; 2]> {
        let is_doubtful = self.tracker.scene_in(&reading).reason().is_some();
        if let (Some(unsure), Some(head), true) = (&mut self.unsure, self.observer.head(), is_doubtful) {
            // Training cuts out a head's own region again.
            let picture = if head.region().is_some() { &frame.picture } else { &look.picture };
            unsure.offer(frame, picture);
        }
        let event =
            self.tracker.update(reading, Moment { time: frame.time, elapsed: frame.elapsed, frame: frame.number });
        let is_change = event.map(|event| self.outlet.announce(event)).transpose()?.is_some();
        // The same scene after an outage is no event, but it puts the sensor back online.
        if let (Some(broker), Some(scene)) = (&self.outlet.broker, self.tracker.confirmation())
            && !broker.has_state()
        {
            broker.publish(scene);
        }
        Ok([is_doubtful, is_change])
    }

    /// At the end of a file of this length.
    pub fn finish(&mut self, seconds: f64) -> Result<()> {
        self.tracker.finish().map(|event| self.outlet.announce(event)).transpose()?;
        self.outlet.turn_segment(None, seconds)?;
        self.outlet.broker.iter().try_for_each(Broker::check_welcome)?;
        ensure!(self.outlet.has_delivered, "the events did not reach the broker");
        Ok(())
    }
}

impl Outlet<'_> {
    fn announce(&mut self, event: Event) -> Result<()> {
        if self.segments.is_none() {
            self.printer.print(self.line_of(&event)?, self.is_live);
        }
        if let Some(broker) = &self.broker {
            broker.publish(&event);
            self.has_delivered = self.is_live || (self.has_delivered && broker.has_received_all());
        }
        let since = event.since;
        self.turn_segment(Some(event), since)
    }

    fn turn_segment(&mut self, next: Option<Event>, time: f64) -> Result<()> {
        let closed = self.segments.as_mut().map(|segments| segments.turn(next, time, self.json)).transpose()?;
        closed.into_iter().flatten().for_each(|text| self.printer.print(text, self.is_live));
        Ok(())
    }

    fn line_of(&self, event: &Event) -> Result<String> {
        #[derive(Serialize)]
        struct Named<'a> {
            #[serde(flatten)]
            event: &'a Event,
            #[serde(skip_serializing_if = "Option::is_none")]
            name: &'a Option<String>,
        }
        if self.json {
            return json_line(&Named { event, name: &self.name });
        }
        let time = if self.is_live {
            utc(event.time)
        } else {
            format!("{:02}:{:06.3}", (event.time / 60.0).floor(), event.time % 60.0)
        };
        let words =
            [Some(time), self.name.clone(), Some(plain(&event.scene.to_string())), Some(percent(event.score.into()))];
        Ok(words.into_iter().flatten().collect::<Vec<_>>().join("  "))
    }
}
