//! From a layer's input to the Winograd points, in 16 bits.

use super::tiles::{Grid, Place};
use super::transforms::{self, column};
use super::{POINTS, gain};
use crate::engine::cpu::buffer::{CACHE_LINE, Scattered};
use crate::engine::cpu::simd::{Panel, Simd};

/// The maps that a layer reads, or a patch of one, as `[map][row][column][panel]`.
pub struct Source<'a, S: Simd> {
    pub pixels: &'a [Panel<S>],
    /// The map, row and column of the first pixel.
    pub corner: [usize; 3],
    /// The pixels in a row.
    pub pitch: usize,
    pub grid: Grid,
    /// A pixel of zeros, which stands in for the padding.
    pub padding: &'a [Panel<S>],
}

impl<S: Simd> Source<'_, S> {
    /// Transforms and rounds a tile into row `slot` of `rounded`, which is
    /// `[point][slots][panel]`. Returns what one integer step is worth at each point.
    ///
    /// # Safety
    /// No other thread may be writing the same `slot`.
    #[inline(always)]
    pub unsafe fn round_tile(
        &self,
        simd: S,
        [map, row, column]: Place,
        scratch: &mut [[S::Floats; POINTS]],
        rounded: &Scattered<S::Pairs>,
        [slot, slots]: [usize; 2],
    ) -> [f32; POINTS] {
        let (side, panels, [first_map, top, left]) = (self.grid.side, self.padding.len(), self.corner);
        let mut window = [self.padding.as_ptr(); POINTS];
        let [rows, columns] = self.grid.footprint(&[[map, row, column]]);
        for y in rows {
            let first = ((map - first_map) * side + y - top) * self.pitch + columns.start - left;
            let pixels = self.pixels[first * panels..][..columns.len() * panels].as_ptr();
            let slots = &mut window[6 * (y + 1 - 4 * row) + columns.start + 1 - 4 * column..][..columns.len()];
            for (at, slot) in slots.iter_mut().enumerate() {
                *slot = pixels.wrapping_add(at * panels);
            }
        }

        let scratch = &mut scratch[..2 * panels];
        let mut squares = [simd.zero(); POINTS];
        for (vector, points) in scratch.iter_mut().enumerate() {
            // The next tile's four new pixels of each row follow this one's last.
            for row in 0..6 {
                for line in (0..2 * size_of::<Panel<S>>()).step_by(CACHE_LINE) {
                    simd.prefetch(window[6 * row + 5].wrapping_add(panels + 2 * vector).wrapping_byte_add(line));
                }
            }
            // SAFETY: every pixel of the window holds `2 * panels` vectors.
            unsafe { transform_window(simd, &window, vector, points, &mut squares) };
        }
        let mut gains = [0.0; POINTS];
        for (gain, square) in gains.iter_mut().zip(squares) {
            *gain = simd.sum(square);
        }
        for square in &mut gains {
            *square = gain::<S>(*square);
        }

        for (point, gain) in gains.iter_mut().enumerate() {
            // SAFETY: this slot is the caller's alone.
            let row = unsafe {
                std::slice::from_raw_parts_mut(rounded.span((point * slots + slot) * panels, panels), panels)
            };
            let factor = simd.splat(*gain);
            for (integers, [low, high]) in row.iter_mut().zip(scratch.as_chunks().0) {
                *integers = simd.round_pairs([low[point], high[point]], factor);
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
    window: &[*const Panel<S>; POINTS],
    vector: usize,
    points: &mut [S::Floats; POINTS],
    squares: &mut [S::Floats; POINTS],
) {
    let mut rows = [[simd.zero(); 6]; 6];
    for (y, row) in rows.iter_mut().enumerate() {
        let mut pixels = [simd.zero(); 6];
        for (x, pixel) in pixels.iter_mut().enumerate() {
            *pixel = unsafe { *window[6 * y + x].cast::<S::Floats>().add(vector) };
        }
        *row = transforms::input(simd, pixels);
    }
    for x in 0..6 {
        for (y, value) in transforms::input(simd, column(&rows, x)).into_iter().enumerate() {
            points[6 * x + y] = value;
            squares[6 * x + y] = simd.mul_add(value, value, squares[6 * x + y]);
        }
    }
}
