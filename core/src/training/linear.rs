//! L2-regularised linear classifiers: the model, and the objectives of logistic regression and the SVM.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, linalg::general_mat_mul, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Examples, lbfgs};

/// The bias is the weight of a constant feature. One about as large as the other features vary
/// keeps the problem well conditioned.
const CONSTANT: f32 = 0.15;
/// Sums are split this way whatever the number of threads, so that results repeat exactly.
const SHARDS: usize = 8;

/// A linear classifier whose scores are probabilities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    /// `[class][feature]`.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Linear {
    pub fn weights_of(&self, class: usize) -> &[f32] {
        let len = self.weights.len() / self.bias.len();
        &self.weights[class * len..][..len]
    }

    pub fn scores(&self, features: &[f32]) -> Vec<f32> {
        let rows = self.weights.chunks_exact(features.len()).zip(&self.bias);
        let mut scores: Vec<f32> =
            rows.map(|(row, bias)| ArrayView1::from(row).dot(&ArrayView1::from(features)) + bias).collect();
        softmax(&mut scores);
        scores
    }
}

/// Turns logits into probabilities, and returns the log of their summed exponentials.
pub fn softmax(logits: &mut [f32]) -> f32 {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
    let sum: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|score| *score /= sum);
    largest + sum.ln()
}

/// Turns one example's logits into the loss's slopes, and returns the loss.
pub type Loss = fn(logits: &mut [f32], class: usize) -> f32;

/// Multinomial logistic regression's.
pub fn log_loss(logits: &mut [f32], class: usize) -> f32 {
    let logit = logits[class];
    let log_total = softmax(logits);
    logits[class] -= 1.0;
    log_total - logit
}

/// One SVM for each class against the rest. Squared, as LIBLINEAR's is by default, it has a gradient.
pub fn squared_hinge(logits: &mut [f32], class: usize) -> f32 {
    let of_machine = |(machine, logit): (usize, &mut f32)| {
        let side = if machine == class { 1.0 } else { -1.0 };
        let shortfall = (1.0 - side * *logit).max(0.0);
        *logit = -2.0 * side * shortfall;
        shortfall * shortfall
    };
    logits.iter_mut().enumerate().map(of_machine).sum()
}

/// A training set and the weights fitted to it so far, which start the next fit.
pub struct Regression {
    /// Centred, which changes only the unpenalised bias and makes the fit several times quicker.
    /// The last column is [`CONSTANT`].
    rows: Array2<f32>,
    mean: Array1<f32>,
    classes: Vec<usize>,
    /// Inverse to each class's size, so that large classes do not starve small ones.
    class_weights: Vec<f32>,
    loss: Loss,
    weights: Array1<f32>,
}

impl Regression {
    /// For fitting on the `chosen` examples.
    pub fn new(examples: &Examples, chosen: &[usize], class_count: usize, loss: Loss) -> Self {
        let width = examples.features[0].len();
        let mut rows = Array2::from_elem((chosen.len(), width + 1), CONSTANT);
        let mut features = rows.slice_mut(s![.., ..width]);
        for (mut row, &at) in features.rows_mut().into_iter().zip(chosen) {
            row.assign(&ArrayView1::from(&examples.features[at]));
        }
        let mean = features.sum_axis(Axis(0)) / chosen.len() as f32;
        features -= &mean;

        let classes: Vec<usize> = chosen.iter().map(|&at| examples.classes[at]).collect();
        let weight_of = |class| {
            let size = classes.iter().filter(|&&other| other == class).count();
            chosen.len() as f32 / (class_count * size) as f32
        };
        let class_weights = (0..class_count).map(weight_of).collect();
        Self { rows, mean, classes, class_weights, loss, weights: Array1::zeros(class_count * (width + 1)) }
    }

    /// Minimises half the squared weights plus `c` times the summed loss.
    pub fn solve(&mut self, c: f32, tolerance: f32) -> Linear {
        let mut weights = std::mem::take(&mut self.weights);
        lbfgs::minimise(&mut weights, tolerance, |weights| self.objective(c, weights));
        self.weights = weights;

        let (matrix, width) = (self.as_matrix(&self.weights), self.mean.len());
        let slopes = matrix.slice(s![.., ..width]);
        let bias = &matrix.column(width) * CONSTANT - slopes.dot(&self.mean);
        Linear { weights: slopes.iter().copied().collect(), bias: bias.to_vec() }
    }

    fn as_matrix<'a>(&self, weights: &'a Array1<f32>) -> ArrayView2<'a, f32> {
        let shape = (self.class_weights.len(), self.rows.ncols());
        weights.view().into_shape_with_order(shape).expect("the weights were made in this shape")
    }

    fn objective(&self, c: f32, weights: &Array1<f32>) -> (f64, Array1<f32>) {
        let matrix = self.as_matrix(weights);
        let shard = self.classes.len().div_ceil(SHARDS);
        let shards: Vec<_> = self.rows.axis_chunks_iter(Axis(0), shard).zip(self.classes.chunks(shard)).collect();
        let losses: Vec<_> =
            shards.into_par_iter().map(|(rows, classes)| self.loss(c, matrix, rows, classes)).collect();

        let mut gradient = matrix.to_owned();
        gradient.column_mut(self.mean.len()).fill(0.0);
        let mut value = gradient.iter().map(|&weight| f64::from(weight * weight)).sum::<f64>() / 2.0;
        for (loss, slope) in losses {
            value += loss;
            gradient += &slope;
        }
        (value, gradient.into_flat())
    }

    fn loss(&self, c: f32, matrix: ArrayView2<f32>, rows: ArrayView2<f32>, classes: &[usize]) -> (f64, Array2<f32>) {
        let mut errors = Array2::zeros((rows.nrows(), matrix.nrows()));
        general_mat_mul(1.0, &rows, &matrix.t(), 0.0, &mut errors);
        let mut loss = 0.0;
        for (mut row, &class) in errors.rows_mut().into_iter().zip(classes) {
            let weight = c * self.class_weights[class];
            loss += f64::from(weight * (self.loss)(row.as_slice_mut().expect("rows are contiguous"), class));
            row *= weight;
        }
        (loss, errors.t().dot(&rows))
    }
}
