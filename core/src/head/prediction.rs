use serde::Serialize;

use super::{Class, Evidence};
use crate::training::ranking;

/// A label and its probability.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tag {
    /// The class's readable name.
    pub label: String,
    /// From 0 to 1.
    pub score: f32,
}

impl Tag {
    /// A tag for each class, likeliest first.
    pub(crate) fn ranked<'a>(label_of: impl Fn(usize) -> &'a String, scores: &[f32]) -> Vec<Self> {
        let tag = |class: usize| Self {
            label: label_of(class).clone(),
            score: scores[class],
        };
        ranking(scores).into_iter().map(tag).collect()
    }
}

/// Why a head's scores say little about a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Doubt {
    /// It is unlike the pictures that the head was taught.
    Unfamiliar,
    /// It [has no detail](crate::Picture::is_blank).
    Blank,
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Unfamiliar => {
                "This is unlike anything that the head was taught, so these are only guesses"
            }
            Self::Blank => "This picture is blank or too dark, so these are only guesses",
        })
    }
}

/// A blank picture that is this like the training pictures was taught, as "lights off" may be.
const TAUGHT_BLANK: f32 = 0.85;

/// How like a picture is to those that a head was taught.
#[derive(Clone, Copy, Debug)]
pub(super) struct Likeness {
    pub found: f32,
    pub least_familiar: f32,
}

/// What a head says of one picture.
#[derive(Clone, Debug)]
pub struct Prediction<'a> {
    classes: &'a [Class],
    scores: Vec<f32>,
    /// A head from before format 3 cannot say.
    likeness: Option<Likeness>,
    is_blank: bool,
    evidence: Option<Evidence>,
}

impl<'a> Prediction<'a> {
    pub(super) fn new(classes: &'a [Class], scores: Vec<f32>, likeness: Option<Likeness>) -> Self {
        Self {
            classes,
            scores,
            likeness,
            is_blank: false,
            evidence: None,
        }
    }

    pub(crate) fn with_blank(self, is_blank: bool) -> Self {
        Self { is_blank, ..self }
    }

    /// `None` for a familiar picture. Scores sum to 1 either way.
    pub fn doubt(&self) -> Option<Doubt> {
        match self.likeness {
            Some(likeness) if likeness.found >= TAUGHT_BLANK => None,
            _ if self.is_blank => Some(Doubt::Blank),
            Some(likeness) if likeness.found < likeness.least_familiar => Some(Doubt::Unfamiliar),
            _ => None,
        }
    }

    pub(crate) fn with_evidence(self, evidence: Evidence) -> Self {
        Self {
            evidence: Some(evidence),
            ..self
        }
    }

    /// Every label, likeliest first.
    pub fn tags(&self) -> Vec<Tag> {
        Tag::ranked(|class| &self.classes[class].label, &self.scores)
    }

    /// A probability for each of the head's classes, in their order.
    pub fn scores(&self) -> &[f32] {
        &self.scores
    }

    /// The position of the likeliest class.
    pub fn class(&self) -> usize {
        ranking(&self.scores)[0]
    }

    /// Where the evidence for that class lies, if [`Tagger::explain`](crate::Tagger::explain) found
    /// any.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_ref()
    }
}
