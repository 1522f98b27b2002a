//! A sensor's event as `watch` prints and publishes it.

use std::time::Duration;

use hdf_core::sensor::{self, Reason, Scene};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Event {
    /// In seconds into a file, or as Unix time.
    pub time: f64,
    pub frame: u64,
    #[serde(rename = "label")]
    pub scene: Scene,
    pub score: f32,
    pub previous: Option<Scene>,
    /// This tells an unknown scene from a class that is called "unknown".
    pub reason: Option<Reason>,
    /// Which of the head's named regions it is about, if the head has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// While the scene is unknown, the last class that was reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_known: Option<LastKnown>,
    /// In a file, the time of the scene's first frame.
    #[serde(skip)]
    pub since: f64,
}

#[derive(Clone, Serialize)]
pub struct LastKnown {
    pub label: String,
    /// When it was last seen, as an event's time.
    pub time: f64,
}

/// Which frame a sensor saw last, as the user counts it.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub time: f64,
    pub frame: u64,
}

impl Event {
    pub fn new(event: &sensor::Event, position: Position) -> Self {
        let time_of = |then: Duration| {
            to_milliseconds(position.time - event.time.saturating_sub(then).as_secs_f64())
        };
        Self {
            time: to_milliseconds(position.time),
            frame: position.frame,
            scene: event.scene.clone(),
            score: event.score,
            previous: event.previous.clone(),
            reason: event.scene.reason(),
            region: event.region.clone(),
            last_known: event.last_known.as_ref().map(|last| LastKnown {
                label: last.label.clone(),
                time: time_of(last.time),
            }),
            since: event.since.as_secs_f64(),
        }
    }
}

pub fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}
