//! What to watch and what to ask of it, from the command line or from a config.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use hdf_core::sensor::Hold;

use super::stream::Trust;
use crate::io::region::Rectangle;
use crate::store::{COLLECTION_HEAD, Home};

pub const USUAL_COLLECTION: u16 = 300;

pub struct CameraPlan {
    /// In a config.
    pub name: Option<String>,
    /// That name as its sensors' names start with it.
    pub full_name: Option<String>,
    pub source: OsString,
    pub trust: Trust,
    /// A folder, and how many frames.
    pub collect: Option<(PathBuf, u16)>,
    pub frozen_after: Duration,
    /// One or more.
    pub questions: Vec<QuestionPlan>,
}

impl CameraPlan {
    /// Where a question that names no head looks for one: among the collected frames, where `label`
    /// writes it, or else in the home.
    pub fn unnamed_head(&self, home: &Home) -> PathBuf {
        self.collect.as_ref().map_or_else(
            || home.default_head_path(),
            |(folder, _)| folder.join(COLLECTION_HEAD),
        )
    }
}

#[derive(Default)]
pub struct QuestionPlan {
    /// The sensor's.
    pub name: Option<String>,
    pub head: Option<PathBuf>,
    /// Used until `label` has trained a head on the camera's collection.
    pub first_head: Option<PathBuf>,
    pub region: Option<Rectangle>,
    pub fps: Option<f64>,
    pub threshold: Option<f32>,
    pub hold: Option<Hold>,
    /// A folder, and how many files.
    pub save_unsure: Option<(PathBuf, usize)>,
}

pub fn hold(text: &str) -> Result<Hold, &'static str> {
    let hold = match text.parse::<NonZero<u16>>() {
        Ok(frames) => (frames.get() <= 1000).then_some(Hold::Frames(frames)),
        Err(_) => duration(text).ok().map(Hold::Time),
    };
    hold.ok_or("give 1 to 1000 frames, or a time of up to a year, such as 30s")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text)
        .ok()
        .filter(|time| !time.is_zero() && time.as_secs() <= 366 * 86_400);
    time.ok_or("give a time of up to a year, such as 30s or 5m")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.001..=1000.0).contains(rate))
        .ok_or("give a number from 0.001 to 1000")
}

pub fn collection(text: &str) -> Result<u16, &'static str> {
    text.parse()
        .ok()
        .filter(|frames| (2..=2000).contains(frames))
        .ok_or("give a number from 2 to 2000")
}
