//! Where one question's events go: standard output, and the broker.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::broker::Broker;
use super::event::Event;
use super::printer::Printer;
use super::segments::Segments;
use crate::io::terminal::{json_line, percent, plain, utc};

pub struct Outlet<'a> {
    /// It is printed with each event, where there are several questions.
    pub name: Option<String>,
    pub printer: &'a Printer<'a>,
    pub json: bool,
    pub segments: Option<Segments>,
    pub broker: Option<Broker>,
    pub is_live: bool,
    /// Whether the broker has acknowledged each of a file's events.
    pub has_delivered: bool,
}

impl Outlet<'_> {
    pub fn announce(&mut self, event: Event) -> Result<()> {
        ensure!(
            self.segments.is_none() || event.region.is_none(),
            "--segments follows one region, so choose it with --region"
        );
        if self.segments.is_none() {
            self.printer.print(self.line_of(&event)?, self.is_live);
        }
        if let Some(broker) = &self.broker {
            broker.publish(&event);
            if !self.is_live && self.has_delivered {
                self.has_delivered = broker.has_received_all();
            }
        }
        let since = event.since;
        self.start_segment(Some(event), since)
    }

    /// The same scene after an outage is no event, but it puts the sensor back online.
    pub fn confirm(&self, event: &Event) {
        if let Some(broker) = &self.broker
            && !broker.has_state(&event.region)
        {
            broker.publish(event);
        }
    }

    /// At the end of a file of this length.
    pub fn finish(&mut self, seconds: f64) -> Result<()> {
        self.start_segment(None, seconds)?;
        if let Some(broker) = &self.broker {
            broker.check_welcome()?;
        }
        ensure!(self.has_delivered, "the events did not reach the broker");
        Ok(())
    }

    /// Prints the segment that this one ends, if segments are wanted.
    fn start_segment(&mut self, next: Option<Event>, time: f64) -> Result<()> {
        if let Some(segments) = &mut self.segments
            && let Some(ended) = segments.turn(next, time, self.json)?
        {
            self.printer.print(ended, self.is_live);
        }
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
            return json_line(&Named {
                event,
                name: &self.name,
            });
        }
        let time = if self.is_live {
            utc(event.time)
        } else {
            let minutes = (event.time / 60.0).floor();
            format!("{minutes:02}:{:06.3}", event.time % 60.0)
        };
        let mut words = vec![time];
        words.extend(self.name.clone());
        words.extend(event.region.as_deref().map(plain));
        words.push(plain(&event.scene.to_string()));
        words.push(percent(event.score.into()));
        Ok(words.join("  "))
    }
}
