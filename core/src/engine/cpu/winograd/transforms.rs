//! The three linear maps of Winograd's F(4x4, 3x3), on vectors of channels.
//!
//! The interpolation points are 0, ±1/√2, ±√2 and infinity. They cost as many operations as the
//! usual 0, ±1, ±2, and magnify rounding errors less, which 16-bit products need.

use std::f32::consts::{FRAC_1_SQRT_2 as NEAR, SQRT_2 as FAR};

use crate::engine::cpu::simd::Simd;

/// Six neighbouring inputs to the six points.
#[inline(always)]
pub fn input<S: Simd>(s: S, d: [S::Floats; 6]) -> [S::Floats; 6] {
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

/// What [`filter`] leaves out at each point, since the quantiser's scale can carry it for free.
pub const FILTER_FACTORS: [f32; 6] = [1.0, -2.0 / 3.0, -2.0 / 3.0, 1.0 / 6.0, 1.0 / 6.0, 1.0];

/// Three weights to the six points.
#[inline(always)]
pub fn filter<S: Simd>(s: S, g: [S::Floats; 3]) -> [S::Floats; 6] {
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

/// The products at the six points to four outputs.
#[inline(always)]
pub fn output<S: Simd>(s: S, m: [S::Floats; 6]) -> [S::Floats; 4] {
    let (near_even, near_odd) = (s.add(m[1], m[2]), s.mul(s.splat(NEAR), s.sub(m[1], m[2])));
    let (far_even, far_odd) = (s.add(m[3], m[4]), s.sub(m[3], m[4]));
    [
        s.add(s.add(m[0], near_even), far_even),
        s.mul_add(s.splat(FAR), far_odd, near_odd),
        s.mul_add(s.splat(2.0), far_even, s.mul(s.splat(0.5), near_even)),
        s.mul_add(s.splat(2.0 * FAR), far_odd, s.mul_add(s.splat(0.5), near_odd, m[5])),
    ]
}

/// One column of a tile held row by row.
#[inline(always)]
pub fn column<T: Copy, const ROWS: usize, const COLUMNS: usize>(rows: &[[T; COLUMNS]; ROWS], at: usize) -> [T; ROWS] {
    let mut column = [rows[0][at]; ROWS];
    for row in 1..ROWS {
        column[row] = rows[row][at];
    }
    column
}
