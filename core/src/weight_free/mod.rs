//! Scene features that need no network: what little they learn comes from the training pictures,
//! and lives in the head. Head files store these types, so add variants at the end only.

mod canvas;
mod fisher;
mod gist;
mod matrix;
mod pca;
mod pyramid;
mod sift;
mod superpixel;
#[cfg(test)]
mod tests;
mod vocabulary;
mod words;

use std::fmt;
use std::ops::RangeInclusive;

use fastrand::Rng;
use ndarray::{Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::canvas::Canvas;
use self::fisher::Fisher;
use self::superpixel::Fusion;
pub use self::superpixel::{Cue, FusionOptions};
pub use self::words::WordOptions;
use self::words::Words;
use crate::features::scale_to_unit_length;
use crate::training::SMALLEST_CLASS;
use crate::{Error, Result};

const TINY_SIDE: usize = 16;
/// At length 1 these features vary far less than HDF's, and the best C would lie past the range
/// searched.
const GAIN: f32 = 3.0;
/// The pictures that learning looks at, unless there are so many classes that two of each are more.
const SAMPLE_PICTURES: usize = 600;

/// A method and its options, before anything is learned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Design {
    /// A thumbnail.
    Tiny,
    /// Gabor energies on a grid.
    Gist,
    /// A bag or pyramid of visual words.
    Words(WordOptions),
    /// Fisher vectors.
    Fisher {
        /// In the mixture.
        gaussians: usize,
    },
    /// Sparse codes of superpixels' cues.
    Superpixel(FusionOptions),
}

impl Design {
    /// Of a vocabulary, a mixture or a dictionary.
    pub const SIZES: RangeInclusive<usize> = 2..=4096;
    /// Of a pyramid.
    pub const LEVELS: RangeInclusive<usize> = 1..=4;
    /// The words that may share a vote.
    pub const SOFT: RangeInclusive<usize> = 1..=20;
    /// The longest vector allowed.
    pub const MOST_FEATURES: usize = 100_000;

    /// The length of its vector.
    pub fn feature_len(&self) -> usize {
        match self {
            Self::Tiny => 3 * TINY_SIDE * TINY_SIDE,
            Self::Gist => gist::LENGTH,
            Self::Words(options) => options.feature_len(),
            Self::Fisher { gaussians } => fisher::feature_len(*gaussians),
            Self::Superpixel(options) => options.feature_len(),
        }
    }

    /// Refuses options outside those limits.
    pub fn check(&self) -> Result<()> {
        let is_sound = match self {
            Self::Tiny | Self::Gist => true,
            Self::Words(WordOptions {
                words,
                soft,
                levels,
                ..
            }) => {
                Self::SIZES.contains(words)
                    && Self::SOFT.contains(soft)
                    && Self::LEVELS.contains(levels)
            }
            Self::Fisher { gaussians } => Self::SIZES.contains(gaussians),
            Self::Superpixel(FusionOptions { atoms, cues, .. }) => {
                Self::SIZES.contains(atoms) && !cues.is_empty() && cues.is_sorted_by(|a, b| a < b)
            }
        };
        let fault = match is_sound.then(|| self.feature_len()) {
            None => "an option is out of range".to_owned(),
            Some(length) if length > Self::MOST_FEATURES => {
                format!(
                    "it would give {length} features, and the limit is {}",
                    Self::MOST_FEATURES
                )
            }
            Some(_) => return Ok(()),
        };
        Err(Error::Recipe(fault))
    }

    /// Which of the training pictures, whose classes these are, [`Encoder::learn`] should be given.
    pub fn sample(&self, classes: &[usize], seed: u64) -> Vec<usize> {
        if matches!(self, Self::Tiny | Self::Gist) {
            return Vec::new();
        }
        let mut room = vec![0; classes.iter().max().map_or(0, |last| last + 1)];
        let share = (SAMPLE_PICTURES / room.len().max(1)).max(SMALLEST_CLASS);
        let mut order: Vec<usize> = (0..classes.len()).collect();
        Rng::with_seed(seed).shuffle(&mut order);
        order.retain(|&at| {
            room[classes[at]] += 1;
            room[classes[at]] <= share
        });
        order
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extra = |present: bool, text| if present { text } else { "" };
        match self {
            Self::Tiny => write!(f, "A {TINY_SIDE}x{TINY_SIDE} thumbnail"),
            Self::Gist => write!(f, "GIST"),
            Self::Words(WordOptions {
                words,
                soft,
                tf_idf,
                levels,
                with_gist,
            }) => {
                let tf_idf = extra(*tf_idf, ", TF-IDF");
                let gist = extra(*with_gist, ", with GIST");
                write!(
                    f,
                    "Dense SIFT, {words} words, nearest {soft}, levels {levels}{tf_idf}{gist}"
                )
            }
            Self::Fisher { gaussians } => {
                write!(f, "Dense SIFT, Fisher vectors over {gaussians} Gaussians")
            }
            Self::Superpixel(FusionOptions { atoms, cues, pca }) => {
                let cues: Vec<_> = cues
                    .iter()
                    .map(|cue| format!("{cue:?}").to_lowercase())
                    .collect();
                write!(
                    f,
                    "Superpixels, cues {}{}, {atoms} atoms",
                    cues.join("+"),
                    extra(*pca, ", PCA")
                )
            }
        }
    }
}

/// A design with what it has learned: a picture in, features out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder(Box<Learned>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Learned {
    Tiny,
    Gist,
    Words(Words),
    Fisher(Fisher),
    Superpixel(Fusion),
}

impl Encoder {
    /// `examples` are the pictures that [`Design::sample`] chose, with their classes. The same
    /// examples and seed give the same bits.
    pub fn learn(design: &Design, examples: &[(Canvas, usize)], seed: u64) -> Result<Self> {
        design.check()?;
        let canvases = examples
            .iter()
            .map(|(canvas, _)| canvas)
            .collect::<Vec<_>>();
        let rng = &mut Rng::with_seed(seed);
        Ok(Self(Box::new(match design {
            Design::Tiny => Learned::Tiny,
            Design::Gist => Learned::Gist,
            _ if examples.is_empty() => {
                return Err(Error::Training(
                    "there are no pictures to learn from".to_owned(),
                ));
            }
            Design::Words(options) => Learned::Words(Words::learn(*options, &canvases, rng)),
            Design::Fisher { gaussians } => {
                Learned::Fisher(Fisher::learn(*gaussians, &canvases, rng))
            }
            Design::Superpixel(options) => {
                Learned::Superpixel(Fusion::learn(options, examples, rng)?)
            }
        })))
    }

    /// What it was learned from.
    pub fn design(&self) -> Design {
        match &*self.0 {
            Learned::Tiny => Design::Tiny,
            Learned::Gist => Design::Gist,
            Learned::Words(words) => Design::Words(words.options),
            Learned::Fisher(fisher) => Design::Fisher {
                gaussians: fisher.gaussians(),
            },
            Learned::Superpixel(fusion) => Design::Superpixel(fusion.options()),
        }
    }

    /// On the calling thread alone.
    pub fn encode(&self, canvas: &Canvas) -> Vec<f32> {
        let features = match &*self.0 {
            Learned::Tiny => return thumbnail(canvas),
            Learned::Gist => gist::describe(canvas),
            Learned::Words(words) => words.encode(canvas),
            Learned::Fisher(fisher) => fisher.encode(canvas),
            Learned::Superpixel(fusion) => fusion.encode(canvas),
        };
        features.into_iter().map(|value| GAIN * value).collect()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.design().check().is_ok()
            && match &*self.0 {
                Learned::Tiny | Learned::Gist => true,
                Learned::Words(words) => words.is_consistent(),
                Learned::Fisher(fisher) => fisher.is_consistent(),
                Learned::Superpixel(fusion) => fusion.is_consistent(),
            }
    }
}

/// With its brightness and contrast taken out.
fn thumbnail(canvas: &Canvas) -> Vec<f32> {
    let mut values: Vec<f32> = canvas
        .resized(TINY_SIDE)
        .iter()
        .copied()
        .map(f32::from)
        .collect();
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    for value in &mut values {
        *value -= mean;
    }
    scale_to_unit_length(&mut values);
    values
}

/// About `most` of the rows that `describe` gives, drawn evenly from the pictures.
fn sample_rows(
    canvases: &[&Canvas],
    most: usize,
    rng: &mut Rng,
    describe: impl Fn(&Canvas) -> Array2<f32> + Sync,
) -> Array2<f32> {
    let seeded: Vec<_> = canvases.iter().map(|canvas| (canvas, rng.fork())).collect();
    let draw = |(canvas, mut rng): (&&Canvas, Rng)| {
        let rows = describe(canvas);
        rows.select(
            Axis(0),
            &rng.choose_multiple(0..rows.nrows(), most.div_ceil(canvases.len())),
        )
    };
    let drawn: Vec<_> = seeded.into_par_iter().map(draw).collect();
    ndarray::concatenate(
        Axis(0),
        &drawn.iter().map(|rows| rows.view()).collect::<Vec<_>>(),
    )
    .expect("rows of one length")
}
