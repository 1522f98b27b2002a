//! Rows of samples in someone else's memory, and resizing a part of them.

use std::marker::PhantomData;
use std::ops::Range;

use fast_image_resize::images::TypedImage;
use fast_image_resize::{FilterType, ImageView, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

/// One plane of a [`Frame`](super::Frame): its rows, from the top.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plane<'a> {
    /// The plane's memory, from its first sample.
    pub bytes: &'a [u8],
    /// The bytes from the start of one row to the start of the next, with any padding. It is also
    /// called the pitch.
    pub stride: usize,
}

/// A rectangle of a frame's stored pixels. Neither side is empty.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub columns: Range<u32>,
    pub rows: Range<u32>,
}

/// How many pixels share one sample of a plane, across and down.
#[derive(Clone, Copy)]
pub(super) struct Sharing {
    pub across: u32,
    pub down: u32,
}

impl Sharing {
    pub const NONE: Self = Self { across: 1, down: 1 };
    pub const PAIRS: Self = Self { across: 2, down: 1 };
    pub const SQUARES: Self = Self { across: 2, down: 2 };
}

/// The samples that cover a run of pixels, and where among them that run lies.
struct Cover {
    samples: Range<u32>,
    offset: f64,
    length: f64,
}

impl Cover {
    fn of(pixels: &Range<u32>, sharing: u32) -> Self {
        Self {
            samples: pixels.start / sharing..pixels.end.div_ceil(sharing),
            offset: f64::from(pixels.start % sharing) / f64::from(sharing),
            length: f64::from(pixels.end - pixels.start) / f64::from(sharing),
        }
    }
}

impl Plane<'_> {
    /// Resizes a window through an antialiased bilinear filter, and returns the bytes of its
    /// samples row by row.
    ///
    /// `Sample` says how many bytes a sample has. Each of them is filtered on its own.
    pub(super) fn resized<Sample: PixelTrait + bytemuck::Pod>(
        &self,
        window: &Window,
        sharing: Sharing,
        (width, height): (u32, u32),
    ) -> Vec<u8> {
        let across = Cover::of(&window.columns, sharing.across);
        let down = Cover::of(&window.rows, sharing.down);
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
            .crop(across.offset, down.offset, across.length, down.length)
            .use_alpha(false);
        let source = Samples::<Sample> {
            plane: *self,
            columns: across.samples,
            rows: down.samples,
            sample: PhantomData,
        };

        let mut bytes = vec![0; width as usize * height as usize * size_of::<Sample>()];
        let mut target =
            TypedImage::from_buffer(width, height, &mut bytes).expect("it is sized just above");
        Resizer::new()
            .resize_typed(&source, &mut target, &options)
            .expect("the samples cover the window");
        bytes
    }
}

/// A rectangle of a plane, as the resizer reads it.
struct Samples<'a, Sample> {
    plane: Plane<'a>,
    columns: Range<u32>,
    rows: Range<u32>,
    sample: PhantomData<Sample>,
}

// SAFETY: each row is a checked slice of exactly `width` samples.
unsafe impl<Sample: PixelTrait + bytemuck::Pod> ImageView for Samples<'_, Sample> {
    type Pixel = Sample;

    fn width(&self) -> u32 {
        self.columns.end - self.columns.start
    }

    fn height(&self) -> u32 {
        self.rows.end - self.rows.start
    }

    fn iter_rows(&self, start_row: u32) -> impl Iterator<Item = &[Sample]> {
        let skipped = self.columns.start as usize * size_of::<Sample>();
        let length = self.width() as usize * size_of::<Sample>();
        (self.rows.start + start_row..self.rows.end).map(move |row| {
            let start = row as usize * self.plane.stride + skipped;
            bytemuck::cast_slice(&self.plane.bytes[start..][..length])
        })
    }
}
