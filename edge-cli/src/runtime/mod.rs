//! From plain settings to taggers and pipelines.

mod device;
pub mod parallel;
mod pipeline;
mod taggers;
#[cfg(feature = "gpu")]
mod tuning;

use std::time::Duration;

use anyhow::Result;
use hdf_core::head::{Deep, Method};
use hdf_core::job::Readings;
use hdf_core::weight_free::Canvas;
use hdf_core::{Backbone, Head, Network, Prediction, Tagger};

pub use self::device::{Device, DeviceChoice};
use self::pipeline::Pipeline;
pub use self::taggers::Taggers;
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
    /// Known if they are [`Pictures::Passing`].
    pub is_blank: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pictures {
    /// Seen once, and so not worth hashing or caching.
    Passing,
    Recurring,
}

impl Runtime {
    /// With the backbones that a method needs, for one picture.
    pub fn tagger(&self, method: &Method) -> Result<Tagger> {
        method.deep().map_or_else(|| Ok(Tagger::new([])), |deep| self.start(deep, 1))
    }

    fn start(&self, deep: &Deep, pictures: usize) -> Result<Tagger> {
        self.start_on(self.device.for_job(deep.recipe(), pictures), self.home.backbones().needed_by(deep)?)
    }

    fn start_on(&self, device: DeviceChoice, backbones: Vec<Backbone>) -> Result<Tagger> {
        Ok(Tagger::with_engine(Device::open(device)?.engine_with_fallback(&Network::new(backbones), &self.home)?))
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
        Pipeline { deep, hashes, cache }.run(inputs, |left| self.start(deep, left), receive)
    }

    /// The same for what a head says of its region of each.
    pub fn predict<'a>(
        &self,
        head: &'a Head,
        inputs: &[Input],
        pictures: Pictures,
        mut receive: impl FnMut(usize, Result<Prediction<'a>>) -> Result<()>,
    ) -> Result<usize> {
        let mut inputs = inputs.to_vec();
        inputs.iter_mut().for_each(|input| input.region = head.region());
        let predict = |features: Vec<f32>, is_blank| Ok(head.predict(&features)?.with_blank(is_blank));
        match head.method() {
            Method::Deep(deep) => self.read(deep, &inputs, pictures, |index, found| {
                receive(index, found.and_then(|found| predict(found.readings.features(deep.recipe())?, found.is_blank)))
            }),
            Method::WeightFree(encoder) => {
                let work = |input: &Input| {
                    let (canvas, is_blank) =
                        input.picture().map(|picture| (Canvas::of(&picture), picture.is_blank()))?;
                    predict(encoder.encode(&canvas), is_blank)
                };
                parallel::run(&inputs, work, receive)
            }
        }
    }
}

pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_micros() as f64 / 1000.0
}
