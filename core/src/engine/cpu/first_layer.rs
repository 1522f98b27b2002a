//! conv1_1, computed directly: with three input channels Winograd's transforms cost more than they save.

use std::hint::black_box;
use std::ops::Range;

use super::Panel;
use super::simd::{PANEL, Simd};
use crate::backbone::InputConvention;
use crate::backbone::layer::Layer;
use crate::views::View;

/// Pixels computed together; their twelve sums and two weights fill AVX2's registers.
const RUN: usize = 6;
const TAPS: usize = 27;

pub struct FirstLayer {
    /// For each panel, `[row][column][channel]`.
    weights: Vec<[Panel; TAPS]>,
    bias: Vec<Panel>,
    input: InputConvention,
}

impl FirstLayer {
    pub fn new(layer: &Layer, input: InputConvention) -> Self {
        let mut weights = vec![[Panel::default(); TAPS]; layer.outputs() / PANEL];
        for (at, weight) in layer.float_weights().into_iter().enumerate() {
            let (output, channel, row, column) = (at / 27, at / 9 % 3, at / 3 % 3, at % 3);
            weights[output / PANEL][row * 9 + column * 3 + channel].as_flattened_mut()[output % PANEL] = weight;
        }
        Self { weights, bias: bytemuck::cast_slice(&layer.bias).to_vec(), input }
    }

    /// Convolution, bias and ReLU of a rectangle of a view, as `[row][column][panel]`.
    pub fn run<S: Simd>(&self, simd: S, view: &View, [rows, columns]: &[Range<usize>; 2], output: &mut [Panel]) {
        let pitch = columns.len().next_multiple_of(RUN) + 2;
        let mut padded = vec![[0.0; 3]; pitch * (rows.len() + 2)];
        let panels = self.bias.len();
        // Given constants, the compiler would keep each input for three taps, and run out of registers.
        let offsets = black_box(std::array::from_fn(|tap| tap / 9 * 3 * pitch + tap % 9));
        simd.enable(
            #[inline(always)]
            || {
                for y in rows.start.saturating_sub(1)..view.side().min(rows.end + 1) {
                    let (inside, colours) = view.row(y);
                    let row = &mut padded[(y + 1 - rows.start) * pitch..][..pitch];
                    for x in inside.start.max(columns.start.saturating_sub(1))..inside.end.min(columns.end + 1) {
                        row[x + 1 - columns.start] = self.input.normalise_colour(colours[x]);
                    }
                }
                for (y, row) in output.chunks_mut(columns.len() * panels).enumerate() {
                    for (run, output) in row.chunks_mut(RUN * panels).enumerate() {
                        self.run_of_pixels(simd, padded[y * pitch + run * RUN..].as_flattened(), &offsets, output);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn run_of_pixels<S: Simd>(&self, simd: S, window: &[f32], offsets: &[usize; TAPS], output: &mut [Panel]) {
        let zero = simd.splat(0.0);
        for (panel, (weights, bias)) in self.weights.iter().zip(&self.bias).enumerate() {
            let mut sums = [[simd.load(&bias[0]), simd.load(&bias[1])]; RUN];
            for (weight, &offset) in weights.iter().zip(offsets) {
                let (inputs, weight) =
                    (&window[offset..offset + 3 * RUN - 2], [simd.load(&weight[0]), simd.load(&weight[1])]);
                for (pixel, sums) in sums.iter_mut().enumerate() {
                    let input = simd.splat(inputs[3 * pixel]);
                    sums[0] = simd.mul_add(input, weight[0], sums[0]);
                    sums[1] = simd.mul_add(input, weight[1], sums[1]);
                }
            }
            for (pixel, sums) in sums.into_iter().enumerate() {
                if let Some(slot) = output.get_mut(pixel * self.bias.len() + panel) {
                    *slot = [simd.store(simd.max(sums[0], zero)), simd.store(simd.max(sums[1], zero))];
                }
            }
        }
    }
}
