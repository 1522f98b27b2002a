//! Where the tiles lie, and the transforms into and out of them.

use std::marker::PhantomData;

use super::transforms::{self, column};
use super::{POINTS, gain};
use crate::engine::cpu::Panel;
use crate::engine::cpu::fill::Fill;
use crate::engine::cpu::simd::{LANES, PANEL, Simd};

/// The 4x4 output tiles over a batch of square maps.
#[derive(Clone, Copy)]
pub struct Grid {
    pub side: usize,
    pub pooled: bool,
}

impl Grid {
    /// Pooling drops an odd last row and column, so no tile is spent on them.
    fn tiles_across(self) -> usize {
        if self.pooled { self.output_side().div_ceil(2) } else { self.side.div_ceil(4) }
    }

    pub fn output_side(self) -> usize {
        if self.pooled { self.side / 2 } else { self.side }
    }

    /// The tiles to compute, and those in a fill, each with the first of its map to copy.
    pub fn plan(self, fills: &[Fill]) -> (Vec<Place>, Vec<[Place; 2]>) {
        let (across, mut computed, mut copied) = (self.tiles_across(), Vec::new(), Vec::new());
        for (map, fill) in fills.iter().enumerate() {
            let mut model = None;
            for (row, column) in (0..across).flat_map(|row| (0..across).map(move |column| (row, column))) {
                let place = [map, row, column];
                match fill.covers_tile(row, column).then(|| *model.get_or_insert(place)) {
                    Some(model) if model != place => copied.push([model, place]),
                    _ => computed.push(place),
                }
            }
        }
        (computed, copied)
    }
}

/// A tile's map, row and column.
pub type Place = [usize; 3];

/// A slice whose items several threads write, each to its own.
pub struct Scattered<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: both ways in make their callers keep off items that another thread writes.
unsafe impl<T: Send + Sync> Sync for Scattered<'_, T> {}

impl<'a, T> Scattered<'a, T> {
    pub fn new(items: &'a mut [T]) -> Self {
        Self { start: items.as_mut_ptr(), len: items.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No other slice that overlaps this one may be alive.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    unsafe fn slice(&self, at: usize, len: usize) -> &mut [T] {
        assert!(at + len <= self.len);
        unsafe { std::slice::from_raw_parts_mut(self.start.add(at), len) }
    }

    /// # Safety
    /// No mutable slice that overlaps this one may be alive.
    unsafe fn shared(&self, at: usize, len: usize) -> &[T] {
        assert!(at + len <= self.len);
        unsafe { std::slice::from_raw_parts(self.start.add(at), len) }
    }
}

/// The maps that a layer reads, as `[map][row][column][panel]`.
pub struct Source<'a> {
    pub maps: &'a [Panel],
    pub grid: Grid,
    /// A pixel of zeros, which stands in for the padding.
    pub padding: &'a [Panel],
}

impl Source<'_> {
    /// Transforms and rounds a tile into row `slot` of `rounded`, which is
    /// `[point][slots][panel]`. Returns what one integer step is worth at each point.
    ///
    /// # Safety
    /// No other thread may be writing the same `slot`.
    #[inline(always)]
    pub unsafe fn round_tile<S: Simd>(
        &self,
        simd: S,
        [map, row, column]: Place,
        scratch: &mut [[[f32; LANES]; POINTS]],
        rounded: &Scattered<[i16; PANEL]>,
        [slot, slots]: [usize; 2],
    ) -> [f32; POINTS] {
        let (side, panels) = (self.grid.side, self.padding.len());
        let mut window = [self.padding.as_flattened(); POINTS];
        for (at, pixel) in window.iter_mut().enumerate() {
            let (y, x) = ((4 * row + at / 6).wrapping_sub(1), (4 * column + at % 6).wrapping_sub(1));
            if y < side && x < side {
                *pixel = self.maps[((map * side + y) * side + x) * panels..][..panels].as_flattened();
            }
        }

        let scratch = &mut scratch[..2 * panels];
        let mut squares = [simd.splat(0.0); POINTS];
        for (vector, points) in scratch.iter_mut().enumerate() {
            // SAFETY: every pixel of the window holds `2 * panels` vectors.
            unsafe { transform_window(simd, &window, vector, points, &mut squares) };
        }
        let mut gains = [0.0; POINTS];
        for (gain, square) in gains.iter_mut().zip(squares) {
            *gain = simd.sum(square);
        }
        for square in &mut gains {
            *square = gain(*square);
        }

        for (point, gain) in gains.iter_mut().enumerate() {
            // SAFETY: this slot is the caller's alone.
            let row = unsafe { rounded.slice((point * slots + slot) * panels, panels) };
            let factor = simd.splat(*gain);
            for (integers, [low, high]) in row.iter_mut().zip(scratch.as_chunks().0) {
                let (low, high) = (simd.load(&low[point]), simd.load(&high[point]));
                *integers = simd.round_and_interleave(simd.mul(low, factor), simd.mul(high, factor));
            }
        }
        for gain in &mut gains {
            *gain = gain.recip();
        }
        gains
    }
}

/// # Safety
/// `vector` must be in range for every pixel of the window.
#[inline(always)]
unsafe fn transform_window<S: Simd>(
    simd: S,
    window: &[&[[f32; LANES]]; POINTS],
    vector: usize,
    points: &mut [[f32; LANES]; POINTS],
    squares: &mut [S::Floats; POINTS],
) {
    let mut rows = [[simd.splat(0.0); 6]; 6];
    for (y, row) in rows.iter_mut().enumerate() {
        let mut pixels = [simd.splat(0.0); 6];
        for (x, pixel) in pixels.iter_mut().enumerate() {
            *pixel = simd.load(unsafe { window[6 * y + x].get_unchecked(vector) });
        }
        *row = transforms::input(simd, pixels);
    }
    for x in 0..6 {
        for (y, value) in transforms::input(simd, column(&rows, x)).into_iter().enumerate() {
            points[6 * x + y] = simd.store(value);
            squares[6 * x + y] = simd.mul_add(value, value, squares[6 * x + y]);
        }
    }
}

/// The maps that a layer writes, laid out like its [`Source`].
pub struct Target<'a> {
    pub maps: Scattered<'a, Panel>,
    pub grid: Grid,
    pub bias: &'a [Panel],
}

impl Target<'_> {
    /// Turns one panel of a tile's products into outputs, with bias, ReLU and any pooling.
    ///
    /// # Safety
    /// No other thread may be writing the same panel of the same tile.
    #[inline(always)]
    pub unsafe fn finish_tile<S: Simd>(&self, simd: S, place: Place, panel: usize, products: &[Panel; POINTS]) {
        let zero = simd.splat(0.0);
        for half in [0, 1] {
            let mut columns = [[zero; 4]; 6];
            for (x, column) in columns.iter_mut().enumerate() {
                let mut points = [zero; 6];
                for (y, point) in points.iter_mut().enumerate() {
                    *point = simd.load(&products[6 * x + y][half]);
                }
                *column = transforms::output(simd, points);
            }
            let mut pixels = [[zero; 4]; 4];
            for (y, row) in pixels.iter_mut().enumerate() {
                *row = transforms::output(simd, column(&columns, y));
            }
            // SAFETY: passed on from the caller.
            unsafe {
                if self.grid.pooled {
                    self.write(simd, place, [panel, half], pool(simd, pixels));
                } else {
                    self.write(simd, place, [panel, half], pixels);
                }
            }
        }
    }

    /// # Safety
    /// The two tiles must differ. No other thread may be writing the first, or using the second.
    pub unsafe fn copy_tile(&self, tiles: [Place; 2]) {
        let (side, size, panels) = (self.grid.output_side(), if self.grid.pooled { 2 } else { 4 }, self.bias.len());
        for down in 0..size {
            let [from, to] =
                tiles.map(|[map, row, column]| ((map * side + size * row + down) * side + size * column) * panels);
            // SAFETY: passed on from the caller. A tile in a fill lies wholly inside its map.
            unsafe { self.maps.slice(to, size * panels).copy_from_slice(self.maps.shared(from, size * panels)) };
        }
    }

    #[inline(always)]
    unsafe fn write<S: Simd, const N: usize>(
        &self,
        simd: S,
        [map, row, column]: Place,
        [panel, half]: [usize; 2],
        pixels: [[S::Floats; N]; N],
    ) {
        let side = self.grid.output_side();
        let bias = simd.load(&self.bias[panel][half]);
        for (down, pixels) in pixels.into_iter().enumerate() {
            for (across, pixel) in pixels.into_iter().enumerate() {
                let (y, x) = (N * row + down, N * column + across);
                if y < side && x < side {
                    // SAFETY: tiles do not overlap, and this panel of this one is the caller's alone.
                    let slot = unsafe { self.maps.slice(((map * side + y) * side + x) * self.bias.len() + panel, 1) };
                    slot[0][half] = simd.store(simd.max(simd.add(pixel, bias), simd.splat(0.0)));
                }
            }
        }
    }
}

/// Pooling before bias and ReLU gives the same result with a quarter of their work.
#[inline(always)]
fn pool<S: Simd>(simd: S, pixels: [[S::Floats; 4]; 4]) -> [[S::Floats; 2]; 2] {
    let mut pooled = [[pixels[0][0]; 2]; 2];
    for (pooled, [upper, lower]) in pooled.iter_mut().zip(pixels.as_chunks().0) {
        for (x, pooled) in pooled.iter_mut().enumerate() {
            *pooled = simd.max(simd.max(upper[2 * x], upper[2 * x + 1]), simd.max(lower[2 * x], lower[2 * x + 1]));
        }
    }
    pooled
}
