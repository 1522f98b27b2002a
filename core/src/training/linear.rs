//! Linear classifiers.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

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
        let mut scores: Vec<f32> = rows
            .map(|(row, bias)| ArrayView1::from(row).dot(&ArrayView1::from(features)) + bias)
            .collect();
        softmax(&mut scores);
        scores
    }
}

/// Turns logits into probabilities.
pub fn softmax(logits: &mut [f32]) {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    for logit in logits.iter_mut() {
        *logit = (*logit - largest).exp();
    }
    let sum: f32 = logits.iter().sum();
    for score in logits.iter_mut() {
        *score /= sum;
    }
}
