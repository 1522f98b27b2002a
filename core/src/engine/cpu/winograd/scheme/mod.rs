//! The arithmetic of a fast convolution: its three linear maps, and how their values are rounded
//! and multiplied.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", test))]
mod eight_bit;
mod sixteen_bit;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", test))]
pub use self::eight_bit::EightBit;
pub use self::sixteen_bit::SixteenBit;
use crate::engine::cpu::simd::{Operands, Panel, PanelWords, Simd, Word};

/// Something for each point of a tile, as `[line][point of the line]`. Points are numbered in that
/// order.
pub type Points<T, const N: usize> = [[T; N]; N];

/// A number for each point of a line, and more to fill a vector.
pub type LineScales = [f32; 8];

/// A panel's 3x3 weights for a pair of inputs, as `[half of the panel][tap][slot]`.
pub type KernelPair<S> = [[[<S as Simd>::Bytes; 2]; 9]; 2];

/// A way to compute a 4x4 tile of outputs from `N` by `N` products for each input and output.
///
/// Each map is applied down a tile and then across it.
pub trait Scheme<S: Simd, const N: usize>: Copy + Send + Sync {
    /// What the filter's transform leaves out at each point of a line, since the rounding's scale
    /// carries it for free.
    const FILTER_FACTORS: [f32; N];

    fn simd(self) -> S;

    /// Six neighbouring inputs to the points of a line.
    fn input(self, pixels: [S::Floats; 6]) -> [S::Floats; N];

    /// The products at the points of a line to four outputs.
    fn output(self, products: [S::Floats; N]) -> [S::Floats; 4];

    /// The bytes that one channel takes at all the points before this one.
    fn bytes_before(self, point: usize) -> usize;

    #[inline(always)]
    fn bytes_at(self, point: usize) -> usize {
        self.bytes_before(point + 1) - self.bytes_before(point)
    }

    /// Takes more values into a size, which starts at zero and decides their step.
    fn measure(self, size: S::Floats, values: S::Floats) -> S::Floats;

    /// The size of two sets of values together.
    fn combine_sizes(self, a: S::Floats, b: S::Floats) -> S::Floats;

    /// What one integer step is worth, for a tile's channels of this size.
    fn step(self, point: usize, size: f32) -> f32;

    /// Rounds a tile's channels into a row for each point of a line. `values` is that line, as
    /// `[vector][point]`.
    fn round_line(
        self,
        line: usize,
        values: &[[S::Floats; N]],
        gains: &LineScales,
        rows: [&mut [S::Words]; N],
    );

    /// Where a lane's weight for the first (0) or second (1) input of a pair lies among a tap's
    /// bytes.
    fn slot(self, lane: usize, which: usize) -> usize;

    /// What a panel's transformed weights are multiplied by, before they are rounded.
    fn filter_gains(self, kernels: &[KernelPair<S>]) -> Points<Panel<S>, N>;

    /// Transforms and rounds a panel's weights, for each point of a line.
    fn expand_line(
        self,
        kernels: &[KernelPair<S>],
        line: usize,
        gains: &[Panel<S>; N],
        points: [&mut [PanelWords<S>]; N],
    );

    /// What a row holds for channels that are all zero. Rounding may add an offset.
    fn zero_word(self, point: usize) -> Word;

    /// The dot products at a point. If rounding adds an offset to the rows, `start` must cancel it.
    fn dot_products<const ROWS: usize>(
        self,
        point: usize,
        operands: Operands<S>,
        start: Panel<S>,
    ) -> [Panel<S>; ROWS];
}

/// One column of a tile held row by row.
#[inline(always)]
pub fn column<T: Copy, const ROWS: usize, const COLUMNS: usize>(
    rows: &[[T; COLUMNS]; ROWS],
    at: usize,
) -> [T; ROWS] {
    let mut column = [rows[0][at]; ROWS];
    for row in 1..ROWS {
        column[row] = rows[row][at];
    }
    column
}

/// Calls `work` with `line`, and compiles it anew for each line, so that the arithmetic of the
/// others is left out.
#[inline(always)]
pub fn with_constant_line<const N: usize>(line: usize, work: impl FnOnce(usize)) {
    assert!(line < N);
    match line {
        0 => work(0),
        1 => work(1),
        2 => work(2),
        3 => work(3),
        4 => work(4),
        5 => work(5),
        _ => work(6),
    }
}
