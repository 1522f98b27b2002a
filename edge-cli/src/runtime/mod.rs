//! From plain settings to taggers and pipelines.

mod device;
pub mod parallel;
mod pipeline;
mod question;
mod taggers;
#[cfg(feature = "gpu")]
mod tuning;

use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use hdf_core::head::{Deep, Method};
use hdf_core::{Backbone, Head, Network, Prediction, Tagger};

pub use self::device::{Device, DeviceChoice};
pub use self::pipeline::Extracted;
use self::pipeline::Pipeline;
pub use self::question::{Answer, Question};
pub use self::taggers::Taggers;
use crate::io::inputs::Input;
use crate::store::Home;

pub struct Runtime {
    pub home: Home,
    pub device: DeviceChoice,
    pub uses_cache: bool,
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
        let device = Device::open(device, &self.home)?;
        Ok(Tagger::with_engine(device.engine_with_fallback(&Network::new(backbones), &self.home)?))
    }

    fn pipeline(&self, method: &Method, total: Option<usize>) -> Result<Pipeline> {
        // A missing device is an error even if the cache has every picture.
        if self.device != DeviceChoice::Auto && method.deep().is_some() {
            Device::open(self.device, &self.home)?;
        }
        let cache = self.uses_cache.then(|| self.home.feature_cache()).transpose()?;
        Ok(Pipeline { cache, hashes: false, waiting: pipeline::batch_len(method), total })
    }

    /// Hands each input's index and readings to `receive`, in order, and returns how many inputs failed.
    pub fn read(
        &self,
        deep: &Deep,
        inputs: &[Input],
        mut receive: impl FnMut(usize, Result<Extracted>) -> Result<()>,
    ) -> Result<usize> {
        let method = Method::Deep(deep.clone());
        let pipeline = Pipeline { hashes: true, ..self.pipeline(&method, Some(inputs.len()))? };
        let tasks = parallel::queue_of(inputs.iter().enumerate().map(|(index, input)| (index, input, &method)));
        pipeline.run(tasks, |left| self.start(deep, left), |(index, ..), found| receive(index, found))
    }

    /// The same for what a head says of its region of each.
    pub fn predict<'a>(
        &self,
        head: &'a Head,
        inputs: &[Input],
        mut receive: impl FnMut(usize, Result<Prediction<'a>>) -> Result<()>,
    ) -> Result<usize> {
        let questions = inputs.iter().enumerate().map(|(index, input)| Question::new(input.clone(), head, index));
        self.answer(head, parallel::queue_of(questions), Some(inputs.len()), |question, prediction| {
            receive(question.asker, prediction)
        })
    }

    /// The same for questions to that head as they arrive, `total` of them if that is known.
    pub fn answer<'a, Asker: Send>(
        &self,
        head: &Head,
        questions: Receiver<Question<'a, Asker>>,
        total: Option<usize>,
        receive: impl FnMut(Question<'a, Asker>, Result<Prediction<'a>>) -> Result<()>,
    ) -> Result<usize> {
        // A missing backbone is an error even if the cache has every picture.
        let deep = head.method().deep().map(|deep| self.home.backbones().needed_by(deep).map(|found| (deep, found)));
        let deep = deep.transpose()?;
        let start = |left| {
            let (deep, backbones) = deep.expect("only HDF needs an engine");
            self.start_on(self.device.for_job(deep.recipe(), left), backbones)
        };
        let mut pipeline = self.pipeline(head.method(), total)?;
        // One picture is not worth leaving a trace of.
        pipeline.cache.take_if(|_| total == Some(1));
        pipeline.run(questions, start, predicting(receive))
    }

    /// One engine for all these heads, started now.
    pub fn tagger_for<'a>(&self, heads: impl Iterator<Item = &'a Head>) -> Result<Tagger> {
        let needs = heads.filter_map(|head| head.method().deep()).map(|deep| self.home.backbones().needed_by(deep));
        self.start_on(self.device, needs.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Answers questions to any of a tagger's heads, with up to `waiting` decoded ahead, and keeps nothing of them.
pub fn answer_all<'a, Asker: Send>(
    tagger: Tagger,
    questions: Receiver<Question<'a, Asker>>,
    waiting: usize,
    receive: impl FnMut(Question<'a, Asker>, Result<Prediction<'a>>) -> Result<()>,
) -> Result<usize> {
    Pipeline { cache: None, hashes: false, waiting, total: None }.run(questions, |_| Ok(tagger), predicting(receive))
}

fn predicting<'a, Asker>(
    mut receive: impl FnMut(Question<'a, Asker>, Result<Prediction<'a>>) -> Result<()>,
) -> impl FnMut(Question<'a, Asker>, Result<Extracted>) -> Result<()> {
    move |question, found| {
        let head = question.head;
        let predict = |found: Extracted| {
            let is_blank = found.is_blank;
            Ok(head.predict(&found.features(head.method())?)?.with_blank(is_blank))
        };
        receive(question, found.and_then(predict))
    }
}

pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_micros() as f64 / 1000.0
}
