//! The vector operations that the kernels are written in. An instruction set is one implementation
//! of [`Simd`] and one variant of [`InstructionSet`].

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(any(target_arch = "aarch64", target_feature = "simd128"))]
mod halves;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_feature = "simd128")]
mod simd128;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, Zeroable};

pub use self::portable::Portable;

/// How a set's 16-bit numbers are made.
pub struct Rounding {
    /// The length that vectors are scaled to, whose square no sum may then pass.
    pub length: f32,
    /// What is added to a float before it is narrowed.
    addend: f32,
}

impl Rounding {
    /// `i16::MAX`, less room for rounding. The addend leaves a float's rounded value in its low bits.
    pub const INTEGERS: Self = Self { length: 32_700.0, addend: (3 << 22) as f32 };
}

/// The output channels that are computed together.
pub type Panel<S> = [<S as Simd>::Floats; 2];
/// A panel's weights for two input channels.
pub type WeightPair<S> = [<S as Simd>::Pairs; 2];

/// A value of an implementing type is proof that the CPU has the instructions.
pub trait Simd: Copy + Send + Sync {
    type Floats: Pod + Send + Sync;
    /// Two 16-bit numbers for each lane.
    type Pairs: Pod + Send + Sync;
    /// An `i8` for each lane.
    type Bytes: Pod + Send + Sync;

    const LANES: usize = size_of::<Self::Bytes>();
    /// Every layer's channels are a multiple of this.
    const PANEL: usize = 2 * Self::LANES;
    const ROUNDING: Rounding = Rounding::INTEGERS;

    /// Runs `work` with the instructions enabled. All that it calls must be inlined into it.
    fn enable<R>(self, work: impl FnOnce() -> R) -> R;

    /// Asks for a line that will soon be used. Any address will do.
    #[inline(always)]
    fn prefetch<T>(self, _line: *const T) {}

    #[inline(always)]
    fn zero(self) -> Self::Floats {
        Zeroable::zeroed()
    }

    fn splat(self, value: f32) -> Self::Floats;
    fn widen(self, bytes: Self::Bytes) -> Self::Floats;
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    fn max(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sum(self, vector: Self::Floats) -> f32;

    /// Sixteen bits for each lane of both, in the order that [`Self::dot_products`] reads.
    fn narrow(self, a: Self::Floats, b: Self::Floats) -> Self::Pairs;

    /// Scales and rounds two vectors, whose values must then fit 16 bits.
    #[inline(always)]
    fn round_pairs(self, [a, b]: [Self::Floats; 2], gain: Self::Floats) -> Self::Pairs {
        let addend = self.splat(Self::ROUNDING.addend);
        self.narrow(self.mul_add(a, gain, addend), self.mul_add(b, gain, addend))
    }

    /// The dot products of `ROWS` consecutive rows with each of a panel's outputs. A row is
    /// `weights.len()` pairs long, and no sum overflows. `upcoming` may be fetched into the cache meanwhile.
    fn dot_products<const ROWS: usize>(
        self,
        rows: &[[i16; 2]],
        weights: &[WeightPair<Self>],
        upcoming: &[i8],
    ) -> [Panel<Self>; ROWS];
}

#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Vnni512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Vnni(avx2::Avx2<avx2::Vnni>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2<avx2::Madd>),
    #[cfg(target_arch = "aarch64")]
    NeonF16(neon::Neon<neon::HalfFloats>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon<neon::Integers>),
    #[cfg(target_feature = "simd128")]
    Simd128(simd128::Simd128),
    Portable(Portable),
}

impl InstructionSet {
    /// Those that this CPU has, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Vnni512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Vnni),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::NeonF16),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
            #[cfg(target_feature = "simd128")]
            Some(Self::Simd128(simd128::Simd128)),
            Some(Self::Portable(Portable)),
        ]
        .into_iter()
        .flatten()
    }

    pub fn best() -> Self {
        Self::available().next().expect("the portable kernels run anywhere")
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Vnni512(_) => "AVX-512 VNNI",
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(_) => "AVX-VNNI",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::NeonF16(_) => "NEON f16",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            #[cfg(target_feature = "simd128")]
            Self::Simd128(_) => "wasm SIMD",
            Self::Portable(_) => "portable",
        }
    }
}

/// Evaluates `$body` with `$simd` bound to the [`Simd`] inside an [`InstructionSet`].
macro_rules! with_simd {
    ($set:expr, |$simd:ident| $body:expr) => {
        match $set {
            #[cfg(target_arch = "x86_64")]
            $crate::engine::cpu::simd::InstructionSet::Vnni512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::engine::cpu::simd::InstructionSet::Vnni($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::engine::cpu::simd::InstructionSet::Avx2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::engine::cpu::simd::InstructionSet::NeonF16($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::engine::cpu::simd::InstructionSet::Neon($simd) => $body,
            #[cfg(target_feature = "simd128")]
            $crate::engine::cpu::simd::InstructionSet::Simd128($simd) => $body,
            $crate::engine::cpu::simd::InstructionSet::Portable($simd) => $body,
        }
    };
}
pub(crate) use with_simd;
