//! From the products at the Winograd points to a layer's output.

use super::POINTS;
use super::tiles::{Grid, Place};
use super::transforms::{self, column};
use crate::engine::cpu::buffer::{CACHE_LINE, Scattered};
use crate::engine::cpu::simd::{Panel, Simd};

/// The maps that a layer writes, as `[map][row][column][panel]`.
pub struct Target<'a, S: Simd> {
    pub maps: Scattered<'a, Panel<S>>,
    pub grid: Grid,
    pub bias: &'a [Panel<S>],
}

impl<S: Simd> Target<'_, S> {
    /// Turns one panel of some tiles' products into outputs, with bias, ReLU and any pooling.
    ///
    /// # Safety
    /// No other thread may be writing the same panel of the same tiles.
    #[inline(always)]
    pub unsafe fn finish(&self, simd: S, tiles: &[Place], panel: usize, products: &[[Panel<S>; POINTS]]) {
        for (at, (&tile, products)) in tiles.iter().zip(products).enumerate() {
            let next = *tiles.get(at + 1).unwrap_or(&tile);
            // SAFETY: passed on from the caller.
            unsafe {
                if self.grid.pooled {
                    self.finish_tile::<2>(simd, [tile, next], panel, products);
                } else {
                    self.finish_tile::<4>(simd, [tile, next], panel, products);
                }
            }
        }
    }

    /// Where a tile of `size` by `size` outputs starts.
    #[inline(always)]
    fn corner(&self, [map, row, column]: Place, size: usize) -> usize {
        let side = self.grid.output_side();
        ((map * side + size * row) * side + size * column) * self.bias.len()
    }

    #[inline(always)]
    unsafe fn finish_tile<const N: usize>(
        &self,
        simd: S,
        [tile @ [_, row, column], next]: [Place; 2],
        panel: usize,
        products: &[Panel<S>; POINTS],
    ) {
        let (side, panels, zero) = (self.grid.output_side(), self.bias.len(), simd.zero());
        let [height, width] = [N.min(side - N * row), N.min(side - N * column)];
        let corner = self.maps.span(self.corner(tile, N) + panel, ((height - 1) * side + width - 1) * panels + 1);
        // A panel's outputs lie a pixel apart, which the hardware does not foresee.
        let next = self.maps.span(self.corner(next, N) + panel, 1);
        for at in 0..N * N {
            for line in (0..size_of::<Panel<S>>()).step_by(CACHE_LINE) {
                simd.prefetch(next.wrapping_add((at / N * side + at % N) * panels).wrapping_byte_add(line));
            }
        }
        for half in [0, 1] {
            let mut columns = [[zero; 4]; 6];
            for (x, column) in columns.iter_mut().enumerate() {
                let mut points = [zero; 6];
                for (y, point) in points.iter_mut().enumerate() {
                    *point = products[6 * x + y][half];
                }
                *column = transforms::output(simd, points);
            }
            let bias = self.bias[panel][half];
            for down in 0..N {
                let pixels = output_row::<S, N>(simd, &columns, down);
                for (across, &pixel) in pixels[..N].iter().enumerate() {
                    if down < height && across < width {
                        let value = simd.max(simd.add(pixel, bias), zero);
                        // SAFETY: it is in the span, tiles do not overlap, and this panel is the caller's alone.
                        unsafe { (*corner.add((down * side + across) * panels))[half] = value };
                    }
                }
            }
        }
    }

    /// # Safety
    /// The two tiles must differ. No other thread may be writing the first, or using the second.
    pub unsafe fn copy_tile(&self, tiles: [Place; 2]) {
        let (side, size, panels) = (self.grid.output_side(), if self.grid.pooled { 2 } else { 4 }, self.bias.len());
        let len = size * panels;
        for down in 0..size {
            let [from, to] = tiles.map(|tile| self.corner(tile, size) + down * side * panels);
            // SAFETY: passed on from the caller. A tile in a fill lies wholly inside its map.
            unsafe { self.maps.span(to, len).copy_from_nonoverlapping(self.maps.span(from, len), len) };
        }
    }
}

/// The first `N` of the result. Pooling before bias and ReLU gives the same with a quarter of their work.
#[inline(always)]
fn output_row<S: Simd, const N: usize>(simd: S, columns: &[[S::Floats; 4]; 6], down: usize) -> [S::Floats; 4] {
    if N == 4 {
        return transforms::output(simd, column(columns, down));
    }
    let [a, b, c, d] = transforms::output(simd, column(columns, 2 * down));
    let [e, f, g, h] = transforms::output(simd, column(columns, 2 * down + 1));
    [simd.max(simd.max(a, b), simd.max(e, f)), simd.max(simd.max(c, d), simd.max(g, h)), a, a]
}
