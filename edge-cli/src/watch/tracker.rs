//! From each frame's scores to the changes of scene that are worth an event.

use std::collections::VecDeque;
use std::fmt;

use hdf_core::Doubt;
use hdf_core::head::Class;
use serde::{Serialize, Serializer};

use super::plan::Hold;

/// A change is narrow while the losing side has this share of the winner's score...
const NARROW: f32 = 0.75;
/// ...and must then hold this many times longer, so that a near tie does not flicker.
const NARROW_HOLD: u32 = 6;
/// Unless the user gives a number of frames, scores are smoothed over a second's, up to this many.
const USUAL_FRAMES: usize = 5;

/// Why the scene is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    Unsure,
    Unfamiliar,
    Blank,
    Frozen,
}

impl From<Doubt> for Reason {
    fn from(doubt: Doubt) -> Self {
        if doubt == Doubt::Blank { Self::Blank } else { Self::Unfamiliar }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scene {
    Known(String),
    Unknown(Reason),
}

impl Scene {
    fn label(&self) -> &str {
        if let Self::Known(label) = self { label } else { "unknown" }
    }

    pub fn reason(&self) -> Option<Reason> {
        if let Self::Unknown(reason) = self { Some(*reason) } else { None }
    }
}

impl Serialize for Scene {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.label())
    }
}

impl fmt::Display for Scene {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())?;
        self.reason().map_or(Ok(()), |reason| write!(f, " ({})", format!("{reason:?}").to_lowercase()))
    }
}

/// What a head says of one frame.
#[derive(Clone)]
pub struct Reading {
    pub scores: Vec<f32>,
    pub doubt: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    pub time: f64,
    pub frame: u64,
    #[serde(rename = "label")]
    pub scene: Scene,
    pub score: f32,
    pub previous: Option<Scene>,
    /// What tells an unknown scene from a class that is called "unknown".
    pub reason: Option<Reason>,
    /// The time of the scene's first frame.
    #[serde(skip)]
    pub since: f64,
}

/// When a frame was seen.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: f64,
    /// On a clock that never jumps.
    pub elapsed: f64,
    pub frame: u64,
}

/// A run of frames: how many, and when it began.
#[derive(Clone, Copy)]
struct Streak(usize, f64);

pub struct Tracker {
    labels: Vec<String>,
    chosen_threshold: Option<f32>,
    hold: Option<Hold>,
    /// The most frames a second, which stands in for the rate until that has been seen.
    fps: f64,
    /// Newest first.
    recent: VecDeque<(Reading, Moment)>,
    /// What the latest frames say, as an event that may yet be reported.
    candidate: Option<Event>,
    /// Frames for which the candidate has held, and the latest of those in which it won clearly.
    held: Option<Streak>,
    held_clearly: Option<Streak>,
    reported: Option<Scene>,
    /// Whether any scene has held since the last gap.
    is_settled: bool,
}

/// The position and value of the highest score.
pub fn best(scores: &[f32]) -> (usize, f32) {
    scores.iter().copied().enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).expect("a head has classes")
}

pub fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

impl Tracker {
    pub fn new(classes: &[Class], chosen_threshold: Option<f32>, hold: Option<Hold>, fps: f64) -> Self {
        let (labels, recent) = (classes.iter().map(|class| class.label.clone()).collect(), VecDeque::new());
        Self {
            labels,
            chosen_threshold,
            hold,
            fps,
            recent,
            candidate: None,
            held: None,
            held_clearly: None,
            reported: None,
            is_settled: false,
        }
    }

    /// Forgets the recent frames, after a gap or a new head, but not what it has reported.
    pub fn restart(&mut self, classes: &[Class]) {
        *self =
            Self { reported: self.reported.take(), ..Self::new(classes, self.chosen_threshold, self.hold, self.fps) };
    }

    /// By default a fifth of the way from chance to certainty: no one number suits 2 classes and 100.
    fn threshold(&self) -> f32 {
        self.chosen_threshold.unwrap_or(0.2 + 0.8 / self.labels.len() as f32)
    }

    pub fn scene_in(&self, Reading { scores, doubt }: &Reading) -> Scene {
        let (class, score) = best(scores);
        let reason = doubt.or((score < self.threshold()).then_some(Reason::Unsure));
        reason.map_or_else(|| Scene::Known(self.labels[class].clone()), Scene::Unknown)
    }

    pub fn candidate(&self) -> Option<&Event> {
        self.candidate.as_ref()
    }

    /// The scene that was last reported, as the latest frame shows it, once that has held again after a gap.
    pub fn confirmation(&self) -> Option<&Event> {
        self.candidate().filter(|event| self.is_settled && Some(&event.scene) == self.reported.as_ref())
    }

    pub fn update(&mut self, reading: Reading, now: Moment) -> Option<Event> {
        self.recent.push_front((reading, now));
        let frames = self.frames();
        self.recent.truncate((frames | 1).max(USUAL_FRAMES));
        let window: Vec<_> = self.recent.iter().take(frames | 1).collect();
        let smoothed = smooth(&window);
        let (scene, score) = (self.scene_in(&smoothed), best(&smoothed.scores).1);

        // "Unsure" competes like a class whose score is the threshold. The other reasons have no score.
        let defended = match (&self.reported, smoothed.doubt) {
            (Some(reported), None) if *reported != scene && frames > 1 => match reported {
                Scene::Known(label) => self.labels.iter().position(|own| own == label).map(|at| smoothed.scores[at]),
                Scene::Unknown(reason) => (*reason == Reason::Unsure).then(|| self.threshold()),
            },
            _ => None,
        };
        let is_clear = defended.is_none_or(|defended| defended < NARROW * score.max(self.threshold()));
        let since = match &self.candidate {
            Some(candidate) if candidate.scene == scene => candidate.since,
            _ => {
                (self.held, self.held_clearly) = (None, None);
                // Smoothing made it late.
                window
                    .iter()
                    .rfind(|(reading, _)| self.scene_in(reading) == scene)
                    .map_or(now.time, |(_, then)| then.time)
            }
        };
        let extend = |streak: Option<Streak>| {
            streak.map_or(Streak(1, now.elapsed), |Streak(frames, start)| Streak(frames + 1, start))
        };
        (self.held, self.held_clearly) = (Some(extend(self.held)), is_clear.then(|| extend(self.held_clearly)));
        let (time, previous, reason) = (to_milliseconds(now.time), self.reported.clone(), scene.reason());
        self.candidate = Some(Event { time, frame: now.frame, scene, score, previous, reason, since });

        let lasts = |streak: Option<Streak>, times: u32| {
            streak.is_some_and(|Streak(held, start)| match self.hold {
                Some(Hold::Time(time)) => now.elapsed - start + 1e-6 >= (time * times).as_secs_f64(),
                _ => held >= frames * times as usize,
            })
        };
        let has_held = lasts(self.held_clearly, 1) || lasts(self.held, NARROW_HOLD);
        self.is_settled |= has_held;
        if has_held { self.report() } else { None }
    }

    /// How many scores are smoothed over, and without a time, how many a change must hold for.
    fn frames(&self) -> usize {
        if let Some(Hold::Frames(frames)) = self.hold {
            return frames.into();
        }
        let (gaps, moments) = (self.recent.len() - 1, [self.recent.front(), self.recent.back()]);
        let [newest, oldest] = moments.map(|end| end.map_or(0.0, |(_, moment)| moment.elapsed));
        let fps = if newest > oldest { gaps as f64 / (newest - oldest) } else { self.fps };
        (fps.round() as usize).clamp(1, USUAL_FRAMES)
    }

    /// At the end of a file too short for anything to hold, what it showed.
    pub fn finish(&mut self) -> Option<Event> {
        if self.reported.is_none() { self.report() } else { None }
    }

    fn report(&mut self) -> Option<Event> {
        let event = self.candidate.clone().filter(|event| Some(&event.scene) != self.reported.as_ref())?;
        self.reported = Some(event.scene.clone());
        Some(event)
    }
}

/// Unlike a mean, a median ignores a stray frame and crosses a cut with no doubtful frames between.
fn smooth(window: &[&(Reading, Moment)]) -> Reading {
    let median = |class: usize| {
        let mut scores: Vec<f32> = window.iter().map(|(reading, _)| reading.scores[class]).collect();
        *scores.select_nth_unstable_by((window.len() - 1) / 2, f32::total_cmp).1
    };
    let doubts: Vec<_> = window.iter().filter_map(|(reading, _)| reading.doubt).collect();
    let doubt = (2 * doubts.len() > window.len()).then(|| doubts[0]);
    Reading { scores: (0..window[0].0.scores.len()).map(median).collect(), doubt }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: [f32; 3] = [0.8, 0.1, 0.1];
    const B: [f32; 3] = [0.1, 0.8, 0.1];
    const C: [f32; 3] = [0.1, 0.1, 0.8];
    const DOUBT: [f32; 3] = [0.34, 0.33, 0.33];

    /// Stands for a blank frame.
    const BLANK: [f32; 3] = [1.0, 0.0, 0.0];

    fn track(hold: Option<Hold>, fps: f64, runs: &[([f32; 3], usize)]) -> Vec<Event> {
        let classes = ["a", "b", "c"].map(|name| Class { key: name.into(), label: name.into() });
        let mut tracker = Tracker::new(&classes, None, hold, fps);
        let frames = runs.iter().flat_map(|&(scores, frames)| std::iter::repeat_n(scores, frames));
        let update = |(scores, frame): ([f32; 3], u64)| {
            let (reading, time) = (
                Reading { scores: scores.into(), doubt: (scores == BLANK).then_some(Reason::Blank) },
                frame as f64 / fps,
            );
            tracker.update(reading, Moment { time, elapsed: time, frame })
        };
        let mut events: Vec<_> = frames.zip(0..).filter_map(update).collect();
        events.extend(tracker.finish());
        events
    }

    fn events(hold: u16, runs: &[([f32; 3], usize)]) -> Vec<String> {
        let line = |event: &Event| {
            format!("{}>{}@{}", event.previous.as_ref().map_or("", Scene::label), event.scene.label(), event.frame)
        };
        track(Some(Hold::Frames(hold)), 10.0, runs).iter().map(line).collect()
    }

    #[test]
    fn the_default_finds_five_second_shots_and_their_starts_at_any_rate() {
        for fps in [0.2, 1.0, 2.0, 10.0, 30.0] {
            let events = track(None, fps, &[A, B, BLANK, C, DOUBT].map(|shot| (shot, (5.0 * fps) as usize)));
            let found: Vec<_> = events.iter().map(|event| format!("{} {}", event.since, event.scene)).collect();
            assert_eq!(found, ["0 a", "5 b", "10 unknown (blank)", "15 c", "20 unknown (unsure)"], "{fps}");
        }
    }

    #[test]
    fn a_time_to_hold_is_the_same_at_any_rate() {
        for fps in [1, 30] {
            let runs = [(A, 5 * fps), (B, 2 * fps), (A, 2 * fps), (C, 5 * fps)];
            let events = track("3s".parse().ok(), fps as f64, &runs);
            let found: Vec<_> = events.iter().map(|event| format!("{:.0} {}", event.time, event.scene)).collect();
            assert_eq!(found, ["3 a", "12 c"], "{fps}");
        }
    }

    #[test]
    fn a_change_is_reported_once_it_holds() {
        assert_eq!(
            events(5, &[(A, 10), (B, 10), (DOUBT, 10), (C, 10)]),
            [">a@4", "a>b@16", "b>unknown@26", "unknown>c@36"]
        );
        assert_eq!(events(1, &[(A, 2), (B, 1), (A, 1)]), [">a@0", "a>b@2", "b>a@3"]);
        assert_eq!(events(5, &[(B, 1)]), [">b@0"]);
    }

    #[test]
    fn stray_frames_give_no_event_wherever_they_fall() {
        for at in 0..30 {
            let mut runs: Vec<_> = [A, B, C].into_iter().flat_map(|scene| [(scene, 1); 10]).collect();
            runs.insert(at, ([[0.0, 0.0, 1.0], DOUBT][at % 2], 1));
            let labels: Vec<_> =
                events(5, &runs).iter().map(|event| event.split('@').next().unwrap().to_owned()).collect();
            assert_eq!(labels, [">a", "a>b", "b>c"], "{at}");
        }
    }

    #[test]
    fn a_near_tie_must_hold_longer() {
        let (just_a, just_b) = ([0.52, 0.48, 0.0], [0.48, 0.52, 0.0]);
        assert_eq!(events(5, &[(just_a, 20), (just_b, 20), (just_a, 20), (just_b, 20)]), [">a@4"]);
        assert_eq!(events(5, &[(just_a, 20), (just_b, 40)]), [">a@4", "a>b@51"]);
    }
}
