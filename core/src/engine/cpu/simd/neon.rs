//! Armv8.0's NEON, so that it runs from the first Jetson Nano on.
//!
//! SAFETY, for every intrinsic here: this module is built only for targets that have NEON.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::halves::{Half, Pairs};

#[derive(Clone, Copy, Debug)]
pub struct Neon;

impl Half for Neon {
    type Floats = float32x4_t;

    #[inline(always)]
    fn widen(bytes: [i8; 8]) -> [float32x4_t; 2] {
        unsafe {
            let words = vmovl_s8(cast(bytes));
            [vcvtq_f32_s32(vmovl_s16(vget_low_s16(words))), vcvtq_f32_s32(vmovl_high_s16(words))]
        }
    }

    #[inline(always)]
    fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t {
        unsafe { vaddq_f32(a, b) }
    }

    #[inline(always)]
    fn sub(a: float32x4_t, b: float32x4_t) -> float32x4_t {
        unsafe { vsubq_f32(a, b) }
    }

    #[inline(always)]
    fn mul(a: float32x4_t, b: float32x4_t) -> float32x4_t {
        unsafe { vmulq_f32(a, b) }
    }

    #[inline(always)]
    fn mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
        unsafe { vfmaq_f32(c, a, b) }
    }

    #[inline(always)]
    fn max(a: float32x4_t, b: float32x4_t) -> float32x4_t {
        unsafe { vmaxq_f32(a, b) }
    }

    #[inline(always)]
    fn interleave(a: float32x4_t, b: float32x4_t) -> [i16; 8] {
        unsafe { cast(vtrn1q_s16(cast(a), cast(b))) }
    }

    /// Six rows keep 24 sums and four vectors of weights in the 32 registers.
    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        rows: [&[[i16; 2]]; ROWS],
        weights: &[[Pairs; 2]],
    ) -> [[[float32x4_t; 2]; 2]; ROWS] {
        unsafe {
            let mut sums = [[[vdupq_n_s32(0); 2]; 2]; ROWS];
            for (at, [low, high]) in weights.iter().enumerate() {
                // SAFETY: each reads the sixteen values of one array, parting the two inputs' weights.
                let weights = [vld2q_s16(low.as_ptr()), vld2q_s16(high.as_ptr())];
                for (row, sums) in rows.iter().zip(&mut sums) {
                    let inputs = vreinterpret_s16_s32(vdup_n_s32(cast(row[at])));
                    for ([front, back], int16x8x2_t(first, second)) in sums.iter_mut().zip(weights) {
                        *front = vmlal_lane_s16::<0>(*front, vget_low_s16(first), inputs);
                        *back = vmlal_high_lane_s16::<0>(*back, first, inputs);
                        *front = vmlal_lane_s16::<1>(*front, vget_low_s16(second), inputs);
                        *back = vmlal_high_lane_s16::<1>(*back, second, inputs);
                    }
                }
            }
            let mut floats = [[[vdupq_n_f32(0.0); 2]; 2]; ROWS];
            for (float, sum) in
                floats.as_flattened_mut().as_flattened_mut().iter_mut().zip(sums.as_flattened().as_flattened())
            {
                *float = vcvtq_f32_s32(*sum);
            }
            floats
        }
    }
}
