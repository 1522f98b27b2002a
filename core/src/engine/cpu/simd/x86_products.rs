//! The integer products on x86: AVX2's multiply and add, or VNNI's one instruction for both.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::WeightPair;

pub trait Products: Copy + Send + Sync {
    /// Whether the CPU has what this needs beyond AVX2 and FMA.
    fn is_present() -> bool;

    /// # Safety
    /// The CPU must have the instructions.
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R;

    /// # Safety
    /// The CPU must have the instructions, and `rows` must hold `ROWS` rows.
    unsafe fn dot_products<const ROWS: usize>(
        rows: &[[i16; 2]],
        weights: &[WeightPair],
        upcoming: &[WeightPair],
    ) -> [[__m256i; 2]; ROWS];
}

#[derive(Clone, Copy, Debug)]
pub struct Madd;

/// On 256 bits, as Intel's client cores have it from Alder Lake on.
#[derive(Clone, Copy, Debug)]
pub struct Vnni;

#[derive(Clone, Copy, Debug)]
pub struct Vnni512;

impl Products for Madd {
    fn is_present() -> bool {
        true
    }

    #[target_feature(enable = "avx2,fma")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn dot_products<const ROWS: usize>(
        rows: &[[i16; 2]],
        weights: &[WeightPair],
        upcoming: &[WeightPair],
    ) -> [[__m256i; 2]; ROWS] {
        unsafe {
            in_halves(
                rows,
                weights,
                upcoming,
                #[inline(always)]
                |sums, a, b| _mm256_add_epi32(sums, _mm256_madd_epi16(a, b)),
            )
        }
    }
}

impl Products for Vnni {
    fn is_present() -> bool {
        is_x86_feature_detected!("avxvnni")
    }

    #[target_feature(enable = "avx2,fma,avxvnni")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    unsafe fn dot_products<const ROWS: usize>(
        rows: &[[i16; 2]],
        weights: &[WeightPair],
        upcoming: &[WeightPair],
    ) -> [[__m256i; 2]; ROWS] {
        unsafe {
            in_halves(
                rows,
                weights,
                upcoming,
                #[inline(always)]
                |sums, a, b| _mm256_dpwssd_avx_epi32(sums, a, b),
            )
        }
    }
}

impl Products for Vnni512 {
    fn is_present() -> bool {
        is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512vnni")
    }

    #[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512vnni")]
    unsafe fn enable<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// A whole panel fills one register. Even and odd pairs are summed apart, so that twelve
    /// instructions can be in flight and not six.
    #[inline(always)]
    unsafe fn dot_products<const ROWS: usize>(
        rows: &[[i16; 2]],
        weights: &[WeightPair],
        upcoming: &[WeightPair],
    ) -> [[__m256i; 2]; ROWS] {
        unsafe {
            let (mut sums, mut ahead) = ([[_mm512_setzero_si512(); 2]; ROWS], Prefetch::over(upcoming, weights.len()));
            for (at, pairs) in weights.as_chunks::<2>().0.iter().enumerate() {
                for (odd, pair) in pairs.iter().enumerate() {
                    ahead.step();
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let inputs = _mm512_set1_epi32(cast(*rows.get_unchecked(row * weights.len() + 2 * at + odd)));
                        sums[odd] = _mm512_dpwssd_epi32(sums[odd], inputs, cast(*pair));
                    }
                }
            }
            let mut halves = [[_mm256_setzero_si256(); 2]; ROWS];
            for (halves, [even, odd]) in halves.iter_mut().zip(sums) {
                *halves = cast(_mm512_add_epi32(even, odd));
            }
            halves
        }
    }
}

#[inline(always)]
unsafe fn in_halves<const ROWS: usize>(
    rows: &[[i16; 2]],
    weights: &[WeightPair],
    upcoming: &[WeightPair],
    accumulate: impl Fn(__m256i, __m256i, __m256i) -> __m256i,
) -> [[__m256i; 2]; ROWS] {
    unsafe {
        let (mut sums, mut ahead) = ([[_mm256_setzero_si256(); 2]; ROWS], Prefetch::over(upcoming, weights.len()));
        for (at, pair) in weights.iter().enumerate() {
            ahead.step();
            let pair: [__m256i; 2] = cast(*pair);
            for (row, sums) in sums.iter_mut().enumerate() {
                let inputs = _mm256_set1_epi32(cast(*rows.get_unchecked(row * weights.len() + at)));
                *sums = [accumulate(sums[0], inputs, pair[0]), accumulate(sums[1], inputs, pair[1])];
            }
        }
        sums
    }
}

/// Walks the weights that are needed next into the cache.
struct Prefetch {
    at: *const i8,
    stride: usize,
}

impl Prefetch {
    #[inline(always)]
    fn over(upcoming: &[WeightPair], steps: usize) -> Self {
        Self { at: upcoming.as_ptr().cast(), stride: size_of_val(upcoming) / steps }
    }

    #[inline(always)]
    fn step(&mut self) {
        // SAFETY: a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(self.at) };
        self.at = self.at.wrapping_add(self.stride);
    }
}
