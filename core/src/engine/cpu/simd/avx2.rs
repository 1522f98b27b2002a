//! AVX2 with FMA for the floats, and one of three ways to multiply the integers.
//!
//! SAFETY, for every intrinsic here: an `Avx2` exists only once `detect` has seen its features.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use bytemuck::cast;

use super::x86_products::Products;
use super::{LANES, PANEL, Simd, WeightPair};

#[derive(Clone, Copy, Debug)]
pub struct Avx2<P>(PhantomData<P>);

impl<P: Products> Avx2<P> {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && P::is_present())
            .then_some(Self(PhantomData))
    }
}

impl<P: Products> Simd for Avx2<P> {
    type Floats = __m256;

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        unsafe { P::enable(work) }
    }

    #[inline(always)]
    fn prefetch<T>(self, line: *const T) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.cast()) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> __m256 {
        cast(*values)
    }

    #[inline(always)]
    fn store(self, vector: __m256) -> [f32; LANES] {
        cast(vector)
    }

    #[inline(always)]
    fn add(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_add_ps(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_sub_ps(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_mul_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        unsafe { _mm256_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn max(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_max_ps(a, b) }
    }

    #[inline(always)]
    fn sum(self, vector: __m256) -> f32 {
        unsafe {
            let four = _mm_add_ps(_mm256_castps256_ps128(vector), _mm256_extractf128_ps::<1>(vector));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    fn round_and_interleave(self, a: __m256, b: __m256) -> [i16; PANEL] {
        unsafe {
            let odd = _mm256_slli_epi32::<16>(_mm256_cvtps_epi32(b));
            cast(_mm256_blend_epi16::<0b1010_1010>(_mm256_cvtps_epi32(a), odd))
        }
    }

    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        self,
        rows: &[[i16; 2]],
        weights: &[WeightPair],
        upcoming: &[WeightPair],
    ) -> [[__m256; 2]; ROWS] {
        assert!(rows.len() >= ROWS * weights.len());
        // SAFETY: as the module says, and the assertion covers every row that is read.
        unsafe {
            let mut floats = [[_mm256_setzero_ps(); 2]; ROWS];
            for (floats, sums) in floats.iter_mut().zip(P::dot_products::<ROWS>(rows, weights, upcoming)) {
                *floats = [_mm256_cvtepi32_ps(sums[0]), _mm256_cvtepi32_ps(sums[1])];
            }
            floats
        }
    }
}
