use serde::Serialize;

use super::{Class, Evidence};

/// A label and its probability.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tag {
    /// The class's readable name.
    pub label: String,
    /// From 0 to 1.
    pub score: f32,
}

/// What a head says of one picture.
#[derive(Clone, Debug)]
pub struct Prediction<'a> {
    classes: &'a [Class],
    scores: Vec<f32>,
    evidence: Option<Evidence>,
}

impl<'a> Prediction<'a> {
    pub(super) fn new(classes: &'a [Class], scores: Vec<f32>) -> Self {
        Self { classes, scores, evidence: None }
    }

    pub(crate) fn with_evidence(self, evidence: Evidence) -> Self {
        Self { evidence: Some(evidence), ..self }
    }

    /// Every label, likeliest first.
    pub fn tags(&self) -> Vec<Tag> {
        let tag = |class: usize| Tag { label: self.classes[class].label.clone(), score: self.scores[class] };
        ranking(&self.scores).into_iter().map(tag).collect()
    }

    /// A probability for each of the head's classes, in their order.
    pub fn scores(&self) -> &[f32] {
        &self.scores
    }

    /// The position of the likeliest class.
    pub fn class(&self) -> usize {
        ranking(&self.scores)[0]
    }

    /// Where the evidence for that class lies, if [`Tagger::explain`](crate::Tagger::explain) found any.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_ref()
    }
}

/// The classes, likeliest first. Of two that tie, the earlier one leads.
pub(crate) fn ranking(scores: &[f32]) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..scores.len()).collect();
    classes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    classes
}
