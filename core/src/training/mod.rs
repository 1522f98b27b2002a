//! Fitting a classifier, with C chosen and the scores calibrated by cross-validation.

mod calibration;
mod lbfgs;
mod logistic;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

use self::calibration::{calibrate, sharpen};
pub use self::logistic::Classifier;
use self::logistic::Regression;
use crate::{Error, Evaluation, Result, Training, Trial};

/// With fewer pictures, holding one out would leave its class nothing to learn from.
pub const SMALLEST_CLASS: usize = 2;

/// The paper's range, rising so that each fit starts from the one before. Doubling would step over
/// the peak, which is narrow with many classes.
const C_VALUES: [f32; 13] = [1.0, 1.5, 2.0, 3.0, 5.0, 7.0, 10.0, 15.0, 20.0, 30.0, 50.0, 70.0, 100.0];
const FOLDS: usize = 5;
pub const FIT_STEPS: usize = FOLDS * C_VALUES.len() + 1;
/// The objective's curvature is at least 1, so these bound the weights' relative error.
const SEARCH_TOLERANCE: f32 = 3e-2;
const FINAL_TOLERANCE: f32 = 2e-3;

/// Feature vectors of one length, and the class of each, counted from 0.
#[derive(Clone, Debug, Default)]
pub struct Examples {
    pub features: Vec<Vec<f32>>,
    pub classes: Vec<usize>,
}

impl FromIterator<(Vec<f32>, usize)> for Examples {
    fn from_iter<I: IntoIterator<Item = (Vec<f32>, usize)>>(examples: I) -> Self {
        let (features, classes) = examples.into_iter().unzip();
        Self { features, classes }
    }
}

pub struct Fit {
    pub classifier: Classifier,
    pub training: Training,
    /// Each example's calibrated scores, from the fold that did not train on it.
    pub held_out: Vec<Vec<f32>>,
}

/// Fits a logistic regression. The same examples and seed give the same bits.
/// `step_done` is called [`FIT_STEPS`] times.
pub fn fit(examples: &Examples, seed: u64, mut step_done: impl FnMut()) -> Result<Fit> {
    let sizes = class_sizes(examples)?;
    let folds = deal_folds(&examples.classes, seed);
    let everyone: Vec<usize> = (0..folds.len()).collect();

    let mut held_out = vec![vec![Vec::new(); folds.len()]; C_VALUES.len()];
    for fold in 0..FOLDS {
        let (tested, trained): (Vec<usize>, Vec<usize>) = everyone.iter().partition(|&&at| folds[at] == fold);
        let mut regression = Regression::new(examples, &trained, sizes.len());
        for (index, c) in C_VALUES.into_iter().enumerate() {
            let classifier = regression.solve(c, SEARCH_TOLERANCE);
            let scores: Vec<_> = tested.par_iter().map(|&at| classifier.scores(&examples.features[at])).collect();
            tested.iter().zip(scores).for_each(|(&at, scores)| held_out[index][at] = scores);
            step_done();
        }
    }

    let trials: Vec<Trial> = C_VALUES
        .into_iter()
        .zip(&held_out)
        .map(|(c, scores)| Trial { c, accuracy: mean_recall(scores, &examples.classes, sizes.len()) })
        .collect();
    let best = trials.iter().map(|trial| trial.accuracy).fold(0.0, f32::max);
    // Small sets often tie on accuracy; the better scores then decide.
    let (index, calibration) = (0..trials.len())
        .filter(|&index| trials[index].accuracy == best)
        .map(|index| (index, calibrate(&held_out[index], &examples.classes, &sizes)))
        .min_by(|a, b| a.1.loss.total_cmp(&b.1.loss))
        .expect("some trial has the best accuracy");

    let (chosen, sharpening) = (trials[index], calibration.sharpening);
    let mut classifier = Regression::new(examples, &everyone, sizes.len()).solve(chosen.c, FINAL_TOLERANCE);
    classifier.weights.iter_mut().chain(&mut classifier.bias).for_each(|value| *value *= sharpening);
    step_done();
    Ok(Fit {
        classifier,
        training: Training { pictures: sizes, seed, trials, chosen, sharpening },
        held_out: held_out[index].iter().map(|scores| sharpen(scores, sharpening)).collect(),
    })
}

fn class_sizes(examples: &Examples) -> Result<Vec<u32>> {
    let mut sizes = vec![0; examples.classes.iter().max().map_or(0, |last| last + 1)];
    examples.classes.iter().for_each(|&class| sizes[class] += 1);
    if sizes.len() < 2 || sizes.iter().any(|&size| size < SMALLEST_CLASS as u32) {
        return Err(Error::Training(format!(
            "training needs two or more classes of at least {SMALLEST_CLASS} pictures"
        )));
    }
    let width = examples.features.first().map_or(0, Vec::len);
    let usable = |row: &Vec<f32>| width > 0 && row.len() == width && row.iter().all(|value| value.is_finite());
    if examples.features.len() != examples.classes.len() || !examples.features.iter().all(usable) {
        return Err(Error::Training("each example needs finite features of one length".to_owned()));
    }
    Ok(sizes)
}

/// Shuffles, then deals each class round the folds in turn.
fn deal_folds(classes: &[usize], seed: u64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..classes.len()).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order.sort_by_key(|&at| classes[at]);
    let mut folds = vec![0; classes.len()];
    order.into_iter().enumerate().for_each(|(turn, at)| folds[at] = turn % FOLDS);
    folds
}

fn mean_recall(scores: &[Vec<f32>], classes: &[usize], class_count: usize) -> f32 {
    let mut tally = Evaluation::new(class_count);
    for (scores, &class) in scores.iter().zip(classes) {
        tally.record(class, scores);
    }
    tally.mean_recall() as f32
}
