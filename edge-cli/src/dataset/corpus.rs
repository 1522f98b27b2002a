//! A data set that has been read once, and from which heads can be learned and scored.

use anyhow::{Context, Result, ensure};
use hdf_core::Head;
use hdf_core::head::{Class, Deep, Method};
use hdf_core::job::Readings;
use hdf_core::training::{Examples, FIT_STEPS, Learner};
use hdf_core::weight_free::{Design, Encoder};
use sha2::{Digest, Sha256};

use super::Sample;
use super::twins::{self, Marks};
use crate::io::files::LARGEST_FILE;
use crate::io::inputs::Input;
use crate::io::terminal::{self, count, note};
use crate::runtime::{Runtime, parallel};

/// The side of the thumbnail by which twins are known when there are no readings.
const LIKENESS: usize = 64;

/// What makes features, before any learning.
#[derive(Clone)]
pub enum Basis {
    Deep(Deep),
    WeightFree(Design),
}

impl Basis {
    /// What a head was made with.
    pub fn of(method: &Method) -> Self {
        match method {
            Method::Deep(deep) => Self::Deep(deep.clone()),
            Method::WeightFree(encoder) => Self::WeightFree(encoder.design().clone()),
        }
    }
}

/// A position in the corpus, and its class number.
pub type Member = (usize, usize);

pub struct Corpus<'a> {
    /// Those that could be read, less the twins among the training pictures.
    pub samples: Vec<&'a Sample>,
    /// Empty ones for a weight-free method, whose features depend on what it has learned.
    readings: Vec<Readings>,
    pub basis: Basis,
    pub skipped: usize,
}

impl<'a> Corpus<'a> {
    pub fn read(samples: &'a [Sample], basis: Basis, runtime: &Runtime) -> Result<Self> {
        let inputs: Vec<_> = samples.iter().map(|sample| sample.input.clone()).collect();
        let mut found = Vec::new();
        let mut receive = |index: usize, result: Result<(Marks, Readings)>| {
            found.extend(readable(&inputs[index], result).map(|(marks, readings)| (&samples[index], marks, readings)));
            Ok(())
        };
        let skipped = match &basis {
            Basis::Deep(deep) => runtime.read(deep, &inputs, |index, result| {
                let seen = |readings: &Readings| {
                    readings.means().values().next().map(|taps| Sha256::digest(taps.to_bytes()).into())
                };
                receive(index, result.map(|found| ([found.hash, seen(&found.readings)], found.readings)))
            })?,
            Basis::WeightFree(_) => {
                let mark = |input: &Input| {
                    let seen = Sha256::digest(input.picture()?.resized(LIKENESS, LIKENESS).as_raw());
                    Ok(([None, Some(seen.into())], Readings::default()))
                };
                parallel::run(&inputs, mark, receive)?
            }
        };
        note_skipped(skipped);
        let keep = twins::to_keep(&found.iter().map(|&(sample, marks, _)| (sample, marks)).collect::<Vec<_>>());
        let kept = found.into_iter().zip(keep).filter(|(_, keep)| *keep);
        let (samples, readings) = kept.map(|((sample, _, readings), _)| (sample, readings)).unzip();
        Ok(Self { samples, readings, basis, skipped })
    }

    /// A head that has seen only `members`, and their scores from the folds that held them out.
    pub fn train(
        &self,
        basis: &Basis,
        learner: Learner,
        members: &[Member],
        classes: Vec<Class>,
        seed: u64,
    ) -> Result<(Head, Vec<Vec<f32>>)> {
        let length = match basis {
            Basis::Deep(deep) => deep.recipe().feature_len(),
            Basis::WeightFree(design) => design.feature_len(),
        };
        let rows = if learner == Learner::Knn { members.len() } else { classes.len() };
        let bytes = (rows * length * size_of::<f32>()) as u64;
        ensure!(
            bytes < LARGEST_FILE / 8 * 7,
            "the classifier would take {} MiB, and a head has room for {}; choose a linear one, or fewer features",
            bytes >> 20,
            (LARGEST_FILE / 8 * 7) >> 20
        );

        let method = match basis {
            Basis::Deep(deep) => Method::Deep(deep.clone()),
            Basis::WeightFree(design) => Method::WeightFree(self.learn_encoder(design, members, seed)?),
        };
        let mut examples = Examples::default();
        self.describe(&method, members, |(_, class), features| {
            examples.features.push(features);
            examples.classes.push(class);
            Ok(())
        })?;
        let bar = terminal::progress("Fitting", FIT_STEPS);
        Ok(Head::train(method, classes, &examples, learner, seed, || bar.inc(1))?)
    }

    fn learn_encoder(&self, design: &Design, members: &[Member], seed: u64) -> Result<Encoder> {
        let classes: Vec<_> = members.iter().map(|&(_, class)| class).collect();
        let sample: Vec<_> = design.sample(&classes, seed).into_iter().map(|at| members[at]).collect();
        let mut examples = Vec::new();
        self.reread(&sample, parallel::canvas, |(_, class), canvas| {
            examples.push((canvas, class));
            Ok(())
        })?;
        let status = terminal::status_line();
        status.set_message(format!("Learning from {}", count(examples.len(), "picture")));
        Ok(Encoder::learn(design, &examples, seed)?)
    }

    /// Hands over each member's features, in order.
    pub fn describe(
        &self,
        method: &Method,
        members: &[Member],
        mut receive: impl FnMut(Member, Vec<f32>) -> Result<()>,
    ) -> Result<()> {
        match method {
            Method::Deep(deep) => {
                members.iter().try_for_each(|&member| receive(member, self.readings[member.0].features(deep.recipe())?))
            }
            Method::WeightFree(encoder) => {
                self.reread(members, |input| Ok(encoder.encode(&parallel::canvas(input)?)), receive)
            }
        }
    }

    fn reread<T: Send>(
        &self,
        members: &[Member],
        work: impl Fn(&Input) -> Result<T> + Sync,
        mut receive: impl FnMut(Member, T) -> Result<()>,
    ) -> Result<()> {
        let inputs: Vec<_> = members.iter().map(|&(at, _)| self.samples[at].input.clone()).collect();
        let pass_on = |index: usize, result: Result<T>| {
            receive(members[index], result.with_context(|| format!("{} can no longer be read", inputs[index].name()))?)
        };
        parallel::run(&inputs, work, pass_on).map(drop)
    }
}

/// Names a picture that could not be read.
pub fn readable<T>(input: &Input, result: Result<T>) -> Option<T> {
    result.inspect_err(|error| terminal::error(format_args!("{}: {error:#}", input.name()))).ok()
}

pub fn note_skipped(skipped: usize) {
    if skipped > 0 {
        note(format_args!("Skipped {}", count(skipped, "unreadable picture")));
    }
}
