//! A very small copy of a picture, which shows whether it is blank and whether it has changed.

use image::RgbImage;

use super::{Crop, Picture};

/// The cells on each side. A cell this coarse averages away the noise of sensors and codecs, and is
/// still smaller than a door.
const CELLS: usize = 48;
/// A picture has changed once some cell differs by this much.
const LEAST_CHANGE: u8 = 8;
/// A picture is blank if no two neighbouring cells differ by this much. Thick fog gives about 15,
/// and a real scene by night about 70.
const FAINTEST_EDGE: u8 = 20;

/// Cameras print the time within this many rows of the top or the bottom.
const CAPTION_ROWS: usize = CELLS / 6;
/// The values in one row.
const ROW: usize = CELLS * PIXEL;
const PIXEL: usize = 3;

/// A picture at 48 by 48 pixels.
#[derive(Clone, PartialEq, Eq)]
pub struct Thumbnail(RgbImage);

impl Thumbnail {
    /// Shrinks a picture, or a part of one.
    pub fn of<'a>(picture: impl Into<Crop<'a>>) -> Self {
        Self(picture.into().resized(CELLS, CELLS))
    }

    /// Like [`Thumbnail::of`], but a small region's cells still average several pixels, so that
    /// noise is no change.
    pub(crate) fn coarse(crop: Crop) -> Self {
        const FEWEST_PIXELS_A_CELL: u32 = 4;
        let (width, height) = crop.size();
        let cells = |pixels: u32| pixels.div_ceil(FEWEST_PIXELS_A_CELL).min(CELLS as u32);
        let coarse = crop.resized(cells(width) as usize, cells(height) as usize);
        let coarse = Picture::from_rgb(coarse.width(), coarse.height(), coarse.into_raw());
        Self::of(&coarse.expect("a crop is never empty"))
    }

    /// Whether the two show the same thing, apart from noise.
    pub fn matches(&self, other: &Self) -> bool {
        differ_by_less(&self.0, &other.0, LEAST_CHANGE)
    }

    /// Whether the two are exactly the same, but for the rows where a camera may print a ticking
    /// clock.
    pub(crate) fn is_same_between_captions(&self, other: &Self) -> bool {
        let middle = CAPTION_ROWS * ROW..(CELLS - CAPTION_ROWS) * ROW;
        self.0.as_raw()[middle.clone()] == other.0.as_raw()[middle]
    }

    /// Whether it has no detail at all, as from a camera that is dark, dazzled, covered or fogged.
    pub fn is_blank(&self) -> bool {
        let values = self.0.as_raw();
        let is_smooth_down = differ_by_less(values, &values[ROW..], FAINTEST_EDGE);
        is_smooth_down
            && values
                .chunks(ROW)
                .all(|row| differ_by_less(row, &row[PIXEL..], FAINTEST_EDGE))
    }
}

fn differ_by_less(first: &[u8], second: &[u8], limit: u8) -> bool {
    first
        .iter()
        .zip(second)
        .all(|(a, b)| a.abs_diff(*b) < limit)
}

#[test]
fn noise_is_no_change_and_a_small_object_is_one() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut frame = |object: u32| {
        let pixel = |x, y| {
            let lift = if x < object && y < object { 60 } else { 0 };
            [(); 3].map(|()| rng.u8(90..110) + lift).into()
        };
        let pixels = RgbImage::from_fn(640, 480, pixel).into_raw();
        Thumbnail::of(&Picture::from_rgb(640, 480, pixels).unwrap())
    };
    let empty = frame(0);
    assert!(empty.matches(&frame(0)));
    assert!(!empty.matches(&frame(12)));
}
