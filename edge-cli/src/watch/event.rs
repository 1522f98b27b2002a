//! A sensor's event as `watch` prints and publishes it.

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
    /// In a file, the time of the scene's first frame.
    #[serde(skip)]
    pub since: f64,
}

/// Which frame a sensor saw last, as the user counts it.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub time: f64,
    pub frame: u64,
}

impl Event {
    pub fn new(event: &sensor::Event, position: Position) -> Self {
        Self {
            time: to_milliseconds(position.time),
            frame: position.frame,
            scene: event.scene.clone(),
            score: event.score,
            previous: event.previous.clone(),
            reason: event.scene.reason(),
            since: event.since.as_secs_f64(),
        }
    }
}

pub fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}
