//! Taps: the outputs of a backbone's pooling layers, which are what an engine brings back.

use serde::{Deserialize, Serialize};

use crate::container::{self, FormatError, Stored};

/// A pooling layer whose global average is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tap {
    /// After conv3.
    Pool3,
    /// After conv4.
    Pool4,
    /// After conv5.
    Pool5,
}

impl Tap {
    /// Shallowest first.
    pub const ALL: [Self; 3] = [Self::Pool3, Self::Pool4, Self::Pool5];

    /// The numbers that it gives.
    pub fn channels(self) -> usize {
        match self {
            Self::Pool3 => 256,
            Self::Pool4 | Self::Pool5 => 512,
        }
    }
}

/// How much of the pooling layers' output an engine brings back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        container::open(bytes)
    }

    /// Averages as a cache entry.
    pub fn to_bytes(&self) -> Vec<u8> {
        container::seal(self)
    }

    /// Whether it has finite values, in the shape that the readout gives.
    pub(crate) fn is_sound(&self, readout: Readout) -> bool {
        Tap::ALL.into_iter().all(|tap| {
            let side = if readout == Readout::Maps {
                (self[tap].len() / tap.channels()).isqrt().max(1)
            } else {
                1
            };
            self[tap].len() == side * side * tap.channels()
                && self[tap].iter().all(|value| value.is_finite())
        })
    }

    /// The average of each channel over all positions of all the views.
    pub(crate) fn mean(views: &[Self]) -> Self {
        Self(Tap::ALL.map(|tap| {
            average(
                views
                    .iter()
                    .flat_map(|view| view[tap].chunks_exact(tap.channels())),
                tap.channels(),
            )
        }))
    }
}

impl Stored for Taps {
    const NOUN: &'static str = "cache entry";
    const MAGIC: [u8; 8] = *b"HDFTAPS\0";
    const VERSION: u32 = 1;

    fn check(&self) -> Result<(), String> {
        self.is_sound(Readout::Averages)
            .then_some(())
            .ok_or_else(|| "it does not hold one number a channel".to_owned())
    }
}

pub(crate) fn average<'a>(pixels: impl Iterator<Item = &'a [f32]>, channels: usize) -> Vec<f32> {
    let mut sums = vec![0.0; channels];
    let mut count = 0.0;
    for pixel in pixels {
        for (sum, value) in sums.iter_mut().zip(pixel) {
            *sum += value;
        }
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
