//! Heads as format 1 wrote them: always HDF on colour views, and always a logistic regression.

use serde::Deserialize;

use super::{Class, Deep, Head, Method, Training, Trial};
use crate::{Aggregation, BackboneId, Classifier, Encoding, Learner, Linear, Parts, Recipe, Stream, Tap};

/// Postcard writes a nested struct's fields in line, so the recipe's and the training's are flat here.
#[derive(Deserialize)]
pub struct OldHead {
    streams: Vec<Stream>,
    parts: Parts,
    side: usize,
    taps: Vec<Tap>,
    encoding: Encoding,
    aggregation: Aggregation,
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

impl From<OldHead> for Head {
    fn from(old: OldHead) -> Self {
        let OldHead {
            streams,
            parts,
            side,
            taps,
            encoding,
            aggregation,
            pictures,
            seed,
            trials,
            chosen,
            sharpening,
            ..
        } = old;
        let recipe = Recipe { streams, parts, side, taps, encoding, aggregation, grey: false };
        Self {
            method: Method::Deep(Deep { recipe, backbones: old.backbones }),
            classes: old.classes,
            classifier: Classifier::Linear(old.classifier),
            training: Training { learner: Learner::Logistic, pictures, seed, trials, chosen, sharpening },
            note: old.note,
        }
    }
}
