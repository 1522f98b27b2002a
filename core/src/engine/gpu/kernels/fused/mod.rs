//! A whole layer in one kernel on tensor cores: f16 with f32 sums, bias, ReLU and pooling.

mod convolve;
mod finish;
mod settings;
mod staging;
mod tiling;

use cubecl::prelude::*;
use half::f16;

pub use self::settings::{Setting, Settings};
use self::tiling::{WORD_HALVES, filter_pitch};
use super::{Buffer, Convolution, Maps, byte_at, spread};
use crate::backbone::layer::Layer;

/// Just under f16's largest value, where some devices stop in place of going to infinity.
pub const LARGEST_HALF: f32 = 65_000.0;

pub struct Fused {
    /// `[input block][output][column][row][input]`, with each output padded to its
    /// [`filter_pitch`].
    weights: Buffer,
    bias: Buffer,
    overflow: Buffer,
    outputs: usize,
    settings: Settings,
}

impl Fused {
    /// Its input is `gain` times the true one, and so is its output.
    pub fn new(
        client: &Client,
        layer: &Layer,
        gain: f32,
        overflow: &Buffer,
        settings: Settings,
    ) -> Self {
        let inputs = layer.inputs();
        let outputs = layer.outputs();
        let tile = settings.tile();
        let weights = Buffer::empty::<[f16; WORD_HALVES]>(
            client,
            inputs / tile * outputs * filter_pitch(tile),
        );
        let steps = Buffer::holding(client, layer.steps());
        let scales = Buffer::holding(client, &layer.scales);
        let steps = steps.of::<u32>();
        let scales = scales.of::<f32>();
        let target = weights.of::<f16>();
        let (count, size) = spread(client, inputs * outputs);
        unsafe {
            arrange::launch_unchecked(
                client, count, size, steps, scales, target, inputs, outputs, tile,
            )
        };
        let bias: Vec<_> = layer
            .bias
            .iter()
            .map(|bias| f16::from_f32(gain * bias).to_bits())
            .collect();
        Self {
            weights,
            bias: Buffer::holding(client, &bias),
            overflow: overflow.clone(),
            outputs,
            settings,
        }
    }
}

impl Convolution for Fused {
    type Value = f16;

    fn block(&self) -> Option<usize> {
        Some(self.settings.tile())
    }

    fn run(&self, client: &Client, maps: &Maps, pooled: bool) -> Maps {
        let &Maps {
            views,
            side,
            channels,
            block,
            ..
        } = maps;
        let window = if pooled { 2 } else { 1 };
        let result = Maps {
            block,
            ..Maps::empty::<f16>(client, views, side / window, self.outputs)
        };
        let (tiling, [x, y, z]) = self.settings.plan(views, side, self.outputs, window);
        unsafe {
            convolve::convolve::launch_unchecked(
                client,
                CubeCount::Static(x as u32, y as u32, z as u32),
                CubeDim::new_1d(tiling.units() as u32),
                maps.values.of::<u32>(),
                self.weights.of::<u32>(),
                self.bias.of::<u32>(),
                result.values.of::<u32>(),
                self.overflow.of::<u32>(),
                convolve::ShapeLaunch::new(
                    views,
                    side,
                    channels / block,
                    self.outputs / block,
                    window,
                ),
                tiling,
            )
        };
        result
    }
}

/// A unit turns the nine int8 weights from one input to one output into halves.
#[cube(launch_unchecked)]
fn arrange(
    steps: &[u32],
    scales: &[f32],
    weights: &mut [f16],
    inputs: usize,
    outputs: usize,
    #[comptime] tile: usize,
) {
    if ABSOLUTE_POS < inputs * outputs {
        let input = ABSOLUTE_POS % inputs;
        let output = ABSOLUTE_POS / inputs;
        let first = (input / tile * outputs + output) * comptime!(WORD_HALVES * filter_pitch(tile))
            + input % tile;
        #[unroll]
        for tap in 0..9usize {
            let step = (byte_at(steps, 9 * ABSOLUTE_POS + tap) ^ 128) as f32 - 128.0;
            weights[first + comptime!((tap % 3 * 3 + tap / 3) * tile)] =
                f16::cast_from(step * scales[output]);
        }
    }
}
