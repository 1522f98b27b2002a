//! Dense RootSIFT: histograms of gradient directions in 4x4 cells, at every cell of a grid.

use std::f32::consts::TAU;

use ndarray::Array2;

use super::canvas::Canvas;

pub const LENGTH: usize = 128;
/// The canvas is shrunk to these sides, so that one size of patch covers several scales.
pub const SCALES: [usize; 3] = [256, 180, 128];
const CELL: usize = 4;
const DIRECTIONS: usize = 8;
/// A patch whose gradients sum to this is damped by half: below it, they are mostly noise.
const FAINT: f32 = 0.5;

/// Local descriptors, one a row, and where each lies: across and down, from 0 to 1.
pub struct Patches {
    pub descriptors: Array2<f32>,
    pub places: Vec<[f32; 2]>,
}

pub fn describe(canvas: &Canvas, scales: &[usize]) -> Patches {
    let mut values = Vec::new();
    let mut places = Vec::new();
    for &side in scales {
        let across = side / CELL;
        let cells = cell_histograms(&canvas.grey(side), side);
        for top in 0..across - 3 {
            for left in 0..across - 3 {
                let start = values.len();
                for row in top..top + 4 {
                    values.extend_from_slice(cells[row * across + left..][..4].as_flattened());
                }
                normalise(&mut values[start..]);
                places.push([left, top].map(|cell| (cell + 2) as f32 / across as f32));
            }
        }
    }
    Patches {
        descriptors: Array2::from_shape_vec((places.len(), LENGTH), values).expect("a row a place"),
        places,
    }
}

/// Each gradient is shared between its two nearest directions and its four nearest cells.
fn cell_histograms(grey: &[f32], side: usize) -> Vec<[f32; DIRECTIONS]> {
    let across = side / CELL;
    let nearest_cells = |at: usize| {
        let position = ((at as f32 + 0.5) / CELL as f32 - 0.5).clamp(0.0, (across - 1) as f32);
        let first = position as usize;
        [
            (first, 1.0 - (position - first as f32)),
            ((first + 1).min(across - 1), position - first as f32),
        ]
    };
    let shares: Vec<_> = (0..side).map(nearest_cells).collect();
    let mut cells = vec![[0.0; DIRECTIONS]; across * across];
    for y in 1..side - 1 {
        for x in 1..side - 1 {
            let at = y * side + x;
            let right = grey[at + 1] - grey[at - 1];
            let down = grey[at + side] - grey[at - side];
            let size = (right * right + down * down).sqrt();
            let direction = (down.atan2(right) / TAU + 1.0) * DIRECTIONS as f32;
            let first = direction as usize;
            let past = direction - (direction as usize) as f32;
            for (row, row_share) in shares[y] {
                for (column, column_share) in shares[x] {
                    let cell = &mut cells[row * across + column];
                    let vote = size * row_share * column_share;
                    cell[first % DIRECTIONS] += vote * (1.0 - past);
                    cell[(first + 1) % DIRECTIONS] += vote * past;
                }
            }
        }
    }
    cells
}

/// With square roots of shares, Euclidean distance compares histograms as Hellinger's does.
fn normalise(descriptor: &mut [f32]) {
    let scale = (ndarray::aview1(descriptor).sum() + FAINT).recip();
    for value in descriptor.iter_mut() {
        *value = (*value * scale).sqrt();
    }
}
