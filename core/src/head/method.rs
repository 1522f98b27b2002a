//! How a head's features are made.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::backbone::{BackboneId, BackboneKind};
use crate::picture::Region;
use crate::recipe::{BackboneViews, Recipe};
#[cfg(feature = "weight-free")]
use crate::weight_free::Encoder;
use crate::{Error, Result};

/// No method gives a feature near this, and past it a classifier's sums could overflow.
const LARGEST_FEATURE: f32 = 1e6;

/// How a picture becomes the vector that a head reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    /// HDF.
    Deep(Deep),
    /// Hand-made descriptors, with no backbone.
    #[cfg(feature = "weight-free")]
    WeightFree(Encoder),
}

/// HDF's recipe, and the backbones that a head was trained on. The two always agree, however it was
/// made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedDeep")]
pub struct Deep {
    recipe: Recipe,
    backbones: Vec<BackboneId>,
}

#[derive(Deserialize)]
struct UncheckedDeep {
    recipe: Recipe,
    backbones: Vec<BackboneId>,
}

impl TryFrom<UncheckedDeep> for Deep {
    type Error = Error;

    fn try_from(stored: UncheckedDeep) -> Result<Self> {
        Self::new(stored.recipe, stored.backbones)
    }
}

impl Deep {
    /// Takes one identity for each of [`Recipe::backbones`], in that order.
    pub fn new(recipe: Recipe, backbones: Vec<BackboneId>) -> Result<Self> {
        recipe.check()?;
        let needed = recipe.backbones().len();
        if backbones.len() != needed {
            return Err(Error::Recipe(format!(
                "it needs {needed} backbones, not {}",
                backbones.len()
            )));
        }
        Ok(Self { recipe, backbones })
    }

    /// The views, taps and encoding.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Object before scene.
    pub fn backbones(&self) -> &[BackboneId] {
        &self.backbones
    }

    /// The same, each with its part in the recipe.
    pub fn needs(&self) -> impl Iterator<Item = (BackboneKind, BackboneId)> + Clone {
        self.recipe
            .backbones()
            .into_iter()
            .zip(self.backbones.iter().copied())
    }

    /// Each group of views that a picture needs, with the backbone that must read it.
    pub fn passes(&self) -> Vec<(BackboneViews, BackboneId)> {
        let all = self.recipe.backbone_views();
        let mut passes = Vec::new();
        for (kind, backbone) in self.needs() {
            let its_own = all.iter().filter(|views| views.kind == kind);
            passes.extend(its_own.map(|&views| (views, backbone)));
        }
        passes
    }
}

impl Method {
    /// Unless it is weight-free.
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

    /// The pixels that each side of a picture needs, for this region of it to read as it would at
    /// full size.
    pub fn detail(&self, region: Option<Region>) -> u32 {
        self.deep()
            .map_or(u32::MAX, |deep| deep.recipe.detail(region))
    }

    /// The length of the vector.
    pub fn feature_len(&self) -> usize {
        match self {
            Self::Deep(deep) => deep.recipe.feature_len(),
            #[cfg(feature = "weight-free")]
            Self::WeightFree(encoder) => encoder.design().feature_len(),
        }
    }

    pub(super) fn accept(&self, features: &[f32]) -> Result<()> {
        let expected = self.feature_len();
        let found = features.len();
        let fits = expected == found && features.iter().all(|value| value.abs() < LARGEST_FEATURE);
        fits.then_some(())
            .ok_or(Error::Features { expected, found })
    }

    pub(super) fn check(&self) -> std::result::Result<(), String> {
        match self {
            Self::Deep(_) => Ok(()),
            #[cfg(feature = "weight-free")]
            Self::WeightFree(encoder) => encoder
                .is_consistent()
                .then_some(())
                .ok_or_else(|| "the parts of its method disagree in size".to_owned()),
        }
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
