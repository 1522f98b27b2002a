//! A layer's weights at the Winograd points, rounded to 16 bits.
//!
//! That form is eight times the size of the int8 one. A deep layer's would fit no cache, and making it as it is used
//! takes about as long as reading it from memory, so only shallow layers keep theirs.

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::transforms::{self, FILTER_FACTORS, column};
use super::{POINTS, gain};
use crate::backbone::layer::Layer;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::simd::{Panel, Simd, WeightPair};

/// conv3's layers are the largest that are kept.
const MOST_KEPT: usize = 256 * 256;

/// Laid out for the instruction set that made them.
pub struct Weights {
    pub inputs: usize,
    form: Form,
    /// What one integer step is worth, as `[panel][point][output]`.
    steps: Buffer<f32>,
    pub bias: Buffer<f32>,
}

enum Form {
    /// `[panel][point][pair of inputs]`, the order in which they are read.
    Kept(Buffer<i16>),
    Packed(Packed),
}

struct Packed {
    /// `[panel][pair of inputs]`.
    kernels: Buffer<i8>,
    /// Like `steps`.
    gains: Buffer<f32>,
}

/// A panel's 3x3 weights for two inputs, as `[half of the panel][input][tap]`.
type KernelPair<S> = [[[<S as Simd>::Bytes; 9]; 2]; 2];

impl Weights {
    pub fn new<S: Simd>(simd: S, layer: &Layer) -> Self {
        let (inputs, outputs) = (layer.inputs(), layer.outputs());
        let [mut gains, mut steps] = [(); 2].map(|()| Buffer::zeroed(POINTS * outputs));
        let (mut kernels, per_point) = (Buffer::zeroed(9 * inputs * outputs), POINTS * S::PANEL);
        let panels = kernels.par_chunks_mut(9 * inputs * S::PANEL).zip(gains.par_chunks_mut(per_point));
        panels.zip(steps.par_chunks_mut(per_point)).enumerate().for_each(|(panel, ((kernels, gains), steps))| {
            gather::<S>(layer, panel * S::PANEL, kernels);
            let squares = simd.enable(
                #[inline(always)]
                || sum_squares(simd, cast_slice(kernels)),
            );
            for (at, &square) in cast_slice::<_, f32>(&squares).iter().enumerate() {
                let (point, output) = (at / S::PANEL, panel * S::PANEL + at % S::PANEL);
                gains[at] = gain::<S>(square);
                steps[at] = FILTER_FACTORS[point / 6] * FILTER_FACTORS[point % 6] * layer.scales[output] / gains[at];
            }
        });
        let packed = Packed { kernels, gains };
        let form = if inputs * outputs <= MOST_KEPT {
            let mut all = Buffer::zeroed(POINTS * inputs * outputs);
            let columns = cast_slice_mut(&mut all).par_chunks_mut(6 * inputs / 2).enumerate();
            columns.for_each(|(at, pairs)| packed.expand(simd, at / 6, at % 6, pairs));
            Form::Kept(all)
        } else {
            Form::Packed(packed)
        };
        Self { inputs, form, steps, bias: Buffer::copy_of(&layer.bias) }
    }

    #[inline(always)]
    pub fn steps<S: Simd>(&self, panel: usize) -> &[Panel<S>; POINTS] {
        &cast_slice(&self.steps)[panel]
    }

    /// The length of the `scratch` that [`Self::column`] needs.
    pub fn scratch_len(&self) -> usize {
        if let Form::Packed(_) = self.form { 6 * self.inputs / 2 } else { 0 }
    }

    /// A panel at the six points of column `x`.
    pub fn column<'a, S: Simd>(
        &'a self,
        simd: S,
        panel: usize,
        x: usize,
        scratch: &'a mut [WeightPair<S>],
    ) -> Column<'a, S> {
        let (at, length) = (6 * panel + x, self.inputs / 2);
        let part =
            |bytes: &'a [i8], start: usize, len: usize| &bytes[bytes.len().min(start)..bytes.len().min(start + len)];
        match &self.form {
            Form::Kept(all) => {
                let point = length * size_of::<WeightPair<S>>();
                let upcoming = part(cast_slice(all), (6 * at + 1) * point, 6 * point);
                Column { pairs: &cast_slice(all)[6 * at * length..][..6 * length], upcoming }
            }
            Form::Packed(packed) => {
                packed.expand(simd, panel, x, scratch);
                let sixth = length * size_of::<KernelPair<S>>() / 6;
                Column { pairs: scratch, upcoming: part(&packed.kernels, (at + 6) * sixth, sixth) }
            }
        }
    }
}

pub struct Column<'a, S: Simd> {
    /// `[point][pair of inputs]`.
    pub pairs: &'a [WeightPair<S>],
    /// To be fetched while those are multiplied: the points one further on, or a share of the next panel's kernels.
    pub upcoming: &'a [i8],
}

impl Packed {
    fn expand<S: Simd>(&self, simd: S, panel: usize, x: usize, pairs: &mut [WeightPair<S>]) {
        let length = pairs.len() / 6;
        let kernels = &cast_slice(&self.kernels)[panel * length..][..length];
        let gains = &cast_slice(&self.gains)[6 * panel + x];
        simd.enable(
            #[inline(always)]
            || match x {
                0 => expand_column::<S, 0>(simd, kernels, gains, pairs),
                1 => expand_column::<S, 1>(simd, kernels, gains, pairs),
                2 => expand_column::<S, 2>(simd, kernels, gains, pairs),
                3 => expand_column::<S, 3>(simd, kernels, gains, pairs),
                4 => expand_column::<S, 4>(simd, kernels, gains, pairs),
                _ => expand_column::<S, 5>(simd, kernels, gains, pairs),
            },
        );
    }
}

#[inline(always)]
fn expand_column<S: Simd, const X: usize>(
    simd: S,
    kernels: &[KernelPair<S>],
    gains: &[Panel<S>; 6],
    pairs: &mut [WeightPair<S>],
) {
    let mut points = pairs.chunks_exact_mut(kernels.len());
    let mut points = [(); 6].map(|()| points.next().expect("a column has six points"));
    for (at, kernels) in kernels.iter().enumerate() {
        for (half, [even, odd]) in kernels.iter().enumerate() {
            let (even, odd) = (transform(simd, even, X), transform(simd, odd, X));
            for (y, point) in points.iter_mut().enumerate() {
                point[at][half] = simd.round_pairs([even[y], odd[y]], gains[y][half]);
            }
        }
    }
}

#[inline(always)]
fn sum_squares<S: Simd>(simd: S, kernels: &[KernelPair<S>]) -> [Panel<S>; POINTS] {
    let mut squares = [[simd.zero(); 2]; POINTS];
    for (at, kernel) in kernels.as_flattened().as_flattened().iter().enumerate() {
        for (x, squares) in squares.as_chunks_mut::<6>().0.iter_mut().enumerate() {
            for (square, value) in squares.iter_mut().zip(transform(simd, kernel, x)) {
                square[at / 2 % 2] = simd.mul_add(value, value, square[at / 2 % 2]);
            }
        }
    }
    squares
}

/// A panel's kernels, with the inputs paired as rounding pairs a tile's channels: each with its like in the next vector.
fn gather<S: Simd>(layer: &Layer, first: usize, kernels: &mut [i8]) {
    let filters: Vec<_> = (first..first + S::PANEL).map(|output| layer.filter(output)).collect();
    for (at, kernels) in kernels.chunks_exact_mut(9 * S::LANES).enumerate() {
        let (pair, half, odd) = (at / 4, at / 2 % 2, at % 2);
        let input = pair / S::LANES * S::PANEL + odd * S::LANES + pair % S::LANES;
        for (lane, filter) in filters[half * S::LANES..][..S::LANES].iter().enumerate() {
            for (tap, weight) in filter[input].into_iter().enumerate() {
                kernels[tap * S::LANES + lane] = weight;
            }
        }
    }
}

/// The six points of column `x`.
#[inline(always)]
fn transform<S: Simd>(simd: S, kernel: &[S::Bytes; 9], x: usize) -> [S::Floats; 6] {
    let mut rows = [[simd.zero(); 6]; 3];
    for (row, &[a, b, c]) in rows.iter_mut().zip(kernel.as_chunks().0) {
        *row = transforms::filter(simd, [simd.widen(a), simd.widen(b), simd.widen(c)]);
    }
    transforms::filter(simd, column(&rows, x))
}
