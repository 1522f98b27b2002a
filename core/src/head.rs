//! A trained classifier with everything needed to use it.

use serde::{Deserialize, Serialize};

use crate::container::{self, FormatError, Stored};
use crate::{BackboneId, Classifier, Error, Recipe, Result};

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

/// One value of C, and the mean recall of the classes that it gave on held-out pictures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub c: f32,
    pub accuracy: f32,
}

/// How a classifier was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// How many pictures each class had.
    pub pictures: Vec<u32>,
    pub seed: u64,
    pub trials: Vec<Trial>,
    pub chosen: Trial,
    /// The factor that calibrated the scores. The weights already include it.
    pub sharpening: f32,
}

/// Recipe, backbone identities, labels, weights and how it was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub recipe: Recipe,
    /// One for each of [`Recipe::backbones`].
    pub backbones: Vec<BackboneId>,
    pub classes: Vec<Class>,
    pub classifier: Classifier,
    pub training: Training,
    /// The trainer's own words, such as a credit for the data.
    pub note: String,
}

impl Head {
    pub fn from_bytes(bytes: &[u8]) -> std::result::Result<Self, FormatError> {
        container::open(bytes)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        container::seal(self)
    }

    /// Refuses any backbone that the head was not trained on.
    pub fn accept(&self, backbones: &[BackboneId]) -> Result<()> {
        for ((kind, &expected), &found) in self.recipe.backbones().into_iter().zip(&self.backbones).zip(backbones) {
            if expected.sha256 != found.sha256 {
                return Err(Error::WrongBackbone { kind, expected: expected.to_string(), found: found.to_string() });
            }
            if expected.input != found.input {
                return Err(Error::WrongConvention(kind));
            }
        }
        Ok(())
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
    const VERSION: u32 = 1;

    fn check(&self) -> std::result::Result<(), String> {
        self.recipe.check().map_err(|error| error.to_string())?;
        let (classes, Classifier { weights, bias }) = (self.classes.len(), &self.classifier);
        let consistent = classes >= 2
            && self.backbones.len() == self.recipe.backbones().len()
            && bias.len() == classes
            && self.training.pictures.len() == classes
            && Some(weights.len()) == classes.checked_mul(self.recipe.feature_len());
        if !consistent {
            return Err("its labels, weights and recipe disagree in size".to_owned());
        }
        if !weights.iter().chain(bias).all(|value| value.abs() < 1e30) {
            return Err("a weight is not a usable number".to_owned());
        }
        Ok(())
    }
}
