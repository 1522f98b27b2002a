//! AVX-512 with VNNI.
//!
//! SAFETY, for every intrinsic here: an `Avx512` exists only once `detect` has seen its features.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Panel, Simd, WeightPair, x86};

#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni"))
        .then_some(Self(()))
    }
}

#[target_feature(enable = "avx512bw,avx512vl,avx512vnni")]
fn enabled<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Simd for Avx512 {
    type Floats = __m512;
    type Pairs = __m512i;
    type Bytes = [i8; 16];

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn prefetch<T>(self, line: *const T) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.cast()) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn widen(self, bytes: Self::Bytes) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(cast(bytes))) }
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_add_ps(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_sub_ps(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_mul_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn max(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_max_ps(a, b) }
    }

    #[inline(always)]
    fn sum(self, vector: __m512) -> f32 {
        unsafe { _mm512_reduce_add_ps(vector) }
    }

    #[inline(always)]
    fn narrow(self, a: __m512, b: __m512) -> __m512i {
        unsafe {
            let low_to_high = _mm512_set4_epi32(0x0D0C_0000, 0x0908_0000, 0x0504_0000, 0x0100_0000);
            _mm512_mask_shuffle_epi8(cast(a), 0xCCCC_CCCC_CCCC_CCCC, cast(b), low_to_high)
        }
    }

    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        self,
        rows: &[[i16; 2]],
        weights: &[WeightPair<Self>],
        upcoming: &[i8],
    ) -> [Panel<Self>; ROWS] {
        x86::dot_products(self, rows, weights, upcoming)
    }
}

impl x86::Products for Avx512 {
    #[inline(always)]
    fn splat_pair(self, pair: [i16; 2]) -> __m512i {
        unsafe { _mm512_set1_epi32(cast(pair)) }
    }

    #[inline(always)]
    fn accumulate(self, sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
        unsafe { _mm512_dpwssd_epi32(sums, a, b) }
    }

    #[inline(always)]
    fn to_floats(self, sums: __m512i) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(sums) }
    }
}
