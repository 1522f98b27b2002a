//! Finding near copies, such as a camera's frames a moment apart. Split across folds, they would test only memory.

use kodama::{Method, linkage};
use ndarray::ArrayView1;
use rayon::prelude::*;

use super::matrix_of;

/// The squared distance at which HDF's features, of length 1, have a cosine of 0.92. Distinct photos are rarely this near.
const NEAR_COPY: f32 = 0.16;
/// Pictures are compared within runs of this many of their class, which keeps the work linear. Bursts are named in order.
const RUN: usize = 1024;

/// For each row, the first row of its burst: rows of one class that are near each other on average.
///
/// Near is also relative to the spread of all the rows, since every frame of one fixed camera is like every other.
/// Farther ones are joined too while a run has over `most` bursts.
pub fn bursts(rows: &[Vec<f32>], classes: &[usize], reach: Reach, most: usize) -> Vec<usize> {
    let (spread, squared_length) = moments(rows);
    let limit = match reach {
        Reach::Hdf => (NEAR_COPY * squared_length).min(0.5 * spread),
        Reach::Other => 0.1 * spread,
    };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&at| classes[at]);
    let runs: Vec<_> = order.chunk_by(|&a, &b| classes[a] == classes[b]).flat_map(|class| class.chunks(RUN)).collect();
    let found: Vec<_> = runs.par_iter().map(|run| firsts_within(rows, run, limit, most)).collect();
    let mut firsts = vec![0; rows.len()];
    order.iter().zip(found.concat()).for_each(|(&at, first)| firsts[at] = first);
    firsts
}

/// Which features these are. Hand-made ones put distinct photos nearer each other.
#[derive(Clone, Copy)]
pub enum Reach {
    Hdf,
    Other,
}

/// The mean squared distance between two rows, and their mean squared length.
fn moments(rows: &[Vec<f32>]) -> (f32, f32) {
    let (mut sums, mut squares) = (vec![0.0f64; rows[0].len()], 0.0);
    for row in rows {
        sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        squares += f64::from(ArrayView1::from(row).dot(&ArrayView1::from(row)));
    }
    let count = rows.len() as f64;
    let variance = squares / count - sums.iter().map(|sum| (sum / count).powi(2)).sum::<f64>();
    (2.0 * variance as f32, (squares / count) as f32)
}

/// Average linkage, since nearest neighbours would chain a whole day's frames together.
fn firsts_within(rows: &[Vec<f32>], run: &[usize], limit: f32, most: usize) -> Vec<usize> {
    let (matrix, count) = (matrix_of(rows, run), run.len());
    let products = matrix.dot(&matrix.t());
    let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b)));
    let mut distances: Vec<f32> =
        pairs.map(|(a, b)| (products[[a, a]] + products[[b, b]] - 2.0 * products[[a, b]]).max(0.0)).collect();
    let mut clusters: Vec<Vec<usize>> = (0..count).map(|at| vec![at]).collect();
    for step in linkage(&mut distances, count, Method::Average).steps() {
        if step.dissimilarity > limit && 2 * count - clusters.len() <= most {
            break;
        }
        let joined = [step.cluster1, step.cluster2].map(|cluster| std::mem::take(&mut clusters[cluster])).concat();
        clusters.push(joined);
    }
    let mut firsts = vec![0; count];
    for cluster in &clusters {
        let first = cluster.iter().min().map_or(0, |&at| run[at]);
        cluster.iter().for_each(|&at| firsts[at] = first);
    }
    firsts
}
