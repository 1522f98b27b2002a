//! Multiplying a block's tiles by a panel's weights.

use std::ops::Range;

use super::scheme::{LineScales, Points, Scheme};
use super::share;
use super::weights::{Line, Scales, words_before};
use crate::engine::cpu::simd::{Operands, Panel, Simd, Word};

/// A run of tiles at a scheme's points.
pub struct RoundedTiles<'a, const N: usize> {
    inputs: usize,
    /// `[point][tile][word]`.
    words: &'a [Word],
    /// What one integer step of each tile is worth.
    steps: &'a [[LineScales; N]],
    /// The tiles that are multiplied at once.
    groups: Vec<Range<usize>>,
}

impl<'a, const N: usize> RoundedTiles<'a, N> {
    pub fn new<S: Simd>(inputs: usize, words: &'a [Word], steps: &'a [[LineScales; N]]) -> Self {
        let groups = steps.len().div_ceil(S::ROWS);
        let groups = (0..groups)
            .map(|group| share(steps.len(), groups, group))
            .collect();
        Self {
            inputs,
            words,
            steps,
            groups,
        }
    }

    /// Fills one line of each tile's `products`. They are still to be scaled by the weights' steps.
    /// `meanwhile` is told of each group of tiles and each point before they are multiplied, so
    /// that it can spread its prefetches thinly.
    #[inline(always)]
    pub fn multiply<S: Simd>(
        &self,
        scheme: impl Scheme<S, N>,
        line: usize,
        weights: Line<S>,
        scales: &Scales<S, N>,
        products: &mut [Points<Panel<S>, N>],
        meanwhile: impl Fn(Range<usize>, usize),
    ) {
        let Line {
            mut words,
            upcoming,
        } = weights;
        let stride = upcoming.len() / (words.len() * self.groups.len());
        let mut upcoming = upcoming.as_ptr();
        for x in 0..N {
            let point = N * line + x;
            let start = words_before(scheme, self.inputs, point);
            let length = words_before(scheme, self.inputs, point + 1) - start;
            let weights = words
                .split_off(..length)
                .expect("a line has all its points");
            for group in &self.groups {
                meanwhile(group.clone(), point);
                let product = Product {
                    operands: Operands {
                        rows: &self.words[start * self.steps.len() + group.start * length..],
                        weights,
                        upcoming,
                        stride,
                    },
                    start: &scales.starts[line][x],
                    steps: &self.steps[group.clone()],
                    products: &mut products[group.clone()],
                    line,
                    x,
                };
                upcoming = upcoming.wrapping_add(stride * length);
                match group.len() {
                    1 => product.run::<1>(scheme),
                    2 => product.run::<2>(scheme),
                    3 => product.run::<3>(scheme),
                    4 => product.run::<4>(scheme),
                    6 if S::ROWS == 6 => product.run::<6>(scheme),
                    _ => product.run::<5>(scheme),
                }
            }
        }
    }
}

/// A group of tiles times a panel, at one point.
struct Product<'a, S: Simd, const N: usize> {
    operands: Operands<'a, S>,
    start: &'a Panel<S>,
    steps: &'a [[LineScales; N]],
    products: &'a mut [Points<Panel<S>, N>],
    line: usize,
    x: usize,
}

impl<S: Simd, const N: usize> Product<'_, S, N> {
    #[inline(always)]
    fn run<const TILES: usize>(self, scheme: impl Scheme<S, N>) {
        let simd = scheme.simd();
        let products = &mut self.products[..TILES];
        let steps = &self.steps[..TILES];
        let sums = scheme.dot_products::<TILES>(N * self.line + self.x, self.operands, *self.start);
        for tile in 0..TILES {
            let step = simd.splat(steps[tile][self.line][self.x]);
            let [low, high] = sums[tile];
            products[tile][self.line][self.x] = [simd.mul(low, step), simd.mul(high, step)];
        }
    }
}
