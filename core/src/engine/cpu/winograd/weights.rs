//! A layer's weights, moved to the Winograd points and rounded to 16 bits.

use rayon::prelude::*;

use super::transforms::{self, FILTER_FACTORS, column};
use super::{POINTS, gain};
use crate::backbone::layer::Layer;
use crate::engine::cpu::Panel;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::simd::{LANES, PANEL, Simd, WeightPair};

pub struct Weights {
    pub inputs: usize,
    /// `[panel][point][pair of inputs]`, the order in which they are read.
    pub pairs: Buffer<WeightPair>,
    /// What one integer step is worth, as `[panel][point]`.
    pub steps: Vec<[Panel; POINTS]>,
    pub bias: Vec<Panel>,
}

/// One input channel's 3x3 weights for eight outputs.
type Kernels = [[f32; LANES]; 9];

impl Weights {
    pub fn new<S: Simd>(simd: S, layer: &Layer) -> Self {
        let (inputs, panels) = (layer.inputs(), layer.outputs() / PANEL);
        let mut pairs = Buffer::zeroed(panels * POINTS * inputs / 2);
        let mut steps = vec![[Panel::default(); POINTS]; panels];
        let each_panel = pairs.par_chunks_mut(POINTS * inputs / 2).zip(&mut steps).enumerate();
        each_panel.for_each(|(panel, (pairs, steps))| {
            simd.enable(
                #[inline(always)]
                || prepare_panel(simd, layer, panel * PANEL, pairs, steps),
            );
        });
        Self { inputs, pairs, steps, bias: bytemuck::cast_slice(&layer.bias).to_vec() }
    }
}

#[inline(always)]
fn prepare_panel<S: Simd>(simd: S, layer: &Layer, first: usize, pairs: &mut [WeightPair], steps: &mut [Panel; POINTS]) {
    let kernels = [gather(layer, first), gather(layer, first + LANES)];
    let mut gains = [Panel::default(); POINTS];
    for half in 0..2 {
        let mut squares = [simd.splat(0.0); POINTS];
        for kernel in &kernels[half] {
            for (square, value) in squares.iter_mut().zip(transform(simd, kernel)) {
                *square = simd.mul_add(value, value, *square);
            }
        }
        for (point, square) in squares.into_iter().enumerate() {
            let factor = FILTER_FACTORS[point / 6] * FILTER_FACTORS[point % 6];
            for (lane, square) in simd.store(square).into_iter().enumerate() {
                gains[point][half][lane] = gain(square);
                steps[point][half][lane] = factor * layer.scales[first + half * LANES + lane] / gain(square);
            }
        }
    }
    // A few inputs at a time, so that each point is written in runs and not as 36 scattered lines.
    let length = layer.inputs() / 2;
    let mut values = [[[simd.splat(0.0); POINTS]; 2]; LANES];
    for start in (0..layer.inputs()).step_by(LANES) {
        for (input, values) in values.iter_mut().enumerate() {
            values[0] = transform(simd, &kernels[0][start + input]);
            values[1] = transform(simd, &kernels[1][start + input]);
        }
        for (point, gains) in gains.iter().enumerate() {
            let run = &mut pairs[point * length + start / 2..][..LANES / 2];
            for (pair, [even, odd]) in run.iter_mut().zip(values.as_chunks().0) {
                for half in 0..2 {
                    let gain = simd.load(&gains[half]);
                    pair[half] =
                        simd.round_and_interleave(simd.mul(even[half][point], gain), simd.mul(odd[half][point], gain));
                }
            }
        }
    }
}

/// The kernels of eight outputs, with the inputs in the order that rounding gives a tile's
/// channels: 0, 8, 1, 9 and so on within each sixteen.
#[inline(always)]
fn gather(layer: &Layer, first: usize) -> Vec<Kernels> {
    let filters: [_; LANES] = std::array::from_fn(|lane| layer.filter(first + lane));
    let mut kernels = vec![Kernels::default(); layer.inputs()];
    for (at, kernels) in kernels.iter_mut().enumerate() {
        let input = at - at % PANEL + at % 2 * LANES + at % PANEL / 2;
        for (tap, lanes) in kernels.iter_mut().enumerate() {
            for (lane, filter) in lanes.iter_mut().zip(filters) {
                *lane = f32::from(filter[input][tap]);
            }
        }
    }
    kernels
}

#[inline(always)]
fn transform<S: Simd>(simd: S, kernels: &Kernels) -> [S::Floats; POINTS] {
    let mut rows = [[simd.splat(0.0); 6]; 3];
    for (row, [a, b, c]) in rows.iter_mut().zip(kernels.as_chunks().0) {
        *row = transforms::filter(simd, [simd.load(a), simd.load(b), simd.load(c)]);
    }
    let mut points = [simd.splat(0.0); POINTS];
    for (x, points) in points.as_chunks_mut().0.iter_mut().enumerate() {
        *points = transforms::filter(simd, column(&rows, x));
    }
    points
}
