//! Plain arrays, which the compiler vectorises as far as the target's baseline allows.

use std::array::from_fn;

use super::{Simd, WeightPair};

const LANES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Portable;

type Floats = [f32; LANES];

impl Simd for Portable {
    type Floats = Floats;
    type Pairs = [i16; 2 * LANES];
    type Bytes = [i8; LANES];

    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Floats {
        [value; LANES]
    }

    #[inline(always)]
    fn widen(self, bytes: [i8; LANES]) -> Floats {
        bytes.map(f32::from)
    }

    #[inline(always)]
    fn add(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn sub(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| a[lane] - b[lane])
    }

    #[inline(always)]
    fn mul(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| a[lane] * b[lane])
    }

    #[inline(always)]
    fn mul_add(self, a: Floats, b: Floats, c: Floats) -> Floats {
        from_fn(|lane| a[lane] * b[lane] + c[lane])
    }

    #[inline(always)]
    fn max(self, a: Floats, b: Floats) -> Floats {
        from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
    }

    #[inline(always)]
    fn sum(self, vector: Floats) -> f32 {
        vector.iter().sum()
    }

    #[inline(always)]
    fn narrow(self, a: Floats, b: Floats) -> Self::Pairs {
        from_fn(|at| [a, b][at % 2][at / 2].to_bits() as i16)
    }

    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        self,
        rows: &[[i16; 2]],
        weights: &[WeightPair<Self>],
        _upcoming: &[i8],
    ) -> [[Floats; 2]; ROWS] {
        from_fn(|row| {
            let mut sums = [[0; 2 * LANES]; 2];
            for (pair, weights) in rows[row * weights.len()..].iter().zip(weights) {
                for (sums, weights) in sums.iter_mut().zip(weights) {
                    for at in 0..2 * LANES {
                        sums[at] += i32::from(weights[at]) * i32::from(pair[at % 2]);
                    }
                }
            }
            sums.map(|half| from_fn(|lane| (half[2 * lane] + half[2 * lane + 1]) as f32))
        })
    }
}
