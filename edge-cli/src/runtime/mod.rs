//! From plain settings to taggers and pipelines.

mod device;
pub mod parallel;
mod pipeline;
#[cfg(feature = "gpu")]
mod tuning;

use std::time::Duration;

use anyhow::Result;
use hdf_core::head::{Deep, Method};
use hdf_core::job::Readings;
use hdf_core::{Network, Tagger};

pub use self::device::{Device, DeviceChoice};
use self::pipeline::Pipeline;
use crate::io::inputs::{ContentHash, Input};
use crate::store::Home;

pub struct Runtime {
    pub home: Home,
    pub device: DeviceChoice,
    pub uses_cache: bool,
}

/// One picture's result.
pub struct Extracted {
    pub readings: Readings,
    /// Known if the pictures are [`Pictures::Recurring`].
    pub hash: Option<ContentHash>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pictures {
    /// Seen once, and so not worth hashing or caching.
    Passing,
    Recurring,
}

impl Runtime {
    /// With the backbones that a method needs, for this many pictures or for a run with no end.
    pub fn tagger(&self, method: &Method, pictures: Option<usize>) -> Result<Tagger> {
        method.deep().map_or_else(|| Ok(Tagger::new([])), |deep| self.start(deep, pictures))
    }

    fn start(&self, deep: &Deep, pictures: Option<usize>) -> Result<Tagger> {
        let backbones = self.home.backbones().needed_by(deep)?;
        let choice = pictures.map_or(self.device, |pictures| self.device.for_job(deep.recipe(), pictures));
        Ok(Tagger::with_engine(Device::open(choice)?.engine_with_fallback(&Network::new(backbones), &self.home)?))
    }

    /// Hands each input's index and readings to `receive`, in order, and returns how many inputs failed.
    pub fn read(
        &self,
        deep: &Deep,
        inputs: &[Input],
        pictures: Pictures,
        receive: impl FnMut(usize, Result<Extracted>) -> Result<()>,
    ) -> Result<usize> {
        // A missing device is an error even if the cache has every picture.
        if self.device != DeviceChoice::Auto {
            Device::open(self.device)?;
        }
        let hashes = pictures == Pictures::Recurring;
        let cache = (hashes && self.uses_cache).then(|| self.home.feature_cache());
        Pipeline { deep, hashes, cache }.run(inputs, |left| self.start(deep, Some(left)), receive)
    }

    /// The same for the features of any method.
    pub fn features(
        &self,
        method: &Method,
        inputs: &[Input],
        pictures: Pictures,
        mut receive: impl FnMut(usize, Result<Vec<f32>>) -> Result<()>,
    ) -> Result<usize> {
        match method {
            Method::Deep(deep) => self.read(deep, inputs, pictures, |index, found| {
                receive(index, found.and_then(|found| Ok(found.readings.features(deep.recipe())?)))
            }),
            Method::WeightFree(encoder) => {
                parallel::run(inputs, |input| Ok(encoder.encode(&parallel::canvas(input)?)), receive)
            }
        }
    }
}

pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_micros() as f64 / 1000.0
}
