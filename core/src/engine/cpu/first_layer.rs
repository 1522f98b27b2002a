//! conv1_1, computed directly: with three input channels Winograd's transforms cost more than they save.

use rayon::prelude::*;

use super::Panel;
use super::simd::{PANEL, Simd};
use crate::backbone::Layer;

/// Pixels computed together; their twelve sums and two weights fill AVX2's registers.
const RUN: usize = 6;

pub struct FirstLayer {
    /// For each panel, `[row][column * 3 + channel]`.
    weights: Vec<[[Panel; 9]; 3]>,
    bias: Vec<Panel>,
}

impl FirstLayer {
    pub fn new(layer: &Layer) -> Self {
        let mut weights = vec![[[Panel::default(); 9]; 3]; layer.outputs() / PANEL];
        for (at, weight) in layer.float_weights().into_iter().enumerate() {
            let (output, channel, row, column) = (at / 27, at / 9 % 3, at / 3 % 3, at % 3);
            weights[output / PANEL][row][column * 3 + channel].as_flattened_mut()[output % PANEL] = weight;
        }
        Self { weights, bias: bytemuck::cast_slice(&layer.bias).to_vec() }
    }

    /// Convolution, bias and ReLU of one square of pixels.
    pub fn run<S: Simd>(&self, simd: S, side: usize, mut pixels: impl Iterator<Item = [f32; 3]>, output: &mut [Panel]) {
        let pitch = side.next_multiple_of(RUN) + 2;
        let mut padded = vec![[0.0; 3]; pitch * (side + 2)];
        for row in padded.chunks_mut(pitch).skip(1).take(side) {
            row[1..=side].iter_mut().zip(&mut pixels).for_each(|(slot, pixel)| *slot = pixel);
        }
        let panels = self.bias.len();
        output.par_chunks_mut(side * panels).enumerate().for_each(|(y, row)| {
            simd.enable(
                #[inline(always)]
                || {
                    for (run, output) in row.chunks_mut(RUN * panels).enumerate() {
                        self.run_of_pixels(simd, &padded[y * pitch + run * RUN..], pitch, output);
                    }
                },
            );
        });
    }

    #[inline(always)]
    fn run_of_pixels<S: Simd>(&self, simd: S, window: &[[f32; 3]], pitch: usize, output: &mut [Panel]) {
        let zero = simd.splat(0.0);
        for (panel, (weights, bias)) in self.weights.iter().zip(&self.bias).enumerate() {
            let mut sums = [[simd.load(&bias[0]), simd.load(&bias[1])]; RUN];
            for (row, weights) in weights.iter().enumerate() {
                let inputs = window[row * pitch..][..RUN + 2].as_flattened();
                for (at, weight) in weights.iter().enumerate() {
                    let weight = [simd.load(&weight[0]), simd.load(&weight[1])];
                    for (pixel, sums) in sums.iter_mut().enumerate() {
                        let input = simd.splat(inputs[pixel * 3 + at]);
                        sums[0] = simd.mul_add(input, weight[0], sums[0]);
                        sums[1] = simd.mul_add(input, weight[1], sums[1]);
                    }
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
