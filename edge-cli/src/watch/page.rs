//! What a live camera gives the page: its newest frame with the sensors' states, and each change
//! for the timeline.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;

use super::event::Event;
use super::frame::Frame;
use super::question::Question;
use super::saved_frame;
use crate::console::{Camera, Change, Live, LiveView, Site, SpotState, Timeline};
use crate::io::http::{Callers, Server};
use crate::io::terminal::{self, note};

const USUAL_PORT: u16 = 8082;

/// Serves the page from a thread of its own, for as long as the program runs.
pub fn serve(cameras: Vec<Camera>, listen: IpAddr, port: Option<u16>) -> Result<()> {
    let on_port = |port| Server::bind(SocketAddr::new(listen, port));
    let server = match port {
        Some(port) => on_port(port)?,
        // Several watchers may run on one machine, and none should fail for the want of a page.
        None => on_port(USUAL_PORT).or_else(|_| on_port(0))?,
    };
    let site = Site::new(cameras)?;
    note(format_args!(
        "To see the cameras and correct them, open {}",
        site.url(&server)?
    ));
    let callers = if listen.is_loopback() {
        Callers::ThisMachine
    } else {
        Callers::Anyone
    };
    std::thread::spawn(move || {
        if let Err(error) = site.serve(server, callers) {
            terminal::error(format_args!("the page has stopped: {error:#}"));
        }
    });
    Ok(())
}

pub struct PageFeed {
    live: Arc<Live>,
    /// Only a camera that collects has a folder to keep one in.
    timeline: Option<Timeline>,
    is_failing: bool,
}

impl PageFeed {
    pub fn new(live: Arc<Live>, timeline: Option<Timeline>) -> Self {
        Self {
            live,
            timeline,
            is_failing: false,
        }
    }

    pub fn show(&self, frame: Frame, questions: &[Question]) {
        let mut spots = Vec::new();
        for question in questions {
            for spot in question.spots() {
                spots.push(SpotState::of(
                    spot,
                    question.outlet.name.clone(),
                    question.is_taught_by_page,
                ));
            }
        }
        self.live.show(Some(LiveView {
            picture: Arc::new(frame.picture),
            time: frame.time,
            spots,
        }));
    }

    pub fn show_no_picture(&self) {
        self.live.show(None);
    }

    /// A failure is noted, and the watch goes on.
    pub fn record(&mut self, frame: &Frame, question: &Question, events: &[Event]) {
        let Some(timeline) = self.timeline.as_ref().filter(|_| !events.is_empty()) else {
            return;
        };
        let change_of = |event: &Event| Change {
            time: event.time,
            question: question.outlet.name.clone(),
            region: event.region.clone(),
            label: event.scene.label().to_owned(),
            reason: event.reason.map(|reason| reason.to_string()),
            score: event.score,
            can_be_corrected: question.is_taught_by_page,
        };
        let saved = saved_frame::save(timeline.folder(), frame, frame.steadied().within(None));
        let outcome = saved
            .and_then(|picture| timeline.add(&picture, events.iter().map(change_of).collect()));
        if let Err(cause) = &outcome
            && !self.is_failing
        {
            note(format_args!(
                "Changes are not being kept for the timeline: {cause:#}"
            ));
        }
        self.is_failing = outcome.is_err();
    }
}
