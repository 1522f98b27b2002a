//! Heads as earlier formats wrote them. Postcard writes a nested struct's fields in line.

use serde::Deserialize;

use super::{Class, Contents, Deep, Method, Scope};
use crate::Result;
use crate::backbone::BackboneId;
use crate::picture::Region;
use crate::recipe::{Aggregation, Encoding, Parts, Recipe, Stream, Tap};
use crate::training::{Classifier, Learner, Linear, Summary, Training, Trial};

/// The fields that every format's recipe starts with.
#[derive(Deserialize)]
pub struct Recipe1 {
    streams: Vec<Stream>,
    parts: Parts,
    side: usize,
    taps: Vec<Tap>,
    encoding: Encoding,
    aggregation: Aggregation,
}

impl Recipe1 {
    fn into_method(self, grey: bool, backbones: Vec<BackboneId>) -> Result<Method> {
        let Self {
            streams,
            parts,
            side,
            taps,
            encoding,
            aggregation,
        } = self;
        let recipe = Recipe {
            streams,
            parts,
            side,
            taps,
            encoding,
            aggregation,
            grey,
            shared_taps: Vec::new(),
        };
        Deep::new(recipe, backbones).map(Method::Deep)
    }
}

/// Always HDF on colour views, and always a logistic regression.
#[derive(Deserialize)]
pub struct Head1 {
    recipe: Recipe1,
    backbones: Vec<BackboneId>,
    classes: Vec<Class>,
    classifier: Linear,
    pictures: Vec<u32>,
    seed: u64,
    trials: Vec<Trial>,
    chosen: Trial,
    sharpening: f32,
    note: String,
}

pub(super) fn from_1(old: Head1) -> Result<Contents> {
    let Head1 {
        recipe,
        backbones,
        classes,
        classifier,
        pictures,
        seed,
        trials,
        chosen,
        sharpening,
        note,
    } = old;
    Ok(Contents {
        method: recipe.into_method(false, backbones)?,
        classes,
        classifier: Classifier::Linear(classifier),
        training: Training {
            learner: Learner::Logistic,
            pictures,
            seed,
            trials,
            chosen,
            sharpening,
        },
        note,
        scope: Scope::default(),
    })
}

/// Its recipe has no shared taps. A weight-free method is the same in formats 2 and 3.
#[derive(Deserialize)]
pub enum Method2 {
    Deep {
        recipe: Recipe1,
        grey: bool,
        backbones: Vec<BackboneId>,
    },
}

pub(super) fn from_2<M>(
    old: Contents<M, ()>,
    upgrade: fn(M) -> Result<Method>,
) -> Result<Contents> {
    let Contents {
        method,
        classes,
        classifier,
        training,
        note,
        scope: (),
    } = old;
    Ok(Contents {
        method: upgrade(method)?,
        classes,
        classifier,
        training,
        note,
        scope: Scope::default(),
    })
}

impl Method2 {
    pub fn upgrade(self) -> Result<Method> {
        let Self::Deep {
            recipe,
            grey,
            backbones,
        } = self;
        recipe.into_method(grey, backbones)
    }
}

/// It knows nothing of a camera.
#[derive(Deserialize)]
pub struct Scope3 {
    region: Option<Region>,
    distinct: Vec<u32>,
    summary: Option<Summary>,
}

pub(super) fn from_3(old: Contents<Method, Scope3>) -> Contents {
    let Contents {
        method,
        classes,
        classifier,
        training,
        note,
        scope,
    } = old;
    let Scope3 {
        region,
        distinct,
        summary,
    } = scope;
    let scope = Scope {
        region,
        distinct,
        summary,
        ..Scope::default()
    };
    Contents {
        method,
        classes,
        classifier,
        training,
        note,
        scope,
    }
}
