//! From 8-bit sheets to conv1_1's maps: the views are cut and normalised on the device.

use std::sync::Arc;

use cubecl::prelude::*;

use super::{Buffer, Four, Maps, byte_at, spread};
use crate::backbone::Layer;
use crate::{InputConvention, View};

/// Neighbouring pixels that one unit computes, sharing each weight.
const RUN: usize = 4;
const OUTPUTS: usize = 64;

pub struct FirstLayer {
    /// `[row][column][colour][output]`, and then the bias. Red comes first whatever the backbone's order.
    weights: Buffer,
    /// Red, green and blue.
    mean: [f32; 3],
}

impl FirstLayer {
    /// Its outputs are multiplied by `gain`.
    pub fn new(client: &Client, layer: &Layer, input: InputConvention, gain: f32) -> Self {
        let channel_of = |colour: usize| if input.blue_first { 2 - colour } else { colour };
        let floats = layer.float_weights();
        let weight = |at: usize| {
            let (tap, channel, output) = (at / OUTPUTS / 3, channel_of(at / OUTPUTS % 3), at % OUTPUTS);
            floats[(output * 3 + channel) * 9 + tap] / input.deviation[channel]
        };
        let weights: Vec<f32> =
            (0..floats.len()).map(weight).chain(layer.bias.iter().copied()).map(|value| gain * value).collect();
        Self {
            weights: Buffer::holding(client, &weights),
            mean: [0, 1, 2].map(|colour| input.mean[channel_of(colour)]),
        }
    }

    pub fn run<F: Float>(&self, client: &Client, views: &[&View]) -> Maps {
        let (pixels, side) = (self.cut(client, views), views[0].side());
        let maps = Maps::empty::<F>(client, views.len(), side, OUTPUTS);
        let units = views.len() * side * side.div_ceil(RUN) * OUTPUTS / 4;
        let (count, size) = spread(client, units);
        unsafe {
            convolve::launch_unchecked::<F>(
                client,
                count,
                size,
                pixels.of::<f32>(),
                self.weights.of::<f32>(),
                maps.values.of::<F>(),
                side,
                units,
            )
        };
        maps
    }

    /// Each sheet goes up once, however many views share it.
    fn cut(&self, client: &Client, views: &[&View]) -> Buffer {
        let (mut sheets, mut placed, mut rows) = (Vec::<u8>::new(), std::collections::HashMap::new(), Vec::new());
        for view in views {
            let first = *placed.entry(Arc::as_ptr(&view.sheet)).or_insert_with(|| {
                sheets.extend_from_slice(&view.sheet);
                sheets.len() - view.sheet.len()
            });
            let each_row = view.inside.iter().enumerate();
            rows.extend(
                each_row.map(|(row, inside)| {
                    [first + 3 * view.row_start(row), inside.start, inside.end].map(|at| at as u32)
                }),
            );
        }
        sheets.resize(sheets.len().next_multiple_of(4), 0);
        let (side, [red, green, blue]) = (views[0].side(), self.mean);
        let units = rows.len() * side;
        let (sheets, rows, pixels) = (
            Buffer::holding(client, &sheets),
            Buffer::holding(client, &rows),
            Buffer::empty::<[f32; 4]>(client, units),
        );
        let (count, size) = spread(client, units);
        unsafe {
            cut::launch_unchecked(
                client,
                count,
                size,
                sheets.of::<u32>(),
                rows.of::<u32>(),
                pixels.of::<f32>(),
                red,
                green,
                blue,
                side,
                units,
            )
        };
        pixels
    }
}

/// `rows` has three numbers for each: its first byte, and where its slice starts and ends.
#[cube(launch_unchecked)]
fn cut(
    sheets: &[u32],
    rows: &[u32],
    pixels: &mut [Four<f32>],
    red: f32,
    green: f32,
    blue: f32,
    side: usize,
    units: usize,
) {
    if ABSOLUTE_POS < units {
        let row = 3 * (ABSOLUTE_POS / side);
        let column = ABSOLUTE_POS % side;
        let mut pixel = Four::new(0.0f32);
        if column >= rows[row + 1] as usize && column < rows[row + 2] as usize {
            let at = rows[row] as usize + 3 * column;
            pixel.insert(0usize, byte_at(sheets, at) as f32 - red);
            pixel.insert(1usize, byte_at(sheets, at + 1) as f32 - green);
            pixel.insert(2usize, byte_at(sheets, at + 2) as f32 - blue);
        }
        pixels[ABSOLUTE_POS] = pixel;
    }
}

/// A unit has four outputs of a run of pixels.
#[cube(launch_unchecked)]
fn convolve<F: Float>(pixels: &[Four<f32>], weights: &[Four<f32>], maps: &mut [Four<F>], side: usize, units: usize) {
    if ABSOLUTE_POS < units {
        let groups = OUTPUTS / 4;
        let runs = side.div_ceil(RUN);
        let group = ABSOLUTE_POS % groups;
        let left = ABSOLUTE_POS / groups % runs * RUN;
        let row = ABSOLUTE_POS / groups / runs;

        let mut sums = Array::<Four<f32>>::new(RUN);
        #[unroll]
        for at in 0..RUN {
            sums[at] = weights[27 * groups + group];
        }
        for down in 0..3usize {
            if row % side + down >= 1 && row % side + down <= side {
                let mut window = Array::<Four<f32>>::new(RUN + 2);
                #[unroll]
                for at in 0..RUN + 2 {
                    window[at] = Four::new(0.0f32);
                    if left + at >= 1 && left + at <= side {
                        window[at] = pixels[(row + down - 1) * side + left + at - 1];
                    }
                }
                #[unroll]
                for tap in 0..9usize {
                    let weight = weights[(9 * down + tap) * groups + group];
                    #[unroll]
                    for at in 0..RUN {
                        sums[at] += weight * Four::new(window[at + tap / 3].extract(tap % 3));
                    }
                }
            }
        }
        #[unroll]
        for at in 0..RUN {
            if left + at < side {
                maps[(row * side + left + at) * groups + group] = Four::cast_from(sums[at].max(Four::new(0.0f32)));
            }
        }
    }
}
