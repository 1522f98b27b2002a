//! One thing that is asked of a camera: a sensor, the file that its head comes from, and where its events go.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hdf_core::sensor::{self, Update};
use hdf_core::{Head, Sensor};

use super::event::{Event, Position};
use super::feed::Frame;
use super::outlet::Outlet;
use super::unsure::Unsure;
use crate::io::region::Rectangle;
use crate::io::terminal::{note, text_of};
use crate::runtime::Worker;
use crate::store::HeadFile;

/// How often the head's file is looked at.
const HEAD_CHECK: Duration = Duration::from_secs(1);
/// Times that were worked out from a frame rate can fall just short of a turn.
const ROUNDING: Duration = Duration::from_micros(1);

pub struct Question<'a> {
    /// There is none until a head's file appears.
    pub sensor: Option<Sensor>,
    pub settings: sensor::Settings,
    pub head_file: Option<HeadFile>,
    pub head_checked: Instant,
    /// The user's region, until the sensor has been given it. Its pixels are those of the first frame that is taken.
    pub rectangle: Option<Rectangle>,
    pub fps: Option<f64>,
    /// On [`Frame::elapsed`]'s clock.
    pub due: Duration,
    pub position: Position,
    pub unsure: Option<Unsure>,
    pub outlet: Outlet<'a>,
}

impl Question<'_> {
    pub fn has_region(&self) -> bool {
        self.rectangle.is_some() || self.sensor.as_ref().is_some_and(|sensor| sensor.region().is_some())
    }

    /// The sensor, if it wants this frame of a feed that may be faster than it is.
    pub fn sensor_for(&mut self, frame: &Frame) -> Result<Option<&mut Sensor>> {
        let is_due = frame.elapsed + ROUNDING >= self.due;
        let Some(sensor) = self.sensor.as_mut().filter(|_| is_due) else {
            return Ok(None);
        };
        if let Some(fps) = self.fps {
            let turn = Duration::from_secs_f64(fps.recip());
            self.due = (self.due + turn).max(frame.elapsed + turn / 2);
        }
        if let Some(rectangle) = self.rectangle.take() {
            sensor.look_at(rectangle.region(frame.picture.size())?);
        }
        self.position = Position { time: frame.time, frame: frame.number };
        Ok(Some(sensor))
    }

    /// Passes on what the sensor made of a frame.
    pub fn report(&mut self, frame: &Frame, update: &Update) -> Result<()> {
        let sensor = self.sensor.as_ref().context("there is no head")?;
        if let Some(unsure) = &mut self.unsure
            && update.scene.reason().is_some()
        {
            // Training cuts out a head's own region again, so such a head needs the whole frame.
            let region = sensor.region().filter(|_| sensor.head().region().is_none());
            unsure.offer(frame, frame.picture.within(region));
        }
        if let Some(event) = &update.event {
            self.outlet.announce(Event::new(event, self.position))?;
        }
        if let Some(event) = sensor.confirmed() {
            self.outlet.confirm(&Event::new(event, self.position));
        }
        Ok(())
    }

    /// At the end of a file of this length.
    pub fn finish(&mut self, seconds: f64) -> Result<()> {
        if let Some(event) = self.sensor.as_mut().and_then(Sensor::end) {
            self.outlet.announce(Event::new(&event, self.position))?;
        }
        self.outlet.finish(seconds)
    }

    /// Goes on with the head's file if that has been replaced, and the new one can be run.
    pub fn take_up_new_head(&mut self, worker: &Worker) {
        let is_due = self.head_checked.elapsed() >= HEAD_CHECK;
        let Some(file) = self.head_file.as_mut().filter(|_| is_due) else {
            return;
        };
        self.head_checked = Instant::now();
        let Some(opened) = file.read_if_changed() else {
            return;
        };
        let name = text_of(file.path());
        let make_ready = |head: Head| {
            worker.add(head.method()).context(name.clone())?;
            worker.start_engine()?;
            Ok(head)
        };
        match (opened.and_then(make_ready), &mut self.sensor) {
            (Ok(head), Some(sensor)) => sensor.replace_head(head),
            (Ok(head), None) => self.sensor = Some(Sensor::new(head, self.settings)),
            (Err(error), _) => {
                return note(format_args!("Keeping the head in use, since the new one is unusable: {error:#}"));
            }
        }
        note(format_args!("Now using the new {name}"));
    }
}
