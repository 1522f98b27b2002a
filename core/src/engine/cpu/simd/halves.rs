//! Instruction sets with 128-bit registers, two of which make one of the kernels' vectors.

use bytemuck::{Pod, cast};

use super::{Rounding, Simd};

pub type Pairs = [i16; 16];

/// The operations of [`Simd`] on four lanes.
pub trait Half: Copy + Send + Sync {
    type Floats: Pod + Send + Sync;

    const ROUNDING: Rounding = Rounding::INTEGERS;

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn widen(bytes: [i8; 8]) -> [Self::Floats; 2];
    fn add(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul_add(a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    fn max(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn narrow(a: [Self::Floats; 2], b: [Self::Floats; 2]) -> Pairs;

    /// Each row is as long as `weights`.
    fn dot_products<const ROWS: usize>(
        self,
        rows: [&[[i16; 2]]; ROWS],
        weights: &[[Pairs; 2]],
    ) -> [[[Self::Floats; 2]; 2]; ROWS];
}

impl<H: Half> Simd for H {
    type Floats = [H::Floats; 2];
    type Pairs = Pairs;
    type Bytes = [i8; 8];

    const ROUNDING: Rounding = <H as Half>::ROUNDING;

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        Half::enable(self, work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        cast([value; 8])
    }

    #[inline(always)]
    fn widen(self, bytes: [i8; 8]) -> Self::Floats {
        <H as Half>::widen(bytes)
    }

    #[inline(always)]
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        [<H as Half>::add(a[0], b[0]), <H as Half>::add(a[1], b[1])]
    }

    #[inline(always)]
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        [<H as Half>::sub(a[0], b[0]), <H as Half>::sub(a[1], b[1])]
    }

    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        [<H as Half>::mul(a[0], b[0]), <H as Half>::mul(a[1], b[1])]
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        [<H as Half>::mul_add(a[0], b[0], c[0]), <H as Half>::mul_add(a[1], b[1], c[1])]
    }

    #[inline(always)]
    fn max(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        [<H as Half>::max(a[0], b[0]), <H as Half>::max(a[1], b[1])]
    }

    #[inline(always)]
    fn sum(self, [low, high]: Self::Floats) -> f32 {
        let [a, b, c, d]: [f32; 4] = cast(<H as Half>::add(low, high));
        (a + c) + (b + d)
    }

    #[inline(always)]
    fn narrow(self, a: Self::Floats, b: Self::Floats) -> Pairs {
        <H as Half>::narrow(a, b)
    }

    #[inline(always)]
    fn dot_products<const ROWS: usize>(
        self,
        rows: &[[i16; 2]],
        weights: &[[Pairs; 2]],
        _upcoming: &[i8],
    ) -> [[Self::Floats; 2]; ROWS] {
        let mut each_row = [&rows[..0]; ROWS];
        for (at, row) in each_row.iter_mut().enumerate() {
            *row = &rows[at * weights.len()..][..weights.len()];
        }
        Half::dot_products(self, each_row, weights)
    }
}
