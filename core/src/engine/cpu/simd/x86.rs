//! The loop of integer products on x86, at either width.

use std::arch::x86_64::*;

use super::{Panel, Simd, WeightPair};

/// What [`dot_products`] needs of an instruction set. `Pairs` also holds the sums, an `i32` to a lane.
pub trait Products: Simd {
    fn splat_pair(self, pair: [i16; 2]) -> Self::Pairs;
    fn accumulate(self, sums: Self::Pairs, a: Self::Pairs, b: Self::Pairs) -> Self::Pairs;
    fn to_floats(self, sums: Self::Pairs) -> Self::Floats;
}

#[inline(always)]
pub fn dot_products<S: Products, const ROWS: usize>(
    simd: S,
    rows: &[[i16; 2]],
    weights: &[WeightPair<S>],
    upcoming: &[i8],
) -> [Panel<S>; ROWS] {
    assert!(rows.len() >= ROWS * weights.len());
    let (mut ahead, stride) = (upcoming.as_ptr(), upcoming.len() / weights.len());
    let mut sums = [[simd.splat_pair([0; 2]); 2]; ROWS];
    for (at, &[low, high]) in weights.iter().enumerate() {
        // SAFETY: a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(ahead) };
        ahead = ahead.wrapping_add(stride);
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the assertion covers every row.
            let inputs = simd.splat_pair(unsafe { *rows.get_unchecked(row * weights.len() + at) });
            *sums = [simd.accumulate(sums[0], inputs, low), simd.accumulate(sums[1], inputs, high)];
        }
    }
    let mut floats = [[simd.zero(); 2]; ROWS];
    for (floats, [low, high]) in floats.iter_mut().zip(sums) {
        *floats = [simd.to_floats(low), simd.to_floats(high)];
    }
    floats
}
