//! Getting pixels in: from any supported file, or from a camera's memory, to upright 8-bit sRGB.

mod colour;
mod common;
mod error;
mod format;
mod frame;
#[cfg(not(target_family = "wasm"))]
mod heif;
mod jpeg;
#[cfg(not(target_family = "wasm"))]
mod libheif;
mod metadata;
mod pixel_format;
mod plane;
mod png_chunks;
mod raw;
mod region;
mod structure;
mod thumbnail;
mod tiff;
pub(crate) mod variation;

use std::cell::Cell;
use std::io::{BufRead, Cursor, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use image::metadata::Orientation;
use image::{ImageFormat, RgbImage};

use self::colour::ToSrgb;
pub use self::error::DecodeError;
pub use self::format::Format;
pub use self::frame::{Crop, Frame, FrameError};
pub use self::metadata::Metadata;
pub use self::pixel_format::{PixelFormat, YuvEncoding};
pub use self::plane::Plane;
pub use self::region::{NamedRegion, Region};
pub use self::structure::holds_several;
pub use self::thumbnail::Thumbnail;

/// A larger picture is refused from its header.
pub const MAX_PIXELS: u64 = 250_000_000;
/// JPEG's own limit. Resizing a longer sliver would take gigabytes.
const MAX_SIDE: u32 = 65_535;
/// And a larger file from its length.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// For a panic hook: whether this thread's panic will become a [`DecodeError`], and so need not be
/// shown.
pub fn is_decoding() -> bool {
    IS_DECODING.get()
}

/// A decoded picture.
#[derive(Clone)]
pub struct Picture {
    stored: RgbImage,
    // These two are applied after resizing, to a few thousand pixels and not millions.
    orientation: Orientation,
    to_srgb: Option<ToSrgb>,
}

impl Picture {
    /// Upright sRGB pixels, row by row. `None` if there are none, or not `width * height` of them.
    pub fn from_rgb(width: u32, height: u32, pixels: Vec<u8>) -> Option<Self> {
        let fits = !pixels.is_empty()
            && pixels.len() as u128 == u128::from(width) * u128::from(height) * 3;
        Some(Self::new(
            RgbImage::from_raw(width, height, pixels).filter(|_| fits)?,
            Orientation::NoTransforms,
            None,
        ))
    }

    /// From a file's bytes, in any supported format.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::read(Cursor::new(bytes))
    }

    /// Like [`Picture::decode`], but what is no picture or too large is refused without reading it
    /// all.
    pub fn read(source: impl BufRead + Seek) -> Result<Self, DecodeError> {
        Self::read_reduced(source, u32::MAX, &mut |_| {})
    }

    /// Like [`Picture::read`], but a large JPEG may come at a fraction of its size, which is
    /// quicker.
    ///
    /// Neither side is brought under `least_side`, which [`Head::detail`](crate::Head::detail)
    /// gives. Once the header is read, `before_pixels` is told how many bytes of memory decoding
    /// will take, and may wait until they are free.
    pub fn read_reduced(
        source: impl BufRead + Seek,
        least_side: u32,
        before_pixels: &mut dyn FnMut(u64),
    ) -> Result<Self, DecodeError> {
        Self::read_through(source, least_side, &mut |bytes| {
            before_pixels(bytes);
            ControlFlow::Continue(())
        })
    }

    /// Refuses a file whose header shows it to be unusable, and decodes no pixels. Returns the
    /// bytes of memory that decoding would take.
    pub fn check(bytes: &[u8]) -> Result<u64, DecodeError> {
        let mut memory = 0;
        let outcome = Self::read_through(Cursor::new(bytes), u32::MAX, &mut |needed| {
            memory = needed;
            ControlFlow::Break(())
        });
        match outcome {
            Ok(_) | Err(DecodeError::Stopped) => Ok(memory),
            Err(error) => Err(error),
        }
    }

    fn read_through(
        mut source: impl BufRead + Seek,
        least_side: u32,
        before_pixels: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<Self, DecodeError> {
        let mut start = Vec::new();
        source
            .by_ref()
            .take(Format::SIGNATURE_LEN as u64)
            .read_to_end(&mut start)?;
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
        IS_DECODING.set(true);
        let gate = Gate {
            format,
            least_side,
            before_pixels,
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| decode_as(gate, &mut source)));
        IS_DECODING.set(false);
        outcome.unwrap_or_else(|_| {
            Err(DecodeError::Unsupported(
                format,
                "the decoder cannot read its layout".to_owned(),
            ))
        })
    }

    fn new(stored: RgbImage, orientation: Orientation, icc_profile: Option<&[u8]>) -> Self {
        Self {
            stored,
            orientation,
            to_srgb: icc_profile.and_then(ToSrgb::for_rgb),
        }
    }

    /// The width and the height, upright.
    pub fn size(&self) -> (u32, u32) {
        Frame::from(self).size()
    }

    /// That part of the picture, or with no region all of it. Nothing is copied.
    pub fn within(&self, region: Option<Region>) -> Crop<'_> {
        Frame::from(self).within(region)
    }

    /// All of the picture, as [`Crop::resized`] gives it.
    pub fn resized(&self, width: usize, height: usize) -> RgbImage {
        self.within(None).resized(width, height)
    }

    /// All of the picture, as [`Crop::fitted`] gives it.
    pub fn fitted(&self, longest: usize) -> RgbImage {
        self.within(None).fitted(longest)
    }

    /// Whether it has no detail at all, as from a camera that is dark, dazzled, covered or fogged.
    pub fn is_blank(&self) -> bool {
        Thumbnail::of(self).is_blank()
    }
}

fn decode_as(gate: Gate, source: &mut (impl BufRead + Seek)) -> Result<Picture, DecodeError> {
    let format = gate.format;
    match format {
        Format::Jpeg => jpeg::decode(read_whole(source)?, gate),
        Format::Raw => raw::decode(read_whole(source)?, gate),
        Format::Tiff if raw::is_raw_tiff(source)? => raw::decode(read_whole(source)?, gate),
        Format::Tiff => tiff::decode(source, gate),
        Format::Png => common::decode(source, gate, ImageFormat::Png),
        Format::WebP => common::decode(source, gate, ImageFormat::WebP),
        Format::Bmp => common::decode(source, gate, ImageFormat::Bmp),
        Format::Gif => common::decode(source, gate, ImageFormat::Gif),
        #[cfg(not(target_family = "wasm"))]
        Format::Heic | Format::Avif => heif::decode(read_whole(source)?, gate),
        #[cfg(target_family = "wasm")]
        Format::Heic | Format::Avif => Err(no_heif_decoder(source, format)),
        Format::JpegXl => Err(DecodeError::Unsupported(
            format,
            "there is no decoder for it".to_owned(),
        )),
    }
}

/// Into a buffer of just its size, since one that doubles as it grows takes up to three times that.
fn read_whole(source: &mut (impl Read + Seek)) -> Result<Vec<u8>, DecodeError> {
    let mut bytes = Vec::new();
    let length = source.seek(SeekFrom::End(0))?;
    bytes
        .try_reserve_exact(length as usize)
        .map_err(|_| DecodeError::TooMuchMemory)?;
    source.rewind()?;
    source.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that is cut short is called that, since a decoder would not help.
fn no_heif_decoder(source: &mut (impl BufRead + Seek), format: Format) -> DecodeError {
    match structure::ends_within_a_box(source) {
        Ok(true) => DecodeError::Truncated(format),
        Ok(false) => DecodeError::NeedsHeif(format),
        Err(error) => error.into(),
    }
}

/// Every decoder passes it between the header and the pixels.
struct Gate<'a, 'b> {
    format: Format,
    least_side: u32,
    /// It is told how many bytes of memory the pixels need, and says whether to go on to them.
    before_pixels: &'a mut (dyn FnMut(u64) -> ControlFlow<()> + 'b),
}

impl Gate<'_, '_> {
    fn admit(self, (width, height): (u32, u32), bytes_a_pixel: u64) -> Result<(), DecodeError> {
        let bytes = match u64::from(width) * u64::from(height) {
            0 => {
                return Err(DecodeError::Damaged(
                    self.format,
                    "it has no pixels".to_owned(),
                ));
            }
            1..=MAX_PIXELS if width.max(height) > MAX_SIDE => {
                return Err(DecodeError::TooLong { width, height });
            }
            pixels @ 1..=MAX_PIXELS => pixels * bytes_a_pixel,
            _ => return Err(DecodeError::TooManyPixels { width, height }),
        };
        if (self.before_pixels)(bytes).is_break() {
            return Err(DecodeError::Stopped);
        }
        // Within a decoder, a refused allocation would end the program.
        let mut trial = Vec::<u8>::new();
        let reserved = trial.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
        drop(std::hint::black_box(trial));
        reserved.map_err(|_| DecodeError::TooMuchMemory)
    }
}
