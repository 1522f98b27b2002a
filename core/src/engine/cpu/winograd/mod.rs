//! 3x3 convolution by Winograd's F(4x4, 3x3), with 16-bit products.
//!
//! The transforms are in floats. At each of the 36 points, a tile's channels and an output's
//! weights are both scaled to one length and rounded. By Cauchy-Schwarz their dot product is
//! then under its square, so no input can overflow it and nothing needs calibrating. The scales belong to
//! the tile, so a view's result does not depend on its batch or on the number of threads.

mod source;
mod target;
mod tiles;
mod transforms;
mod weights;

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use self::source::Source;
use self::target::Target;
pub use self::tiles::Grid;
use self::tiles::Place;
use self::weights::Column;
pub use self::weights::Weights;
use super::buffer::{Pool, Scattered};
use super::fill::Fill;
use super::first_layer::FirstLayer;
use super::simd::{Panel, Simd, WeightPair};
use crate::views::View;

const POINTS: usize = 36;
/// Tiles multiplied at once; their twelve sums and two weights fill AVX2's registers.
const ROWS: usize = 6;
/// The tiles down and across a patch of conv1_1. Its 30 columns are five of that layer's runs.
const PATCH: [usize; 2] = [4, 7];

/// The factor that brings a vector with this sum of squares to its rounding's length.
#[inline(always)]
fn gain<S: Simd>(squares: f32) -> f32 {
    S::ROUNDING.length / (squares + 1e-30).sqrt()
}

/// Buffers that outlive a layer, lent to whichever thread needs one.
#[derive(Default)]
pub struct Workspace {
    rounded: Pool,
    floats: Pool,
    weights: Pool,
}

/// What a layer reads.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Maps(&'a [f32]),
    /// conv1_1's maps fit no cache, so each block of conv1_2 computes just the patch that it needs.
    FirstLayer(&'a FirstLayer, &'a [View]),
}

/// Convolution, bias, ReLU and any pooling of a batch of maps, each of which has its fill.
pub fn convolve<S: Simd>(
    simd: S,
    weights: &Weights,
    grid: Grid,
    fills: &[Fill],
    input: Input,
    output: &mut [f32],
    workspace: &Workspace,
) {
    let padding = vec![[simd.zero(); 2]; weights.inputs / S::PANEL];
    let (mut tiles, copies) = grid.plan(fills);
    let job = Job {
        simd,
        weights,
        input,
        padding: &padding,
        target: Target { maps: Scattered::new(cast_slice_mut(output)), grid, bias: cast_slice(&weights.bias) },
        workspace,
    };
    let blocks: Vec<_> = match input {
        Input::Maps(_) => {
            let blocks = tiles.len().div_ceil(block_tiles(weights.inputs));
            (0..blocks).map(|block| &tiles[share(tiles.len(), blocks, block)]).collect()
        }
        Input::FirstLayer(..) => {
            let patch = |&[map, row, column]: &Place| [map, row / PATCH[0], column / PATCH[1]];
            tiles.sort_by_key(patch);
            tiles.chunk_by(|a, b| patch(a) == patch(b)).collect()
        }
    };
    // With few blocks, a thread that has run out helps with another's.
    let shared = blocks.len() < 4 * rayon::current_num_threads();
    blocks.into_par_iter().with_max_len(1).for_each(|tiles| job.run_block(tiles, shared));
    // SAFETY: each copy has its own target, and no target is a source.
    copies.into_par_iter().for_each(|tiles| unsafe { job.target.copy_tile(tiles) });
}

/// Shallow layers keep a block in L2. Deep ones have weights too large for any cache, and spread
/// each reading of them over more tiles.
fn block_tiles(inputs: usize) -> usize {
    match inputs {
        0..=128 => 24,
        129..=256 => 60,
        _ => 96,
    }
}

/// Part `index` of `0..total` cut into `parts` nearly equal ranges.
#[inline(always)]
fn share(total: usize, parts: usize, index: usize) -> Range<usize> {
    total * index / parts..total * (index + 1) / parts
}

struct Job<'a, S: Simd> {
    simd: S,
    weights: &'a Weights,
    input: Input<'a>,
    padding: &'a [Panel<S>],
    target: Target<'a, S>,
    workspace: &'a Workspace,
}

/// A run of tiles at the Winograd points.
struct Block<'a> {
    /// `[point][tile][pair of channels]`.
    pairs: &'a [[i16; 2]],
    steps: &'a [[f32; POINTS]],
    places: &'a [Place],
    /// The tiles that are multiplied at once.
    groups: Vec<Range<usize>>,
}

impl<S: Simd> Job<'_, S> {
    fn run_block(&self, tiles: &[Place], shared: bool) {
        let count = tiles.len();
        self.workspace.rounded.lend(POINTS * count * self.weights.inputs / S::PANEL, |rounded| {
            let steps = self.with_source(tiles, |source| self.round_tiles(source, tiles, rounded, shared));
            let groups = count.div_ceil(ROWS);
            let block = Block {
                pairs: cast_slice(rounded),
                steps: &steps,
                places: tiles,
                groups: (0..groups).map(|group| share(count, groups, group)).collect(),
            };
            let panels = self.target.bias.len();
            if shared {
                (0..panels).into_par_iter().with_max_len(1).for_each(|panel| self.run_panels(&block, panel..panel + 1));
            } else {
                self.run_panels(&block, 0..panels);
            }
        });
    }

    fn with_source<R>(&self, tiles: &[Place], work: impl FnOnce(&Source<S>) -> R) -> R {
        let (grid, padding, map) = (self.target.grid, self.padding, tiles[0][0]);
        match self.input {
            Input::Maps(pixels) => {
                work(&Source { pixels: cast_slice(pixels), corner: [0; 3], pitch: grid.side, grid, padding })
            }
            Input::FirstLayer(layer, views) => {
                let patch @ [rows, columns] = &grid.footprint(tiles);
                self.workspace.floats.lend(rows.len() * columns.len() * padding.len(), |pixels| {
                    layer.run(self.simd, &views[map], patch, cast_slice_mut(pixels));
                    work(&Source {
                        pixels,
                        corner: [map, rows.start, columns.start],
                        pitch: columns.len(),
                        grid,
                        padding,
                    })
                })
            }
        }
    }

    fn round_tiles(
        &self,
        source: &Source<S>,
        tiles: &[Place],
        rounded: &mut [S::Pairs],
        shared: bool,
    ) -> Vec<[f32; POINTS]> {
        let (rounded, count) = (Scattered::new(rounded), tiles.len());
        let mut steps = vec![[0.0; POINTS]; count];
        let round = |first: usize, steps: &mut [[f32; POINTS]]| {
            self.workspace.floats.lend(self.weights.inputs / S::LANES, |scratch| {
                self.simd.enable(
                    #[inline(always)]
                    || {
                        for (slot, steps) in (first..).zip(steps) {
                            let tile = tiles[slot];
                            // SAFETY: each slot belongs to one chunk of `steps`, and so to one thread.
                            *steps = unsafe { source.round_tile(self.simd, tile, scratch, &rounded, [slot, count]) };
                        }
                    },
                );
            });
        };
        if shared {
            steps.par_chunks_mut(2).enumerate().for_each(|(chunk, steps)| round(2 * chunk, steps));
        } else {
            round(0, &mut steps);
        }
        steps
    }

    fn run_panels(&self, block: &Block, panels: Range<usize>) {
        self.workspace.floats.lend(block.places.len(), |products| {
            for panel in panels {
                self.workspace.weights.lend(self.weights.scratch_len(), |scratch| {
                    for x in 0..6 {
                        let column = self.weights.column(self.simd, panel, x, scratch);
                        self.simd.enable(
                            #[inline(always)]
                            || self.multiply(block, panel, x, column, products),
                        );
                    }
                });
                self.simd.enable(
                    #[inline(always)]
                    || {
                        // SAFETY: each panel of each block is run once.
                        unsafe { self.target.finish(self.simd, block.places, panel, products) }
                    },
                );
            }
        });
    }

    /// At the six points of column `x`.
    #[inline(always)]
    fn multiply(&self, block: &Block, panel: usize, x: usize, column: Column<S>, products: &mut [[Panel<S>; POINTS]]) {
        let (length, steps) = (self.weights.inputs / 2, self.weights.steps::<S>(panel));
        let fetch = column.upcoming.len() / (6 * block.groups.len());
        for (y, point) in (6 * x..6 * x + 6).enumerate() {
            for (index, group) in block.groups.iter().enumerate() {
                let product = Product::<S> {
                    rows: &block.pairs[(point * products.len() + group.start) * length..],
                    weights: &column.pairs[y * length..][..length],
                    upcoming: &column.upcoming[(y * block.groups.len() + index) * fetch..][..fetch],
                    tile_steps: &block.steps[group.clone()],
                    weight_steps: &steps[point],
                    point,
                };
                let products = &mut products[group.clone()];
                match group.len() {
                    1 => product.run::<1>(self.simd, products),
                    2 => product.run::<2>(self.simd, products),
                    3 => product.run::<3>(self.simd, products),
                    4 => product.run::<4>(self.simd, products),
                    5 => product.run::<5>(self.simd, products),
                    _ => product.run::<ROWS>(self.simd, products),
                }
            }
        }
    }
}

/// A group of tiles times a panel, at one point.
struct Product<'a, S: Simd> {
    rows: &'a [[i16; 2]],
    weights: &'a [WeightPair<S>],
    upcoming: &'a [i8],
    tile_steps: &'a [[f32; POINTS]],
    weight_steps: &'a Panel<S>,
    point: usize,
}

impl<S: Simd> Product<'_, S> {
    #[inline(always)]
    fn run<const TILES: usize>(&self, simd: S, products: &mut [[Panel<S>; POINTS]]) {
        let (products, tile_steps) = (&mut products[..TILES], &self.tile_steps[..TILES]);
        let sums = simd.dot_products::<TILES>(self.rows, self.weights, self.upcoming);
        for tile in 0..TILES {
            let tile_step = simd.splat(tile_steps[tile][self.point]);
            for half in 0..2 {
                let step = simd.mul(tile_step, self.weight_steps[half]);
                products[tile][self.point][half] = simd.mul(sums[tile][half], step);
            }
        }
    }
}
