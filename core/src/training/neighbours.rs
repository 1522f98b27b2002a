//! k nearest neighbours.

use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::Examples;
use super::calibration::sharpen;

/// The share of the vote that all classes split, so that none is impossible.
const DOUBT: f32 = 0.05;

/// The training examples themselves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbours {
    /// `[example][feature]`.
    rows: Vec<f32>,
    squared_lengths: Vec<f32>,
    classes: Vec<usize>,
    class_count: usize,
    pub(super) k: usize,
    pub(super) sharpening: f32,
}

impl Neighbours {
    pub(super) fn new(examples: &Examples, chosen: &[usize], class_count: usize) -> Self {
        let rows: Vec<&[f32]> = chosen.iter().map(|&at| &examples.features[at][..]).collect();
        let squared_lengths = rows.iter().map(|row| row.iter().map(|value| value * value).sum()).collect();
        let classes = chosen.iter().map(|&at| examples.classes[at]).collect();
        Self { rows: rows.concat(), squared_lengths, classes, class_count, k: 1, sharpening: 1.0 }
    }

    pub(super) fn scores(&self, features: &[f32]) -> Vec<f32> {
        sharpen(&self.vote(&self.ranked(features), self.k), self.sharpening)
    }

    /// Every example's distance and class, nearest first.
    pub(super) fn ranked(&self, features: &[f32]) -> Vec<(f32, usize)> {
        let rows = ArrayView2::from_shape((self.classes.len(), features.len()), &self.rows).expect("a row an example");
        let features = ArrayView1::from(features);
        let (products, length) = (rows.dot(&features), features.dot(&features));
        let distances = self
            .squared_lengths
            .iter()
            .zip(products)
            .map(|(other, product)| (length + other - 2.0 * product).max(0.0).sqrt());
        let mut ranked: Vec<_> = distances.zip(self.classes.iter().copied()).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }

    /// Dudani's rule: a vote falls from the nearest neighbour to nothing at the first one left out.
    /// It is divided by the size of its class, so that large classes do not starve small ones.
    pub(super) fn vote(&self, ranked: &[(f32, usize)], k: usize) -> Vec<f32> {
        let (mut votes, mut sizes) = (vec![0.0; self.class_count], vec![0.0; self.class_count]);
        self.classes.iter().for_each(|&class| sizes[class] += 1.0);
        let reach = ranked[k.min(ranked.len() - 1)].0 + 1e-6;
        for &(distance, class) in ranked.iter().take(k) {
            votes[class] += (reach - distance).max(1e-6) / sizes[class];
        }
        let total: f32 = votes.iter().sum();
        votes.iter().map(|vote| (1.0 - DOUBT) * vote / total + DOUBT / self.class_count as f32).collect()
    }

    pub(super) fn fits(&self, classes: usize, features: usize) -> bool {
        let count = self.classes.len();
        (self.class_count, self.squared_lengths.len(), Some(self.rows.len()))
            == (classes, count, count.checked_mul(features))
            && count.min(self.k) > 0
            && self.classes.iter().all(|&class| class < classes)
            && (0.0..=1e3).contains(&self.sharpening)
    }

    pub(super) fn numbers(&self) -> [&Vec<f32>; 2] {
        [&self.rows, &self.squared_lengths]
    }
}
