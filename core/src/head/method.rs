//! How a head's features are made.

use std::fmt;

use serde::{Deserialize, Serialize};

#[cfg(feature = "weight-free")]
use crate::weight_free::Encoder;
use crate::{BackboneId, BackboneKind, Error, Recipe, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    Deep(Deep),
    #[cfg(feature = "weight-free")]
    WeightFree(Encoder),
}

/// HDF's recipe, and the backbones that a head was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deep {
    pub recipe: Recipe,
    /// One for each of [`Recipe::backbones`].
    pub backbones: Vec<BackboneId>,
}

impl Deep {
    pub fn needs(&self) -> impl Iterator<Item = (BackboneKind, BackboneId)> + Clone {
        self.recipe.backbones().into_iter().zip(self.backbones.iter().copied())
    }

    /// Refuses any backbone that the head was not trained on.
    pub fn accept(&self, backbones: &[BackboneId]) -> Result<()> {
        for ((kind, expected), &found) in self.needs().zip(backbones) {
            if expected.sha256 != found.sha256 {
                return Err(Error::WrongBackbone { kind, expected: expected.to_string(), found: found.to_string() });
            }
            if expected.input != found.input {
                return Err(Error::WrongConvention(kind));
            }
        }
        Ok(())
    }
}

impl Method {
    pub fn deep(&self) -> Option<&Deep> {
        match self {
            Self::Deep(deep) => Some(deep),
            #[cfg(feature = "weight-free")]
            Self::WeightFree(_) => None,
        }
    }

    /// The backbones that it runs, object before scene.
    pub fn needs(&self) -> Vec<(BackboneKind, BackboneId)> {
        self.deep().into_iter().flat_map(Deep::needs).collect()
    }

    pub fn feature_len(&self) -> usize {
        match self {
            Self::Deep(deep) => deep.recipe.feature_len(),
            #[cfg(feature = "weight-free")]
            Self::WeightFree(encoder) => encoder.design().feature_len(),
        }
    }

    pub(super) fn check(&self) -> std::result::Result<(), String> {
        let is_consistent = match self {
            Self::Deep(Deep { recipe, backbones }) => {
                recipe.check().map_err(|error| error.to_string())?;
                backbones.len() == recipe.backbones().len()
            }
            #[cfg(feature = "weight-free")]
            Self::WeightFree(encoder) => encoder.is_consistent(),
        };
        is_consistent.then_some(()).ok_or_else(|| "the parts of its method disagree in size".to_owned())
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deep(deep) => deep.recipe.fmt(f),
            #[cfg(feature = "weight-free")]
            Self::WeightFree(encoder) => encoder.design().fmt(f),
        }
    }
}
