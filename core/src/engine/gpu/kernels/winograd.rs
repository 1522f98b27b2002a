//! 3x3 convolution by Winograd's F(4x4, 3x3) in float32, for devices with no tensor cores.
//!
//! At the points 0, ±1, ±2 and infinity, int8 weights transform into whole numbers under 6,224. So
//! they are held exactly in 16 bits, and the transform's fractions wait for the last kernel, which
//! also does the scale, bias, ReLU and pooling.

use cubecl::prelude::*;

use super::products::{OFFSET, Staging, multiply};
use super::{Buffer, Convolution, Maps, byte_at, spread};
use crate::backbone::LAYERS;
use crate::backbone::layer::Layer;

const POINTS: usize = 36;

pub struct Winograd {
    /// Packed as [`multiply`] reads them.
    weights: Buffer,
    /// Each output's scale and bias.
    finishing: Buffer,
    outputs: usize,
    staging: Staging,
}

impl Winograd {
    pub fn new(client: &Client, layer: &Layer, staging: Staging) -> Self {
        let inputs = layer.inputs();
        let outputs = layer.outputs();
        let steps = Buffer::holding(client, layer.steps());
        let weights = Buffer::empty::<u16>(client, POINTS * inputs * outputs);
        let (count, size) = spread(client, inputs * outputs / 2);
        unsafe {
            transform_weights::launch_unchecked(
                client,
                count,
                size,
                steps.of::<u32>(),
                weights.of::<u32>(),
                inputs,
                outputs / 2,
            )
        };
        let finishing: Vec<[f32; 2]> = layer
            .scales
            .iter()
            .zip(&layer.bias)
            .map(|(&scale, &bias)| [scale, bias])
            .collect();
        Self {
            weights,
            finishing: Buffer::holding(client, &finishing),
            outputs,
            staging,
        }
    }
}

impl Convolution for Winograd {
    type Value = f32;

    fn view_bytes(side: usize) -> usize {
        POINTS * side.div_ceil(4).pow(2) * LAYERS[0].outputs * size_of::<f32>()
    }

    fn run(&self, client: &Client, maps: &Maps, pooled: bool) -> Maps {
        let &Maps {
            views,
            side,
            channels: inputs,
            ..
        } = maps;
        let outputs = self.outputs;
        let result =
            Maps::empty::<f32>(client, views, if pooled { side / 2 } else { side }, outputs);
        // Pooling drops an odd last row and column, so no tile is spent on them.
        let across = result.side.div_ceil(if pooled { 2 } else { 4 });
        let tiles = views * across * across;
        let [points, products] = [inputs, outputs]
            .map(|channels| Buffer::empty::<f32>(client, POINTS * tiles * channels));

        let (count, size) = spread(client, tiles * inputs);
        unsafe {
            transform_tiles::launch_unchecked(
                client,
                count,
                size,
                maps.values.of::<f32>(),
                points.of::<f32>(),
                side,
                across,
                inputs,
                tiles * inputs,
            )
        };

        multiply(
            client,
            [&points, &self.weights, &products],
            [POINTS, tiles, inputs, outputs],
            self.staging,
        );

        let (count, size) = spread(client, tiles * outputs);
        let finishing = self.finishing.of::<f32>();
        let target = result.values.of::<f32>();
        unsafe {
            finish_tiles::launch_unchecked(
                client,
                count,
                size,
                products.of::<f32>(),
                finishing,
                target,
                result.side,
                across,
                outputs,
                tiles * outputs,
                pooled,
            )
        };
        result
    }
}

/// One of the one-dimensional transforms, in place on a row or column of a 6x6 array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Transform {
    Weights,
    Inputs,
    Products,
}

#[cube]
fn transform_line(
    tile: &mut Array<f32>,
    #[comptime] first: usize,
    #[comptime] step: usize,
    #[comptime] transform: Transform,
) {
    let a = tile[first];
    let b = tile[first + step];
    let c = tile[first + 2 * step];
    let d = tile[first + 3 * step];
    let e = tile[first + 4 * step];
    let f = tile[first + 5 * step];
    match transform {
        Transform::Weights => {
            tile[first + step] = a + b + c;
            tile[first + 2 * step] = a - b + c;
            tile[first + 3 * step] = a + 2.0 * b + 4.0 * c;
            tile[first + 4 * step] = a - 2.0 * b + 4.0 * c;
            tile[first + 5 * step] = c;
        }
        Transform::Inputs => {
            tile[first] = 4.0 * a - 5.0 * c + e;
            tile[first + step] = (e - 4.0 * c) + (d - 4.0 * b);
            tile[first + 2 * step] = (e - 4.0 * c) - (d - 4.0 * b);
            tile[first + 3 * step] = (e - c) + 2.0 * (d - b);
            tile[first + 4 * step] = (e - c) - 2.0 * (d - b);
            tile[first + 5 * step] = 4.0 * b - 5.0 * d + f;
        }
        Transform::Products => {
            let near_even = (b + c) * comptime!(-1.0f32 / 6.0);
            let near_odd = (b - c) * comptime!(-1.0f32 / 6.0);
            let far_even = (d + e) * comptime!(1.0f32 / 24.0);
            let far_odd = (d - e) * comptime!(1.0f32 / 24.0);
            tile[first] = 0.25 * a + near_even + far_even;
            tile[first + step] = near_odd + 2.0 * far_odd;
            tile[first + 2 * step] = near_even + 4.0 * far_even;
            tile[first + 3 * step] = near_odd + 8.0 * far_odd + f;
        }
    }
}

#[cube]
fn transform_tile(tile: &mut Array<f32>, #[comptime] transform: Transform) {
    #[unroll]
    for row in 0..6usize {
        transform_line(tile, 6 * row, 1usize, transform);
    }
    #[unroll]
    for column in 0..6usize {
        transform_line(tile, column, 6usize, transform);
    }
}

#[cube]
fn transformed_kernel(steps: &[u32], first: usize) -> Array<f32> {
    let mut tile = Array::<f32>::new(POINTS);
    #[unroll]
    for at in 0..POINTS {
        tile[at] = 0.0;
    }
    #[unroll]
    for tap in 0..9usize {
        tile[tap / 3 * 6 + tap % 3] = (byte_at(steps, first + tap) ^ 128) as f32 - 128.0;
    }
    transform_tile(&mut tile, Transform::Weights);
    tile
}

#[cube(launch_unchecked)]
fn transform_weights(steps: &[u32], weights: &mut [u32], inputs: usize, words: usize) {
    if ABSOLUTE_POS < inputs * words {
        let word = ABSOLUTE_POS % words;
        let first = ((word / 4 * 8 + word % 4) * inputs + ABSOLUTE_POS / words) * 9;
        let low = transformed_kernel(steps, first);
        let high = transformed_kernel(steps, first + 4 * inputs * 9);
        #[unroll]
        for point in 0..POINTS {
            weights[point * inputs * words + ABSOLUTE_POS] =
                (low[point] + OFFSET) as u32 | ((high[point] + OFFSET) as u32) << 16;
        }
    }
}

/// A unit has one channel of one tile. `points` is `[point][tile][channel]`.
#[cube(launch_unchecked)]
fn transform_tiles(
    maps: &[f32],
    points: &mut [f32],
    side: usize,
    across: usize,
    channels: usize,
    units: usize,
) {
    if ABSOLUTE_POS < units {
        let number = ABSOLUTE_POS / channels;
        let first_row = number / (across * across) * side;
        let mut tile = Array::<f32>::new(POINTS);
        #[unroll]
        for at in 0..POINTS {
            // Counted from 1, so that the padding is not negative.
            let y = number / across % across * 4 + at / 6;
            let x = number % across * 4 + at % 6;
            tile[at] = 0.0;
            if y >= 1 && y <= side && x >= 1 && x <= side {
                tile[at] =
                    maps[((first_row + y - 1) * side + x - 1) * channels + ABSOLUTE_POS % channels];
            }
        }
        transform_tile(&mut tile, Transform::Inputs);
        #[unroll]
        for point in 0..POINTS {
            points[point * units + ABSOLUTE_POS] = tile[point];
        }
    }
}

/// A unit has one channel of one tile. `side` is that of the maps that it writes.
#[cube(launch_unchecked)]
fn finish_tiles(
    products: &[f32],
    finishing: &[f32],
    maps: &mut [f32],
    side: usize,
    across: usize,
    channels: usize,
    units: usize,
    #[comptime] pooled: bool,
) {
    if ABSOLUTE_POS < units {
        let number = ABSOLUTE_POS / channels;
        let channel = ABSOLUTE_POS % channels;
        let scale = finishing[2 * channel];
        let bias = finishing[2 * channel + 1];
        let mut tile = Array::<f32>::new(POINTS);
        #[unroll]
        for point in 0..POINTS {
            tile[point] = scale * products[point * units + ABSOLUTE_POS];
        }
        transform_tile(&mut tile, Transform::Products);

        let window = comptime!(if pooled { 2usize } else { 1usize });
        let size = comptime!(4 / window);
        #[unroll]
        for at in 0..size * size {
            let mut value = 0.0f32;
            #[unroll]
            for within in 0..window * window {
                value = value.max(
                    tile[(at / size * window + within / 2) * 6 + at % size * window + within % 2]
                        + bias,
                );
            }
            let y = number / across % across * size + at / size;
            let x = number % across * size + at % size;
            if y < side && x < side {
                maps[((number / (across * across) * side + y) * side + x) * channels + channel] =
                    value;
            }
        }
    }
}
