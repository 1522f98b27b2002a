//! One engine for a run with no end, whatever heads it comes to use.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use hdf_core::head::Method;
use hdf_core::job::{Job, Readings};
use hdf_core::{Backbone, Picture, Tagger};

use super::Runtime;
use super::pipeline::Pipeline;
use crate::io::inputs::Input;
use crate::io::lock;

pub struct Taggers<'a> {
    runtime: &'a Runtime,
    current: Mutex<(Vec<Backbone>, Arc<Tagger>)>,
    /// Held by the thread that runs what is waiting.
    turn: Mutex<()>,
    waiting: Mutex<Vec<(Job, Sender<Readings>)>>,
    /// For files, which go through the feature cache.
    pipeline: OnceLock<Pipeline>,
}

impl<'a> Taggers<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            current: Mutex::new((Vec::new(), Arc::new(Tagger::new([])))),
            turn: Mutex::default(),
            waiting: Mutex::default(),
            pipeline: OnceLock::new(),
        }
    }

    /// Starts the engine anew only if it lacks one of their backbones.
    pub fn able_to_run<'m>(&self, methods: impl IntoIterator<Item = &'m Method>) -> Result<Arc<Tagger>> {
        let mut current = lock(&self.current);
        let mut backbones = current.0.clone();
        for deep in methods.into_iter().filter_map(Method::deep) {
            if !deep.backbones().iter().all(|&id| backbones.iter().any(|held| held.id() == id)) {
                backbones.extend(self.runtime.home.backbones().needed_by(deep)?);
            }
        }
        if backbones.len() > current.0.len() {
            *current = (backbones.clone(), Arc::new(self.runtime.start_on(self.runtime.device, backbones)?));
        }
        Ok(Arc::clone(&current.1))
    }

    /// What other threads ask while the engine is busy goes to it together.
    pub fn features(&self, wanted: &[(&Method, &Picture)]) -> Result<Vec<Vec<f32>>> {
        let tagger = self.able_to_run(wanted.iter().map(|&(method, _)| method))?;
        let enqueue = |&(method, picture): &(&Method, &Picture)| {
            let (job, (sender, readings)) = (Job::new(method.deep()?, picture), channel());
            lock(&self.waiting).push((job, sender));
            Some(readings)
        };
        let asked: Vec<_> = wanted.iter().map(enqueue).collect();
        if asked.iter().any(Option::is_some) {
            self.run_waiting()?;
        }
        let features = wanted.iter().zip(asked).map(|(&(method, picture), asked)| match method.deep().zip(asked) {
            Some((deep, readings)) => Ok(readings.recv().context("the engine failed")?.features(deep.recipe())?),
            None => Ok(tagger.features(method, picture).wait()?),
        });
        features.collect()
    }

    /// The same for a file and an HDF method, from the feature cache if that has them.
    pub fn features_of_file(&self, method: &Method, input: &Input) -> Result<Vec<f32>> {
        let deep = method.deep().context("only HDF's features are cached")?;
        let pipeline = match self.pipeline.get() {
            Some(pipeline) => pipeline,
            None => {
                let pipeline = self.runtime.pipeline(method, None)?;
                self.pipeline.get_or_init(|| pipeline)
            }
        };
        let run = |job| Ok(self.able_to_run([method])?.run(vec![job]).wait()?.remove(0));
        pipeline.run_one(input, deep, run)?.features(method)
    }

    fn run_waiting(&self) -> Result<()> {
        let _turn = lock(&self.turn);
        let (jobs, senders): (_, Vec<_>) = std::mem::take(&mut *lock(&self.waiting)).into_iter().unzip();
        let tagger = Arc::clone(&lock(&self.current).1);
        // An asker that has failed no longer listens.
        tagger.run(jobs).wait()?.into_iter().zip(senders).for_each(|(readings, sender)| drop(sender.send(readings)));
        Ok(())
    }
}
