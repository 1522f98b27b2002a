//! What to watch and what to ask of it, from the command line or from a config.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::stream::Trust;
use crate::io::region::Rectangle;
use crate::store::{COLLECTION_HEAD, Home};

pub const USUAL_COLLECTION: u16 = 300;
pub const USUAL_FREEZE: Duration = Duration::from_secs(300);

pub struct CameraPlan {
    /// In a config.
    pub name: Option<String>,
    pub source: OsString,
    pub trust: Trust,
    /// A folder, and how many frames.
    pub collect: Option<(PathBuf, u16)>,
    pub frozen_after: Duration,
    /// One or more.
    pub questions: Vec<QuestionPlan>,
}

impl CameraPlan {
    /// Where a question that names no head looks for one: among the collected frames, where `label` writes it, or else in the home.
    pub fn unnamed_head(&self, home: &Home) -> PathBuf {
        self.collect.as_ref().map_or_else(|| home.default_head_path(), |(folder, _)| folder.join(COLLECTION_HEAD))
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

/// How long a change must last.
#[derive(Clone, Copy)]
pub enum Hold {
    Frames(u16),
    Time(Duration),
}

impl FromStr for Hold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hold = match text.parse() {
            Ok(frames) => (1..=1000).contains(&frames).then_some(Self::Frames(frames)),
            Err(_) => duration(text).ok().map(Self::Time),
        };
        hold.ok_or("give 1 to 1000 frames, or a time of up to a year, such as 30s")
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero() && time.as_secs() <= 366 * 86_400);
    time.ok_or("give a time of up to a year, such as 30s or 5m")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.001..=1000.0).contains(rate)).ok_or("give a number from 0.001 to 1000")
}

pub fn collection(text: &str) -> Result<u16, &'static str> {
    text.parse().ok().filter(|frames| (2..=2000).contains(frames)).ok_or("give a number from 2 to 2000")
}
