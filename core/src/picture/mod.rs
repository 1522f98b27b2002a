//! Decoding: any supported file to upright 8-bit sRGB.

mod colour;
mod common;
mod error;
mod format;
#[cfg(feature = "heif")]
mod heif;
mod jpeg;
mod tiff;

use std::io::{BufRead, Cursor, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, ImageFormat, RgbImage};

use self::colour::ToSrgb;
pub use self::error::DecodeError;
pub use self::format::Format;

/// A larger picture is refused from its header.
pub const MAX_PIXELS: u64 = 250_000_000;
/// JPEG's own limit. Resizing a longer sliver would take gigabytes.
const MAX_SIDE: u32 = 65_535;
pub const MAX_FILE_BYTES: u64 = 2 << 30;

/// A decoded picture.
pub struct Picture {
    stored: RgbImage,
    // These two are applied after resizing, to a few thousand pixels and not millions.
    orientation: Orientation,
    to_srgb: Option<ToSrgb>,
}

impl Picture {
    /// Upright sRGB pixels, row by row. `None` if there are none, or not `width * height` of them.
    pub fn from_rgb(width: u32, height: u32, pixels: Vec<u8>) -> Option<Self> {
        let fits = !pixels.is_empty() && pixels.len() as u128 == u128::from(width) * u128::from(height) * 3;
        Some(Self::new(RgbImage::from_raw(width, height, pixels).filter(|_| fits)?, Orientation::NoTransforms, None))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::read(Cursor::new(bytes))
    }

    /// Like [`Picture::decode`], but what is no picture or too large is refused without reading it all.
    pub fn read(mut source: impl BufRead + Seek) -> Result<Self, DecodeError> {
        let mut start = Vec::new();
        source.by_ref().take(Format::SIGNATURE_LEN as u64).read_to_end(&mut start)?;
        let format = Format::of(&start).ok_or(match start.trim_ascii_start() {
            _ if start.is_empty() => DecodeError::Empty,
            [b'<', ..] => DecodeError::Markup,
            _ => DecodeError::UnknownFormat,
        })?;
        if source.seek(SeekFrom::End(0))? > MAX_FILE_BYTES {
            return Err(DecodeError::TooManyBytes);
        }
        source.rewind()?;
        // One file that trips a decoder must not end a run over thousands.
        catch_unwind(AssertUnwindSafe(|| decode_as(format, source)))
            .unwrap_or_else(|panic| Err(DecodeError::Damaged(format, crate::error::panic_message(&*panic))))
    }

    fn new(stored: RgbImage, orientation: Orientation, icc_profile: Option<&[u8]>) -> Self {
        Self { stored, orientation, to_srgb: icc_profile.and_then(ToSrgb::for_rgb) }
    }

    /// Width and height, upright.
    pub fn size(&self) -> (u32, u32) {
        self.swap_if_turned(self.stored.dimensions())
    }

    /// All of the picture, upright, through an antialiased bilinear filter.
    pub fn resized(&self, width: usize, height: usize) -> RgbImage {
        let (width, height) = self.swap_if_turned((width as u32, height as u32));
        let mut pixels = vec![0; width as usize * height as usize * 3];
        // Untyped images would compile the resizer for every kind of pixel.
        let source = TypedImageRef::<U8x3>::from_buffer(self.stored.width(), self.stored.height(), &self.stored);
        let mut target = TypedImage::from_buffer(width, height, &mut pixels).expect("sized just above");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        Resizer::new()
            .resize_typed(&source.expect("an RgbImage holds its pixels"), &mut target, &options)
            .expect("nothing is cropped");
        if let Some(transform) = &self.to_srgb {
            pixels = transform.apply(&pixels);
        }
        let mut resized = DynamicImage::from(RgbImage::from_raw(width, height, pixels).expect("sized just above"));
        resized.apply_orientation(self.orientation);
        resized.into_rgb8()
    }

    /// Resized in proportion, so that its longer side is `longest`.
    pub fn fitted(&self, longest: usize) -> RgbImage {
        let (width, height) = self.size();
        let scale = longest as f64 / f64::from(width.max(height));
        let [width, height] = [width, height].map(|length| ((f64::from(length) * scale).round() as usize).max(1));
        self.resized(width, height)
    }

    fn swap_if_turned(&self, (width, height): (u32, u32)) -> (u32, u32) {
        // EXIF's orientations 5 to 8 are the quarter turns.
        if self.orientation.to_exif() >= 5 { (height, width) } else { (width, height) }
    }
}

fn decode_as(format: Format, source: impl BufRead + Seek) -> Result<Picture, DecodeError> {
    match format {
        Format::Jpeg => jpeg::decode(source),
        Format::Tiff => tiff::decode(source),
        Format::Png => common::decode_png(source),
        Format::WebP => common::decode(source, format, ImageFormat::WebP),
        Format::Bmp => common::decode(source, format, ImageFormat::Bmp),
        Format::Gif => common::decode(source, format, ImageFormat::Gif),
        #[cfg(feature = "heif")]
        Format::Heic | Format::Avif => heif::decode(source, format),
        #[cfg(not(feature = "heif"))]
        Format::Heic | Format::Avif => Err(DecodeError::NeedsHeif(format)),
        Format::JpegXl => Err(DecodeError::Unsupported(format, "there is no decoder for it".to_owned())),
    }
}

fn check_size(format: Format, (width, height): (u32, u32)) -> Result<(), DecodeError> {
    match u64::from(width) * u64::from(height) {
        0 => Err(DecodeError::Damaged(format, "it has no pixels".to_owned())),
        1..=MAX_PIXELS if width.max(height) > MAX_SIDE => Err(DecodeError::TooLong { width, height }),
        1..=MAX_PIXELS => Ok(()),
        _ => Err(DecodeError::TooManyPixels { width, height }),
    }
}

/// Some writers keep JPEG's "Exif" prefix in formats that should not have it.
fn exif_orientation(exif: &[u8]) -> Option<Orientation> {
    Orientation::from_exif_chunk(exif.strip_prefix(b"Exif\0\0").unwrap_or(exif))
}
