//! From each frame's scores to the changes of scene that are worth an event.

use std::collections::VecDeque;

use hdf_core::head::Class;
use serde::Serialize;

const UNKNOWN: &str = "unknown";
/// A change is narrow while the losing side has this share of the winner's score...
const NARROW: f32 = 0.75;
/// ...and must then hold this many times longer, so that a near tie does not flicker.
const NARROW_HOLD: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    pub time: f64,
    pub frame: u64,
    pub label: String,
    pub score: f32,
    pub previous: Option<String>,
}

pub struct Tracker {
    labels: Vec<String>,
    chosen_threshold: Option<f32>,
    hold: usize,
    recent: VecDeque<Vec<f32>>,
    /// What the latest frames say, as an event that may yet be reported.
    candidate: Option<Event>,
    /// Frames for which the candidate has held, and the latest of those in which it won clearly.
    held: usize,
    held_clearly: usize,
    reported: Option<String>,
    /// Whether any scene has held since the last gap.
    is_settled: bool,
}

/// The position and value of the highest score.
pub fn best(scores: &[f32]) -> (usize, f32) {
    scores.iter().copied().enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).expect("a head has classes")
}

impl Tracker {
    pub fn new(classes: &[Class], chosen_threshold: Option<f32>, hold: usize) -> Self {
        let (labels, recent) = (classes.iter().map(|class| class.label.clone()).collect(), VecDeque::new());
        Self {
            labels,
            chosen_threshold,
            hold,
            recent,
            candidate: None,
            held: 0,
            held_clearly: 0,
            reported: None,
            is_settled: false,
        }
    }

    /// Forgets the recent frames, after a gap or a new head, but not what it has reported.
    pub fn restart(&mut self, classes: &[Class]) {
        *self = Self { reported: self.reported.take(), ..Self::new(classes, self.chosen_threshold, self.hold) };
    }

    /// By default a fifth of the way from chance to certainty: no one number suits 2 classes and 100.
    pub fn threshold(&self) -> f32 {
        self.chosen_threshold.unwrap_or(0.2 + 0.8 / self.labels.len() as f32)
    }

    pub fn candidate(&self) -> Option<&Event> {
        self.candidate.as_ref()
    }

    /// The scene that was last reported, as the latest frame shows it, once that has held again after a gap.
    pub fn confirmation(&self) -> Option<&Event> {
        self.candidate().filter(|event| self.is_settled && Some(&event.label) == self.reported.as_ref())
    }

    pub fn update(&mut self, scores: Vec<f32>, time: f64, frame: u64) -> Option<Event> {
        self.recent.truncate((self.hold | 1) - 1);
        self.recent.push_front(scores);
        let (smoothed, threshold) = (self.medians(), self.threshold());
        let (class, score) = best(&smoothed);
        let label = if score < threshold { UNKNOWN } else { &self.labels[class] };

        // "Unknown" competes like a class whose score is the threshold.
        let reported_class = self.labels.iter().position(|label| Some(label) == self.reported.as_ref());
        let defended = reported_class.map_or(threshold, |class| smoothed[class]);
        let is_unopposed = self.reported.as_ref().is_none_or(|reported| reported == label);
        let is_clear = is_unopposed || self.hold == 1 || defended < NARROW * score.max(threshold);
        if self.candidate.as_ref().is_none_or(|candidate| candidate.label != label) {
            (self.held, self.held_clearly) = (0, 0);
        }
        self.held = self.held.saturating_add(1);
        self.held_clearly = if is_clear { self.held_clearly.saturating_add(1) } else { 0 };
        let (label, previous) = (label.to_owned(), self.reported.clone());
        self.candidate = Some(Event { time: (time * 1000.0).round() / 1000.0, frame, label, score, previous });

        let has_held = self.held_clearly >= self.hold || self.held >= NARROW_HOLD * self.hold;
        self.is_settled |= has_held;
        if has_held { self.report() } else { None }
    }

    /// At the end of a file too short for anything to hold, what it showed.
    pub fn finish(&mut self) -> Option<Event> {
        if self.reported.is_none() { self.report() } else { None }
    }

    fn report(&mut self) -> Option<Event> {
        let event = self.candidate.clone().filter(|event| Some(&event.label) != self.reported.as_ref())?;
        self.reported = Some(event.label.clone());
        Some(event)
    }

    /// Unlike a mean, a median ignores a stray frame and crosses a cut with no doubtful frames between.
    fn medians(&self) -> Vec<f32> {
        let median = |class: usize| {
            let mut scores: Vec<f32> = self.recent.iter().map(|scores| scores[class]).collect();
            *scores.select_nth_unstable_by((self.recent.len() - 1) / 2, f32::total_cmp).1
        };
        (0..self.labels.len()).map(median).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: [f32; 3] = [0.8, 0.1, 0.1];
    const B: [f32; 3] = [0.1, 0.8, 0.1];
    const C: [f32; 3] = [0.1, 0.1, 0.8];
    const DOUBT: [f32; 3] = [0.34, 0.33, 0.33];

    fn events(hold: usize, runs: &[([f32; 3], usize)]) -> Vec<String> {
        let classes = ["a", "b", "c"].map(|name| Class { key: name.into(), label: name.into() });
        let mut tracker = Tracker::new(&classes, None, hold);
        let frames = runs.iter().flat_map(|&(scores, frames)| std::iter::repeat_n(scores, frames));
        let mut events: Vec<_> =
            frames.zip(0..).filter_map(|(scores, frame)| tracker.update(scores.into(), 0.0, frame)).collect();
        events.extend(tracker.finish());
        events
            .iter()
            .map(|event| format!("{}>{}@{}", event.previous.as_deref().unwrap_or(""), event.label, event.frame))
            .collect()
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
