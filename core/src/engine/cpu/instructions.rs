//! The instruction sets, and which scheme of products each runs.

use super::simd::Portable;
#[cfg(target_arch = "x86_64")]
use super::simd::avx2::{Avx2, Madd, Vnni};
#[cfg(target_arch = "x86_64")]
use super::simd::avx512::Avx512;
#[cfg(target_arch = "aarch64")]
use super::simd::neon::Neon;
#[cfg(target_feature = "simd128")]
use super::simd::simd128::Simd128;
use super::winograd::Scheme;

#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Vnni512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Vnni256(Avx2<Vnni<false>>),
    #[cfg(target_arch = "x86_64")]
    Vnni256Evex(Avx2<Vnni<true>>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2<Madd>),
    #[cfg(target_arch = "aarch64")]
    NeonDot(Neon<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon<false>),
    #[cfg(target_feature = "simd128")]
    Simd128(Simd128),
    Portable(Portable),
}

/// The size of the numbers that are multiplied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bits {
    Eight,
    Sixteen,
}

/// Evaluates `$body` with `$scheme` bound to a set's scheme. A set with no product of bytes always
/// takes 16 bits.
macro_rules! with_scheme {
    ($set:expr, $bits:expr, |$scheme:ident| $body:expr) => {
        match ($set, $bits) {
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Vnni512(simd), bits) => with_scheme!(@either simd, bits, $scheme, $body),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Vnni256(simd), bits) => with_scheme!(@either simd, bits, $scheme, $body),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Vnni256Evex(simd), bits) => with_scheme!(@either simd, bits, $scheme, $body),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2(simd), _) => with_scheme!(@one SixteenBit, simd, $scheme, $body),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::NeonDot(simd), bits) => with_scheme!(@either simd, bits, $scheme, $body),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon(simd), _) => with_scheme!(@one SixteenBit, simd, $scheme, $body),
            #[cfg(target_feature = "simd128")]
            (InstructionSet::Simd128(simd), _) => with_scheme!(@one SixteenBit, simd, $scheme, $body),
            (InstructionSet::Portable(simd), _) => with_scheme!(@one SixteenBit, simd, $scheme, $body),
        }
    };
    (@either $simd:ident, $bits:ident, $scheme:ident, $body:expr) => {
        match $bits {
            Bits::Eight => with_scheme!(@one EightBit, $simd, $scheme, $body),
            Bits::Sixteen => with_scheme!(@one SixteenBit, $simd, $scheme, $body),
        }
    };
    (@one $kind:ident, $simd:ident, $scheme:ident, $body:expr) => {{
        let $scheme = $crate::engine::cpu::winograd::$kind($simd);
        $body
    }};
}
pub(super) use with_scheme;

impl InstructionSet {
    /// Those that this CPU has, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Vnni512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Vnni256),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Vnni256Evex),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            Neon::detect().map(Self::NeonDot),
            #[cfg(target_arch = "aarch64")]
            Neon::detect().map(Self::Neon),
            #[cfg(target_feature = "simd128")]
            Some(Self::Simd128(Simd128)),
            Some(Self::Portable(Portable)),
        ]
        .into_iter()
        .flatten()
    }

    pub fn best() -> Self {
        Self::available()
            .next()
            .expect("the portable kernels run anywhere")
    }

    /// The smallest numbers that it gains from.
    pub fn fewest_bits(self) -> Bits {
        let bytes = with_scheme!(self, Bits::Eight, |scheme| scheme.bytes_at(0));
        if bytes == 1 {
            Bits::Eight
        } else {
            Bits::Sixteen
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Vnni512(_) => "AVX-512 VNNI",
            #[cfg(target_arch = "x86_64")]
            Self::Vnni256(_) => "AVX-VNNI",
            #[cfg(target_arch = "x86_64")]
            Self::Vnni256Evex(_) => "AVX-VNNI as EVEX",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::NeonDot(_) => "NEON dot product",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            #[cfg(target_feature = "simd128")]
            Self::Simd128(_) => "wasm SIMD",
            Self::Portable(_) => "portable",
        }
    }
}
