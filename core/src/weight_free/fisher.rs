//! Fisher vectors: how a picture's patches would pull the means and variances of a Gaussian
//! mixture.

use fastrand::Rng;
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use serde::{Deserialize, Serialize};

use super::canvas::Canvas;
use super::matrix::{Matrix, by_shards, dot_products, power_normalise, rows};
use super::pca::Pca;
use super::vocabulary::Vocabulary;
use super::{sample_rows, sift};

const SAMPLE: usize = 150_000;
const ROUNDS: usize = 20;
const PROJECTED: usize = 62;
/// A patch's place is two more dimensions, which does a pyramid's job at no cost in length.
const DIMENSIONS: usize = PROJECTED + 2;
const PLACE_SCALE: f32 = 0.3;
/// Keeps a Gaussian from collapsing onto the blank patches, which are all alike.
const LEAST_VARIANCE: f32 = 1e-4;
/// A Gaussian this much less likely than the best, as a logarithm, takes no share of a patch.
const NEGLIGIBLE: f32 = 9.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fisher {
    pca: Pca,
    mixture: Mixture,
}

/// With diagonal covariances. A row is a Gaussian.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mixture {
    priors: Matrix,
    means: Matrix,
    variances: Matrix,
}

/// For each Gaussian, its shares of the points' values, of their squares, and of 1.
type Moments = Array2<f32>;

pub fn feature_len(gaussians: usize) -> usize {
    2 * DIMENSIONS * gaussians
}

impl Fisher {
    pub fn learn(gaussians: usize, canvases: &[&Canvas], rng: &mut Rng) -> Self {
        let sample = sample_rows(canvases, SAMPLE, rng, placed_patches);
        let pca = Pca::learn(sample.slice(s![.., ..sift::LENGTH]), PROJECTED);
        let points = project(&pca, sample.view());

        let means = Vocabulary::learn(points.view(), gaussians, rng).0;
        let spread = points.var_axis(Axis(0), 0.0) + LEAST_VARIANCE;
        let variances = Matrix(Array2::from_shape_fn(means.dim(), |(_, at)| spread[at]));
        let mut mixture = Mixture {
            priors: Matrix(Array2::from_elem((gaussians, 1), 1.0 / gaussians as f32)),
            means,
            variances,
        };
        for _ in 0..ROUNDS {
            let moments = by_shards(points.view(), |shard| mixture.moments(shard));
            mixture = Mixture::fitting(
                &moments
                    .into_iter()
                    .reduce(|sum, part| sum + part)
                    .expect("a sample has rows"),
            );
        }
        Self { pca, mixture }
    }

    pub fn gaussians(&self) -> usize {
        self.mixture.means.nrows()
    }

    pub fn encode(&self, canvas: &Canvas) -> Vec<f32> {
        let Mixture {
            priors,
            means,
            variances,
        } = &self.mixture;
        let moments = self
            .mixture
            .moments(project(&self.pca, placed_patches(canvas).view()).view());
        let mut vector = Vec::with_capacity(feature_len(self.gaussians()));
        for ((gaussian, at), &mean) in means.indexed_iter() {
            let [sum, squares, count] =
                [at, DIMENSIONS + at, 2 * DIMENSIONS].map(|column| moments[[gaussian, column]]);
            let prior = priors[[gaussian, 0]];
            let variance = variances[[gaussian, at]];
            let spread = (squares - 2.0 * mean * sum + mean * mean * count) / variance;
            vector.extend([
                (sum - mean * count) / (prior * variance).sqrt(),
                (spread - count) / (2.0 * prior).sqrt(),
            ]);
        }
        power_normalise(&mut vector);
        vector
    }

    pub fn is_consistent(&self) -> bool {
        let Mixture {
            priors,
            means,
            variances,
        } = &self.mixture;
        let shape = (self.gaussians(), DIMENSIONS);
        self.pca.has_shape(sift::LENGTH, PROJECTED)
            && (priors.dim(), means.dim(), variances.dim()) == ((shape.0, 1), shape, shape)
            && priors
                .iter()
                .chain(variances.iter())
                .all(|&value| value > 1e-12)
    }
}

/// Each row is a descriptor and then its place.
fn placed_patches(canvas: &Canvas) -> Array2<f32> {
    let patches = sift::describe(canvas, &sift::SCALES);
    let places = ndarray::aview2(&patches.places).mapv(|share| (share - 0.5) * PLACE_SCALE);
    let mut joined = Array2::zeros((places.nrows(), sift::LENGTH + 2));
    joined
        .slice_mut(s![.., ..sift::LENGTH])
        .assign(&patches.descriptors);
    joined.slice_mut(s![.., sift::LENGTH..]).assign(&places);
    joined
}

fn project(pca: &Pca, patches: ArrayView2<f32>) -> Array2<f32> {
    let (descriptors, places) = patches.split_at(Axis(1), sift::LENGTH);
    let mut points = Array2::zeros((patches.nrows(), DIMENSIONS));
    points
        .slice_mut(s![.., ..PROJECTED])
        .assign(&pca.project(descriptors));
    points.slice_mut(s![.., PROJECTED..]).assign(&places);
    points
}

impl Mixture {
    /// The expectation step.
    fn moments(&self, points: ArrayView2<f32>) -> Moments {
        // A log density is linear in a point's values, their squares, and 1.
        let mut powers = Array2::ones((points.nrows(), 2 * DIMENSIONS + 1));
        powers.slice_mut(s![.., ..DIMENSIONS]).assign(&points);
        powers
            .slice_mut(s![.., DIMENSIONS..2 * DIMENSIONS])
            .assign(&points.pow2());
        let means = &*self.means;
        let variances = &*self.variances;
        let constants = self.priors.ln()
            - (means.pow2() / variances + variances.ln())
                .sum_axis(Axis(1))
                .insert_axis(Axis(1))
                / 2.0;
        let factors = concatenate![Axis(1), means / variances, -0.5 / variances, constants];

        let mut moments = Array2::zeros(factors.dim());
        for (densities, powers) in
            rows(&mut dot_products(powers.view(), factors.view())).zip(powers.rows())
        {
            let best = densities.iter().copied().fold(f32::MIN, f32::max);
            let likely = densities
                .iter()
                .enumerate()
                .filter(|(_, density)| **density > best - NEGLIGIBLE);
            let shares: Vec<_> = likely
                .map(|(gaussian, density)| (gaussian, (density - best).exp()))
                .collect();
            let total: f32 = shares.iter().map(|(_, share)| share).sum();
            for &(gaussian, share) in &shares {
                moments.row_mut(gaussian).scaled_add(share / total, &powers);
            }
        }
        moments
    }

    /// The maximisation step.
    fn fitting(moments: &Moments) -> Self {
        // The trace keeps a Gaussian that lost all its points defined.
        let counts = &moments.slice(s![.., 2 * DIMENSIONS..]) + 0.01;
        let means = &moments.slice(s![.., ..DIMENSIONS]) / &counts;
        let variances = &moments.slice(s![.., DIMENSIONS..2 * DIMENSIONS]) / &counts - means.pow2();
        let variances = variances.mapv(|variance| variance.max(LEAST_VARIANCE));
        Self {
            priors: Matrix(&counts / counts.sum()),
            means: Matrix(means),
            variances: Matrix(variances),
        }
    }
}
