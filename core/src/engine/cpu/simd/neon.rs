//! NEON. Products are in integers on Armv8.0, as in the first Jetson Nano, and in half floats from Armv8.2, whose cores
//! multiply those four times as fast.
//!
//! SAFETY, for every intrinsic here: this module is built only for targets that have NEON, and a `Neon` exists only once
//! `detect` has seen what its products need.

use std::arch::aarch64::*;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast, cast_slice};

use super::Rounding;
use super::halves::{Half, Pairs};

/// Eight 16-bit numbers.
type Eight = int16x8_t;

/// One way to multiply and add.
pub trait Products: Copy + Send + Sync {
    /// For eight outputs.
    type Sums: Pod;

    const ROUNDING: Rounding;
    /// The pairs of inputs that are summed before going on in float32.
    const RUN: usize;

    fn is_available() -> bool;
    fn narrow(floats: [float32x4_t; 2]) -> Eight;
    fn to_floats(sums: Self::Sums) -> [float32x4_t; 2];

    /// # Safety
    /// It must be available.
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R;

    /// # Safety
    /// It must be available.
    unsafe fn accumulate<const LANE: i32>(sums: Self::Sums, weights: Eight, inputs: Eight) -> Self::Sums;
}

#[derive(Clone, Copy, Debug)]
pub struct Integers;

impl Products for Integers {
    type Sums = [int32x4_t; 2];

    const ROUNDING: Rounding = Rounding::INTEGERS;
    const RUN: usize = usize::MAX;

    fn is_available() -> bool {
        true
    }

    #[inline(always)]
    fn narrow([low, high]: [float32x4_t; 2]) -> Eight {
        unsafe { vuzp1q_s16(cast(low), cast(high)) }
    }

    #[inline(always)]
    fn to_floats([low, high]: Self::Sums) -> [float32x4_t; 2] {
        unsafe { [vcvtq_f32_s32(low), vcvtq_f32_s32(high)] }
    }

    #[inline(always)]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn accumulate<const LANE: i32>([low, high]: Self::Sums, weights: Eight, inputs: Eight) -> Self::Sums {
        unsafe {
            [
                vmlal_laneq_s16::<LANE>(low, vget_low_s16(weights), inputs),
                vmlal_high_laneq_s16::<LANE>(high, weights, inputs),
            ]
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct HalfFloats;

impl Products for HalfFloats {
    type Sums = Eight;

    /// Its square is a quarter of the largest half float.
    const ROUNDING: Rounding = Rounding { length: 128.0, addend: -0.0 };
    /// Each step rounds its sum to eleven bits.
    const RUN: usize = 32;

    fn is_available() -> bool {
        std::arch::is_aarch64_feature_detected!("fp16")
    }

    #[inline(always)]
    fn narrow([low, high]: [float32x4_t; 2]) -> Eight {
        unsafe { vreinterpretq_s16_f16(vcvt_high_f16_f32(vcvt_f16_f32(low), high)) }
    }

    #[inline(always)]
    fn to_floats(sums: Eight) -> [float32x4_t; 2] {
        unsafe {
            [vcvt_f32_f16(vreinterpret_f16_s16(vget_low_s16(sums))), vcvt_high_f32_f16(vreinterpretq_f16_s16(sums))]
        }
    }

    #[target_feature(enable = "fp16")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline]
    #[target_feature(enable = "fp16")]
    unsafe fn accumulate<const LANE: i32>(sums: Eight, weights: Eight, inputs: Eight) -> Eight {
        let (weights, inputs) = (vreinterpretq_f16_s16(weights), vreinterpretq_f16_s16(inputs));
        vreinterpretq_s16_f16(vfmaq_laneq_f16::<LANE>(vreinterpretq_f16_s16(sums), weights, inputs))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Neon<P>(PhantomData<P>);

impl<P: Products> Neon<P> {
    pub fn detect() -> Option<Self> {
        P::is_available().then_some(Self(PhantomData))
    }

    /// Adds each row's input `LANE` times that input's weights.
    #[inline(always)]
    fn step<const LANE: i32, const ROWS: usize>(
        self,
        sums: &mut [[P::Sums; 2]; ROWS],
        inputs: &[Eight; ROWS],
        [low, high]: [Eight; 2],
    ) {
        for (sums, &inputs) in sums.iter_mut().zip(inputs) {
            *sums =
                unsafe { [P::accumulate::<LANE>(sums[0], low, inputs), P::accumulate::<LANE>(sums[1], high, inputs)] };
        }
    }
}

impl<P: Products> Half for Neon<P> {
    type Floats = float32x4_t;

    const ROUNDING: Rounding = P::ROUNDING;

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        unsafe { P::enable(work) }
    }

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

    /// All of `a` and then all of `b`, so that the products need no shuffle.
    #[inline(always)]
    fn narrow(a: [float32x4_t; 2], b: [float32x4_t; 2]) -> Pairs {
        cast([P::narrow(a), P::narrow(b)])
    }

    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        self,
        rows: [&[[i16; 2]]; ROWS],
        weights: &[[Pairs; 2]],
    ) -> [[[float32x4_t; 2]; 2]; ROWS] {
        let mut totals = [[[float32x4_t::zeroed(); 2]; 2]; ROWS];
        // As `[eight pairs][pair][half of the panel][input of the pair]`.
        let weights: &[[[[[i16; 8]; 2]; 2]; 8]] = cast_slice(weights);
        for (run, weights) in weights.chunks(P::RUN / 8).enumerate() {
            let mut sums = [[P::Sums::zeroed(); 2]; ROWS];
            for at in 0..2 * weights.len() {
                let mut inputs = [Eight::zeroed(); ROWS];
                for (inputs, row) in inputs.iter_mut().zip(rows) {
                    // SAFETY: a row is as long as `weights`.
                    *inputs = unsafe { vld1q_s16(row.as_ptr().add(run * P::RUN + 4 * at).cast()) };
                }
                let of = |pair: usize| [0, 1].map(|half| cast(weights[at / 2][pair][half][at % 2]));
                self.step::<0, ROWS>(&mut sums, &inputs, of(0));
                self.step::<1, ROWS>(&mut sums, &inputs, of(1));
                self.step::<2, ROWS>(&mut sums, &inputs, of(2));
                self.step::<3, ROWS>(&mut sums, &inputs, of(3));
                self.step::<4, ROWS>(&mut sums, &inputs, of(4));
                self.step::<5, ROWS>(&mut sums, &inputs, of(5));
                self.step::<6, ROWS>(&mut sums, &inputs, of(6));
                self.step::<7, ROWS>(&mut sums, &inputs, of(7));
            }
            for (total, &sums) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                let [low, high] = P::to_floats(sums);
                *total = [<Self as Half>::add(total[0], low), <Self as Half>::add(total[1], high)];
            }
        }
        totals
    }
}
