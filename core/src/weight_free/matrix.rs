//! Learned matrices as a head file holds them, and the arithmetic that several methods share.

use std::ops::Deref;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Rows that one thread takes at a time. It is fixed, so that sums repeat on any number of threads.
const SHARD: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Rows", into = "Rows")]
pub struct Matrix(pub Array2<f32>);

/// The number of rows, and their values.
type Rows = (usize, Vec<f32>);

impl From<Matrix> for Rows {
    fn from(Matrix(matrix): Matrix) -> Self {
        (matrix.nrows(), matrix.iter().copied().collect())
    }
}

impl TryFrom<Rows> for Matrix {
    type Error = &'static str;

    fn try_from((rows, values): Rows) -> Result<Self, Self::Error> {
        let is_usable =
            rows > 0 && !values.is_empty() && values.iter().all(|value| value.abs() < 1e9);
        let matrix =
            is_usable.then(|| Array2::from_shape_vec((rows, values.len() / rows), values).ok());
        matrix
            .flatten()
            .map(Self)
            .ok_or("not a matrix of usable numbers")
    }
}

impl Deref for Matrix {
    type Target = Array2<f32>;

    fn deref(&self) -> &Array2<f32> {
        &self.0
    }
}

/// What `work` makes of each shard of the rows, in order.
pub fn by_shards<T: Send>(
    rows: ArrayView2<f32>,
    work: impl Fn(ArrayView2<f32>) -> T + Sync + Send,
) -> Vec<T> {
    rows.axis_chunks_iter(Axis(0), SHARD)
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(work)
        .collect()
}

/// `[a's row][b's row]`: the dot product of each pair, laid out so that [`rows`] can read it.
pub fn dot_products(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    let mut products = Array2::zeros((a.nrows(), b.nrows()));
    ndarray::linalg::general_mat_mul(1.0, &a, &b.t(), 0.0, &mut products);
    products
}

/// The rows as slices, whose loops vectorise.
pub fn rows(matrix: &mut Array2<f32>) -> impl Iterator<Item = &mut [f32]> {
    let width = matrix.ncols();
    matrix
        .as_slice_mut()
        .expect("rows are contiguous")
        .chunks_exact_mut(width)
}

/// The positions and values of the `count` largest, largest first.
pub fn largest(values: &[f32], count: usize) -> Vec<(usize, f32)> {
    let mut best = Vec::<(usize, f32)>::with_capacity(count + 1);
    let mut least = f32::NEG_INFINITY;
    for (at, &value) in values.iter().enumerate() {
        if value > least {
            best.insert(
                best.partition_point(|&(_, other)| other >= value),
                (at, value),
            );
            best.truncate(count);
            least = if best.len() == count {
                best[count - 1].1
            } else {
                least
            };
        }
    }
    best
}

/// Signed square roots at length 1, so that no frequent pattern drowns the rest.
pub fn power_normalise(values: &mut [f32]) {
    for value in values.iter_mut() {
        *value = value.abs().sqrt().copysign(*value);
    }
    crate::features::scale_to_unit_length(values);
}
