//! One engine for a run with no end, whatever heads it comes to use.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use hdf_core::head::Method;
use hdf_core::job::Job;
use hdf_core::{Backbone, Picture, Tagger};

use super::Runtime;

pub struct Taggers<'a> {
    runtime: &'a Runtime,
    current: Mutex<(Vec<Backbone>, Arc<Tagger>)>,
}

impl<'a> Taggers<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        Self { runtime, current: Mutex::new((Vec::new(), Arc::new(Tagger::new([])))) }
    }

    /// Starts the engine anew only if it lacks one of their backbones.
    pub fn able_to_run<'m>(&self, methods: impl IntoIterator<Item = &'m Method>) -> Result<Arc<Tagger>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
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

    /// The views of one side go to the engine together.
    pub fn features(&self, wanted: &[(&Method, &Picture)]) -> Result<Vec<Vec<f32>>> {
        let tagger = self.able_to_run(wanted.iter().map(|&(method, _)| method))?;
        let (mut features, mut by_side) = (vec![Vec::new(); wanted.len()], BTreeMap::<_, Vec<_>>::new());
        for (at, &(method, picture)) in wanted.iter().enumerate() {
            match method.deep() {
                Some(deep) => by_side.entry(deep.recipe().side).or_default().push((at, deep)),
                None => features[at] = tagger.features(method, picture).wait()?,
            }
        }
        for batch in by_side.values() {
            let jobs = batch.iter().map(|&(at, deep)| Job::new(deep, wanted[at].1)).collect();
            for (&(at, deep), readings) in batch.iter().zip(tagger.run(jobs).wait()?) {
                features[at] = readings.features(deep.recipe())?;
            }
        }
        Ok(features)
    }
}
