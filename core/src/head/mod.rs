//! A trained classifier with everything needed to use it.

mod format_1;
mod method;

use serde::{Deserialize, Serialize};

pub use self::method::{Deep, Method};
use crate::container::{self, FormatError, Stored};
use crate::{Classifier, Learner};

/// A label and its probability.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tag {
    pub label: String,
    pub score: f32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    /// The class's folder name or list entry in the data.
    pub key: String,
    /// What a tag says: the key, unless the trainer gave a more readable name.
    pub label: String,
}

/// One value of C, or of k for nearest neighbours, and the mean recall of the classes that it gave on held-out pictures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub c: f32,
    pub accuracy: f32,
}

/// How a classifier was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    pub learner: Learner,
    /// How many pictures each class had.
    pub pictures: Vec<u32>,
    pub seed: u64,
    pub trials: Vec<Trial>,
    pub chosen: Trial,
    /// The factor that calibrated the scores. The classifier already includes it.
    pub sharpening: f32,
}

/// Method, labels, weights and how it was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub method: Method,
    pub classes: Vec<Class>,
    pub classifier: Classifier,
    pub training: Training,
    /// The trainer's own words, such as a credit for the data.
    pub note: String,
}

impl Head {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        container::open(bytes)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        container::seal(self)
    }

    /// The class with this key, or else with this label.
    pub fn class_named(&self, name: &str) -> Option<usize> {
        let by_key = self.classes.iter().position(|class| class.key == name);
        by_key.or_else(|| self.classes.iter().position(|class| class.label == name))
    }

    /// Every label, likeliest first.
    pub fn tags(&self, features: &[f32]) -> Vec<Tag> {
        let scores = self.classes.iter().zip(self.classifier.scores(features));
        let mut tags: Vec<_> = scores.map(|(class, score)| Tag { label: class.label.clone(), score }).collect();
        tags.sort_by(|a, b| b.score.total_cmp(&a.score));
        tags
    }
}

impl Stored for Head {
    const NOUN: &'static str = "head";
    const MAGIC: [u8; 8] = *b"HDFHEAD\0";
    const VERSION: u32 = 2;

    fn decode(version: u32, body: &[u8]) -> Result<Self, FormatError> {
        match (version, body) {
            (1, _) => container::decode::<format_1::OldHead>(Self::NOUN, body).map(Self::from),
            // A body starts with the position of its method's variant.
            (_, [1, ..]) if !cfg!(feature = "weight-free") => Err(FormatError::WeightFree),
            _ => container::decode(Self::NOUN, body),
        }
    }

    fn check(&self) -> Result<(), String> {
        self.method.check()?;
        if self.classes.len() < 2 || self.training.pictures.len() != self.classes.len() {
            return Err("it does not describe two or more classes".to_owned());
        }
        self.classifier.check(self.classes.len(), self.method.feature_len())
    }
}
