//! A very small copy of a picture, which shows whether it is blank and whether it has changed.

use image::RgbImage;

use super::Crop;

/// The cells on each side. A cell this coarse averages away the noise of sensors and codecs, and is still smaller
/// than a door.
const CELLS: usize = 48;
/// A picture has changed once some cell differs by this much.
const LEAST_CHANGE: u8 = 8;
/// A picture is blank if no two neighbouring cells differ by this much. Thick fog gives about 15, and a real scene by
/// night about 70.
const FAINTEST_EDGE: u8 = 20;

/// A picture at 48 by 48 pixels.
#[derive(Clone, PartialEq, Eq)]
pub struct Thumbnail(RgbImage);

impl Thumbnail {
    /// Shrinks a picture, or a part of one.
    pub fn of<'a>(picture: impl Into<Crop<'a>>) -> Self {
        Self(picture.into().resized(CELLS, CELLS))
    }

    /// Whether the two show the same thing, apart from noise.
    pub fn matches(&self, other: &Self) -> bool {
        differ_by_less(&self.0, &other.0, LEAST_CHANGE)
    }

    /// Whether it has no detail at all, as from a camera that is dark, dazzled, covered or fogged.
    pub fn is_blank(&self) -> bool {
        const PIXEL: usize = 3;
        const ROW: usize = CELLS * PIXEL;
        let values = self.0.as_raw();
        let is_smooth_down = differ_by_less(values, &values[ROW..], FAINTEST_EDGE);
        is_smooth_down && values.chunks(ROW).all(|row| differ_by_less(row, &row[PIXEL..], FAINTEST_EDGE))
    }
}

fn differ_by_less(first: &[u8], second: &[u8], limit: u8) -> bool {
    first.iter().zip(second).all(|(a, b)| a.abs_diff(*b) < limit)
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
        Thumbnail::of(&super::Picture::from_rgb(640, 480, pixels).unwrap())
    };
    let empty = frame(0);
    assert!(empty.matches(&frame(0)));
    assert!(!empty.matches(&frame(12)));
}
