use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::matrix::{Matrix, by_shards, dot_products};

/// A projection onto the directions in which a sample varies most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pca {
    /// One a row, the largest first.
    axes: Matrix,
    /// One row: the sample's mean, projected.
    centre: Matrix,
}

impl Pca {
    pub fn learn(sample: ArrayView2<f32>, dimensions: usize) -> Self {
        let mean = (sample.sum_axis(Axis(0)) / sample.nrows() as f32).insert_axis(Axis(0));
        let scatter_of = |rows: ArrayView2<f32>| {
            let centred = &rows - &mean;
            centred.t().dot(&centred)
        };
        let scatter = by_shards(sample, scatter_of)
            .into_iter()
            .reduce(|sum, part| sum + part)
            .expect("a sample has rows");
        // Columns that never vary, as colour in grey pictures, would only slow the decomposition.
        let live: Vec<usize> = (0..sample.ncols())
            .filter(|&at| at == 0 || scatter[[at, at]] > 0.0)
            .collect();
        let eigen = DMatrix::from_fn(live.len(), live.len(), |a, b| {
            f64::from(scatter[[live[a], live[b]]])
        })
        .symmetric_eigen();
        let mut order: Vec<usize> = (0..live.len()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));

        let mut axes = Array2::zeros((dimensions, sample.ncols()));
        for (mut axis, rank) in axes.rows_mut().into_iter().zip(order) {
            for (&at, &value) in live.iter().zip(&eigen.eigenvectors.column(rank)) {
                axis[at] = value as f32;
            }
        }
        Self {
            centre: Matrix(dot_products(mean.view(), axes.view())),
            axes: Matrix(axes),
        }
    }

    pub fn project(&self, rows: ArrayView2<f32>) -> Array2<f32> {
        dot_products(rows, self.axes.view()) - &*self.centre
    }

    pub fn has_shape(&self, inputs: usize, outputs: usize) -> bool {
        self.axes.dim() == (outputs, inputs) && self.centre.dim() == (1, outputs)
    }
}
