//! Running a backbone on a batch of views.

pub(crate) mod cpu;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;

use serde::{Deserialize, Serialize};

use crate::container::{self, FormatError, Stored};
use crate::{BackboneId, Error, Recipe, Result, Tap, View};

/// How much of the pooling layers' output an engine brings back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readout {
    /// One number a channel.
    Averages,
    /// The square maps, as `[row][column][channel]`.
    Maps,
}

/// What the pooling layers gave for one view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Taps([Vec<f32>; 3]);

impl Taps {
    /// Reads back averages kept by [`Taps::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> std::result::Result<Self, FormatError> {
        container::open(bytes)
    }

    /// Averages as a cache entry.
    pub fn to_bytes(&self) -> Vec<u8> {
        container::seal(self)
    }

    /// The average of each channel over all positions of all the views.
    pub(crate) fn mean(views: &[Self]) -> Self {
        Self(
            Tap::ALL.map(|tap| {
                average(views.iter().flat_map(|view| view[tap].chunks_exact(tap.channels())), tap.channels())
            }),
        )
    }
}

impl Stored for Taps {
    const NOUN: &'static str = "cache entry";
    const MAGIC: [u8; 8] = *b"HDFTAPS\0";
    const VERSION: u32 = 1;

    fn check(&self) -> std::result::Result<(), String> {
        let sound = |tap: Tap| self[tap].len() == tap.channels() && self[tap].iter().all(|value| value.is_finite());
        Tap::ALL.into_iter().all(sound).then_some(()).ok_or_else(|| "it does not hold one number a channel".to_owned())
    }
}

fn average<'a>(pixels: impl Iterator<Item = &'a [f32]>, channels: usize) -> Vec<f32> {
    let (mut sums, mut count) = (vec![0.0; channels], 0.0);
    for pixel in pixels {
        sums.iter_mut().zip(pixel).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    sums.into_iter().map(|sum| sum / count).collect()
}

impl std::ops::Index<Tap> for Taps {
    type Output = Vec<f32>;

    fn index(&self, tap: Tap) -> &Vec<f32> {
        &self.0[tap as usize]
    }
}

impl std::ops::IndexMut<Tap> for Taps {
    fn index_mut(&mut self, tap: Tap) -> &mut Vec<f32> {
        &mut self.0[tap as usize]
    }
}

/// A backbone, ready to run on some device.
pub trait Engine {
    fn backbone(&self) -> BackboneId;

    /// Says that these views' averages will be asked for, after those of any views queued before
    /// them. A GPU starts on them at once. Results are the same without it.
    fn queue(&mut self, _views: &[&View]) {}

    /// The taps of each view, in order. The views share one side. There may be any number of them:
    /// the engine splits the batch to fit its device.
    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>>;
}

/// As few batches as have at most `most` views each, and of even size.
fn even_batches<T>(views: &[T], most: usize) -> std::slice::Chunks<'_, T> {
    views.chunks(views.len().div_ceil(views.len().div_ceil(most.max(1)).max(1)).max(1))
}

/// The side that all views of a batch must share.
fn common_side(views: &[&View]) -> Result<usize> {
    let side = views.first().map_or(Recipe::DEFAULT_SIDE, |view| view.side());
    if Recipe::SIDES.contains(&side) && views.iter().all(|view| view.side() == side) {
        return Ok(side);
    }
    Err(Error::Recipe(format!("the views of a batch need one side in {:?}", Recipe::SIDES)))
}
