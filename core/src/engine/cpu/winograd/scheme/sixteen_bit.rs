//! Winograd's F(4x4, 3x3) at 36 points, with products in 16 bits.
//!
//! The interpolation points are 0, ±1/√2, ±√2 and infinity. They cost as many operations as the
//! usual 0, ±1 and ±2, and magnify rounding errors less.
//!
//! At each point, a tile's channels and an output's weights are both scaled to one length and
//! rounded. By Cauchy-Schwarz their dot product is then under the square of that length, so no
//! input can overflow it.

use std::f32::consts::{FRAC_1_SQRT_2 as NEAR, SQRT_2 as FAR};

use bytemuck::cast_slice_mut;

use super::{KernelPair, LineScales, Points, Scheme};
use crate::engine::cpu::simd::{Operands, Panel, PanelWords, Simd, Word};

/// `i16::MAX`, less room for rounding.
const LENGTH: f32 = 32_700.0;

#[derive(Clone, Copy, Debug)]
pub struct SixteenBit<S>(pub S);

impl<S: Simd> Scheme<S, 6> for SixteenBit<S> {
    const FILTER_FACTORS: [f32; 6] = [1.0, -2.0 / 3.0, -2.0 / 3.0, 1.0 / 6.0, 1.0 / 6.0, 1.0];

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn input(self, d: [S::Floats; 6]) -> [S::Floats; 6] {
        let s = self.0;
        let near_even = s.mul_add(s.splat(-2.0), d[2], d[4]);
        let near_odd = s.mul_add(s.splat(-2.0), d[1], d[3]);
        let far_even = s.mul_add(s.splat(-0.5), d[2], d[4]);
        let far_odd = s.mul_add(s.splat(-0.5), d[1], d[3]);
        [
            s.mul_add(s.splat(-2.5), d[2], s.add(d[0], d[4])),
            s.mul_add(s.splat(NEAR), near_odd, near_even),
            s.mul_add(s.splat(-NEAR), near_odd, near_even),
            s.mul_add(s.splat(FAR), far_odd, far_even),
            s.mul_add(s.splat(-FAR), far_odd, far_even),
            s.mul_add(s.splat(-2.5), d[3], s.add(d[1], d[5])),
        ]
    }

    #[inline(always)]
    fn output(self, m: [S::Floats; 6]) -> [S::Floats; 4] {
        let s = self.0;
        let near_even = s.add(m[1], m[2]);
        let near_odd = s.mul(s.splat(NEAR), s.sub(m[1], m[2]));
        let far_even = s.add(m[3], m[4]);
        let far_odd = s.sub(m[3], m[4]);
        [
            s.add(s.add(m[0], near_even), far_even),
            s.mul_add(s.splat(FAR), far_odd, near_odd),
            s.mul_add(s.splat(2.0), far_even, s.mul(s.splat(0.5), near_even)),
            s.mul_add(
                s.splat(2.0 * FAR),
                far_odd,
                s.mul_add(s.splat(0.5), near_odd, m[5]),
            ),
        ]
    }

    #[inline(always)]
    fn bytes_before(self, point: usize) -> usize {
        2 * point
    }

    /// A size is a sum of squares.
    #[inline(always)]
    fn measure(self, size: S::Floats, values: S::Floats) -> S::Floats {
        self.0.mul_add(values, values, size)
    }

    #[inline(always)]
    fn combine_sizes(self, a: S::Floats, b: S::Floats) -> S::Floats {
        self.0.add(a, b)
    }

    #[inline(always)]
    fn step(self, _point: usize, size: f32) -> f32 {
        (size + 1e-30).sqrt() * LENGTH.recip()
    }

    #[inline(always)]
    fn round_line(
        self,
        _line: usize,
        values: &[[S::Floats; 6]],
        gains: &LineScales,
        mut rows: [&mut [S::Words]; 6],
    ) {
        let s = self.0;
        for (at, [first, second]) in values.as_chunks().0.iter().enumerate() {
            for (x, row) in rows.iter_mut().enumerate() {
                row[at] = s.round_pairs([first[x], second[x]], s.splat(gains[x]));
            }
        }
    }

    fn slot(self, lane: usize, which: usize) -> usize {
        which * S::LANES + lane
    }

    #[inline(always)]
    fn filter_gains(self, kernels: &[KernelPair<S>]) -> Points<Panel<S>, 6> {
        let mut sizes = [[[self.0.zero(); 2]; 6]; 6];
        for (at, taps) in kernels.as_flattened().iter().enumerate() {
            let half = at % 2;
            for which in 0..2 {
                for (line, sizes) in sizes.iter_mut().enumerate() {
                    for (size, values) in sizes.iter_mut().zip(self.filter_line(taps, which, line))
                    {
                        size[half] = self.measure(size[half], values);
                    }
                }
            }
        }
        for size in cast_slice_mut(&mut sizes) {
            *size = self.step(0, *size).recip();
        }
        sizes
    }

    #[inline(always)]
    fn expand_line(
        self,
        kernels: &[KernelPair<S>],
        line: usize,
        gains: &[Panel<S>; 6],
        mut points: [&mut [PanelWords<S>]; 6],
    ) {
        for (at, halves) in kernels.iter().enumerate() {
            for (half, taps) in halves.iter().enumerate() {
                let first = self.filter_line(taps, 0, line);
                let second = self.filter_line(taps, 1, line);
                for (x, point) in points.iter_mut().enumerate() {
                    point[at][half] = self.0.round_pairs([first[x], second[x]], gains[x][half]);
                }
            }
        }
    }

    fn zero_word(self, _point: usize) -> Word {
        0
    }

    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        self,
        _point: usize,
        operands: Operands<S>,
        _: Panel<S>,
    ) -> [Panel<S>; ROWS] {
        self.0.dot_pairs(operands)
    }
}

impl<S: Simd> SixteenBit<S> {
    /// Three weights to the points of a line.
    #[inline(always)]
    fn filter(self, g: [S::Floats; 3]) -> [S::Floats; 6] {
        let s = self.0;
        let near_even = s.mul_add(s.splat(0.5), g[2], g[0]);
        let far_even = s.mul_add(s.splat(2.0), g[2], g[0]);
        [
            g[0],
            s.mul_add(s.splat(NEAR), g[1], near_even),
            s.mul_add(s.splat(-NEAR), g[1], near_even),
            s.mul_add(s.splat(FAR), g[1], far_even),
            s.mul_add(s.splat(-FAR), g[1], far_even),
            g[2],
        ]
    }

    /// One line of the transform of one input's weights.
    #[inline(always)]
    fn filter_line(self, taps: &[[S::Bytes; 2]; 9], which: usize, line: usize) -> [S::Floats; 6] {
        let s = self.0;
        let mut row = [s.zero(); 3];
        for (x, value) in row.iter_mut().enumerate() {
            let column = [
                s.widen(taps[x][which]),
                s.widen(taps[3 + x][which]),
                s.widen(taps[6 + x][which]),
            ];
            *value = self.filter(column)[line];
        }
        self.filter(row)
    }
}
