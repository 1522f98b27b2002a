//! 3x3 convolution by Winograd's F(4x4, 3x3), with 16-bit integer products.
//!
//! The transforms are in floats. At each of the 36 points, a tile's channels and an output's
//! weights are both scaled to length [`LENGTH`] and rounded. By Cauchy-Schwarz their dot product is
//! then under 2^30, so no input can overflow it and nothing needs calibrating. The scales belong to
//! the tile, so a view's result does not depend on its batch or on the number of threads.

mod tiles;
mod transforms;
mod weights;

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

pub use self::tiles::Grid;
use self::tiles::{Place, Scattered, Source, Target};
pub use self::weights::Weights;
use super::Panel;
use super::buffer::Buffer;
use super::fill::Fill;
use super::simd::{LANES, PANEL, Simd, WeightPair};

const POINTS: usize = 36;
/// `i16::MAX`, less room for rounding.
const LENGTH: f32 = 32_700.0;
/// Tiles multiplied at once; their twelve sums and two weights fill AVX2's registers.
const ROWS: usize = 6;

/// The factor that brings a vector with this sum of squares to [`LENGTH`].
#[inline(always)]
fn gain(squares: f32) -> f32 {
    LENGTH / (squares + 1e-30).sqrt()
}

/// Buffers that outlive a layer, lent to whichever thread needs one.
#[derive(Default)]
pub struct Workspace {
    rounded: Pool<[i16; PANEL]>,
    floats: Pool<Panel>,
}

#[derive(Default)]
struct Pool<T>(Mutex<Vec<Buffer<T>>>);

impl<T: bytemuck::Pod + Default> Pool<T> {
    fn lend<R>(&self, len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
        let lock = || self.0.lock().expect("nothing panics while holding the pool");
        let mut buffer = lock().pop().unwrap_or_default();
        let result = work(buffer.take(len));
        lock().push(buffer);
        result
    }
}

/// Convolution, bias, ReLU and any pooling of a batch of maps, each of which has its fill.
pub fn convolve<S: Simd>(
    simd: S,
    weights: &Weights,
    grid: Grid,
    fills: &[Fill],
    input: &[Panel],
    output: &mut [Panel],
    workspace: &Workspace,
) {
    let padding = vec![Panel::default(); weights.inputs / PANEL];
    let (tiles, copies) = grid.plan(fills);
    let job = Job {
        simd,
        weights,
        source: Source { maps: input, grid, padding: &padding },
        target: Target { maps: Scattered::new(output), grid, bias: &weights.bias },
        workspace,
    };
    let blocks = tiles.len().div_ceil(block_tiles(weights.inputs));
    // With few blocks, a thread that has run out helps with another's.
    let shared = blocks < 4 * rayon::current_num_threads();
    let run = |block| job.run_block(&tiles[share(tiles.len(), blocks, block)], shared);
    (0..blocks).into_par_iter().with_max_len(1).for_each(run);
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

struct Job<'a, S> {
    simd: S,
    weights: &'a Weights,
    source: Source<'a>,
    target: Target<'a>,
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
        self.workspace.rounded.lend(POINTS * count * self.weights.inputs / PANEL, |rounded| {
            let steps = self.round_tiles(tiles, rounded, shared);
            let groups = count.div_ceil(ROWS);
            let block = Block {
                pairs: bytemuck::cast_slice(rounded),
                steps: &steps,
                places: tiles,
                groups: (0..groups).map(|group| share(count, groups, group)).collect(),
            };
            let panels = self.weights.bias.len();
            if shared {
                (0..panels).into_par_iter().with_max_len(1).for_each(|panel| self.run_panels(&block, panel..panel + 1));
            } else {
                self.run_panels(&block, 0..panels);
            }
        });
    }

    fn round_tiles(&self, tiles: &[Place], rounded: &mut [[i16; PANEL]], shared: bool) -> Vec<[f32; POINTS]> {
        let (rounded, count) = (Scattered::new(rounded), tiles.len());
        let mut steps = vec![[0.0; POINTS]; count];
        let round = |first: usize, steps: &mut [[f32; POINTS]]| {
            self.workspace.floats.lend(POINTS * self.weights.inputs / PANEL, |scratch| {
                let scratch: &mut [[[f32; LANES]; POINTS]] = bytemuck::cast_slice_mut(scratch);
                self.simd.enable(
                    #[inline(always)]
                    || {
                        for (slot, steps) in (first..).zip(steps) {
                            let tile = tiles[slot];
                            // SAFETY: each slot belongs to one chunk of `steps`, and so to one thread.
                            *steps =
                                unsafe { self.source.round_tile(self.simd, tile, scratch, &rounded, [slot, count]) };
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
        self.workspace.floats.lend(POINTS * block.places.len(), |products| {
            let products: &mut [[Panel; POINTS]] = products.as_chunks_mut().0;
            for panel in panels {
                self.simd.enable(
                    #[inline(always)]
                    || self.multiply(block, panel, products),
                );
                self.simd.enable(
                    #[inline(always)]
                    || {
                        for (place, products) in block.places.iter().zip(&*products) {
                            // SAFETY: each panel of each block is run once.
                            unsafe { self.target.finish_tile(self.simd, *place, panel, products) };
                        }
                    },
                );
            }
        });
    }

    #[inline(always)]
    fn multiply(&self, block: &Block, panel: usize, products: &mut [[Panel; POINTS]]) {
        let (length, all_weights) = (self.weights.inputs / 2, &self.weights.pairs[..]);
        let fetch = length.div_ceil(block.groups.len());
        for point in 0..POINTS {
            let (weights, rest) = all_weights[(panel * POINTS + point) * length..].split_at(length);
            for (index, group) in block.groups.iter().enumerate() {
                let product = Product {
                    rows: &block.pairs[(point * products.len() + group.start) * length..],
                    weights,
                    // Each group fetches its share of the next point's weights.
                    upcoming: rest.get(index * fetch..(index + 1) * fetch).unwrap_or(&weights[..0]),
                    tile_steps: &block.steps[group.clone()],
                    weight_steps: &self.weights.steps[panel][point],
                    point,
                };
                let products = &mut products[group.clone()];
                match group.len() {
                    1 => product.run::<S, 1>(self.simd, products),
                    2 => product.run::<S, 2>(self.simd, products),
                    3 => product.run::<S, 3>(self.simd, products),
                    4 => product.run::<S, 4>(self.simd, products),
                    5 => product.run::<S, 5>(self.simd, products),
                    _ => product.run::<S, ROWS>(self.simd, products),
                }
            }
        }
    }
}

/// A group of tiles times a panel, at one point.
struct Product<'a> {
    rows: &'a [[i16; 2]],
    weights: &'a [WeightPair],
    upcoming: &'a [WeightPair],
    tile_steps: &'a [[f32; POINTS]],
    weight_steps: &'a Panel,
    point: usize,
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd, const TILES: usize>(&self, simd: S, products: &mut [[Panel; POINTS]]) {
        let (products, tile_steps) = (&mut products[..TILES], &self.tile_steps[..TILES]);
        let sums = simd.dot_products::<TILES>(self.rows, self.weights, self.upcoming);
        for tile in 0..TILES {
            let tile_step = simd.splat(tile_steps[tile][self.point]);
            for half in 0..2 {
                let step = simd.mul(tile_step, simd.load(&self.weight_steps[half]));
                products[tile][self.point][half] = simd.store(simd.mul(sums[tile][half], step));
            }
        }
    }
}
