//! AVX2 with FMA for the floats, and one of two ways to multiply the integers.
//!
//! SAFETY, for every intrinsic here: an `Avx2` exists only once `detect` has seen its features.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use bytemuck::cast;

use super::{Panel, Simd, WeightPair, x86};

#[derive(Clone, Copy, Debug)]
pub struct Avx2<M>(PhantomData<M>);

impl<M: Multiplier> Avx2<M> {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && M::is_present())
            .then_some(Self(PhantomData))
    }
}

impl<M: Multiplier> Simd for Avx2<M> {
    type Floats = __m256;
    type Pairs = __m256i;
    type Bytes = [i8; 8];

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        unsafe { M::enable(work) }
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
    fn widen(self, bytes: Self::Bytes) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(bytes)))) }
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
    fn narrow(self, a: __m256, b: __m256) -> __m256i {
        unsafe { _mm256_blend_epi16::<0b1010_1010>(cast(a), _mm256_slli_epi32::<16>(cast(b))) }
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

impl<M: Multiplier> x86::Products for Avx2<M> {
    #[inline(always)]
    fn splat_pair(self, pair: [i16; 2]) -> __m256i {
        unsafe { _mm256_set1_epi32(cast(pair)) }
    }

    #[inline(always)]
    fn accumulate(self, sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
        unsafe { M::accumulate(sums, a, b) }
    }

    #[inline(always)]
    fn to_floats(self, sums: __m256i) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(sums) }
    }
}

pub trait Multiplier: Copy + Send + Sync {
    /// Whether the CPU has what this needs beyond AVX2 and FMA.
    fn is_present() -> bool;

    /// # Safety
    /// The CPU must have the instructions.
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R;

    /// # Safety
    /// The same.
    unsafe fn accumulate(sums: __m256i, a: __m256i, b: __m256i) -> __m256i;
}

#[derive(Clone, Copy, Debug)]
pub struct Madd;

impl Multiplier for Madd {
    fn is_present() -> bool {
        true
    }

    #[target_feature(enable = "avx2,fma")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
        unsafe { _mm256_add_epi32(sums, _mm256_madd_epi16(a, b)) }
    }
}

/// On 256 bits, as Intel's client cores have it from Alder Lake on.
#[derive(Clone, Copy, Debug)]
pub struct Vnni;

impl Multiplier for Vnni {
    fn is_present() -> bool {
        is_x86_feature_detected!("avxvnni")
    }

    #[target_feature(enable = "avx2,fma,avxvnni")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
        unsafe { _mm256_dpwssd_avx_epi32(sums, a, b) }
    }
}
