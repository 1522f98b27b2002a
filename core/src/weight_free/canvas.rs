use image::RgbImage;

use crate::picture::{Crop, Picture};

pub const SIDE: usize = 256;

/// The whole picture as the weight-free methods see it: a square, like HDF's whole view.
pub struct Canvas(Picture);

impl Canvas {
    /// Resizes all of a picture.
    pub fn of<'a>(picture: impl Into<Crop<'a>>) -> Self {
        let pixels = picture.into().resized(SIDE, SIDE).into_raw();
        Self(Picture::from_rgb(SIDE as u32, SIDE as u32, pixels).expect("sized just above"))
    }

    /// As a square of another size.
    pub fn resized(&self, side: usize) -> RgbImage {
        self.0.resized(side, side)
    }

    /// Red, green and blue from 0 to 1, row by row.
    pub(super) fn colours(&self, side: usize) -> Vec<[f32; 3]> {
        self.resized(side)
            .pixels()
            .map(|pixel| pixel.0.map(|value| f32::from(value) / 255.0))
            .collect()
    }

    pub(super) fn grey(&self, side: usize) -> Vec<f32> {
        self.colours(side).into_iter().map(luminance).collect()
    }
}

pub fn luminance([red, green, blue]: [f32; 3]) -> f32 {
    0.299 * red + 0.587 * green + 0.114 * blue
}
