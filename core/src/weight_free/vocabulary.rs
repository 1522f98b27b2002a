//! Visual words by k-means, with the distances as one matrix product.

use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::matrix::{Matrix, by_shards, dot_products, largest, rows};

const ROUNDS: usize = 15;

/// One word a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary(pub Matrix);

impl Vocabulary {
    pub fn learn(sample: ArrayView2<f32>, words: usize, rng: &mut Rng) -> Self {
        let mut vocabulary = Self(Matrix(Array2::zeros((words, sample.ncols()))));
        let mut nearest = Vec::<Vec<(usize, f32)>>::new();
        for round in 0..=ROUNDS {
            let centres = &mut vocabulary.0.0;
            let mut members = vec![0.0; words];
            centres.fill(0.0);
            for (row, nearest) in sample.rows().into_iter().zip(&nearest) {
                centres.row_mut(nearest[0].0).scaled_add(1.0, &row);
                members[nearest[0].0] += 1.0;
            }
            // A word with no members, as all are at first, starts from a row of the sample.
            for (mut centre, members) in centres.rows_mut().into_iter().zip(members) {
                if members > 0.0 {
                    centre /= members
                } else {
                    centre.assign(&sample.row(rng.usize(..sample.nrows())))
                }
            }
            if round < ROUNDS {
                nearest = by_shards(sample, |shard| vocabulary.nearest(shard, 1)).concat();
            }
        }
        vocabulary
    }

    /// For each descriptor, its `count` nearest words. Each comes with how much further it is than
    /// the nearest, in squared distance.
    pub fn nearest(&self, descriptors: ArrayView2<f32>, count: usize) -> Vec<Vec<(usize, f32)>> {
        let half_squares: Array1<f32> = self.0.map_axis(Axis(1), |word| word.dot(&word) / 2.0);
        let mut closeness = dot_products(descriptors, self.0.view()) - half_squares;
        let of_descriptor = |closeness: &mut [f32]| {
            let nearest = largest(closeness, count);
            nearest
                .iter()
                .map(|&(word, value)| (word, 2.0 * (nearest[0].1 - value)))
                .collect()
        };
        rows(&mut closeness).map(of_descriptor).collect()
    }
}
