//! Decoding: any supported file to upright 8-bit sRGB.

mod colour;
mod common;
mod error;
mod format;
#[cfg(not(target_family = "wasm"))]
mod heif;
mod jpeg;
#[cfg(not(target_family = "wasm"))]
mod libheif;
mod metadata;
mod raw;
mod region;
mod structure;
mod tiff;

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{BufRead, Cursor, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, GenericImageView, ImageFormat, RgbImage};

use self::colour::ToSrgb;
pub use self::error::DecodeError;
pub use self::format::Format;
pub use self::metadata::Metadata;
pub use self::region::Region;
pub use self::structure::holds_several;

/// A larger picture is refused from its header.
pub const MAX_PIXELS: u64 = 250_000_000;
/// JPEG's own limit. Resizing a longer sliver would take gigabytes.
const MAX_SIDE: u32 = 65_535;
/// And a larger file from its length.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

/// A picture is blank if, on a grid of this many cells a side...
const BLANK_CELLS: usize = 48;
/// ...no two neighbours differ by this. Thick fog gives about 15, and a real scene by night 70.
const FAINTEST_EDGE: u8 = 20;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// For a panic hook: whether this thread's panic will become a [`DecodeError`], and so need not be shown.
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
        let fits = !pixels.is_empty() && pixels.len() as u128 == u128::from(width) * u128::from(height) * 3;
        Some(Self::new(RgbImage::from_raw(width, height, pixels).filter(|_| fits)?, Orientation::NoTransforms, None))
    }

    /// From a file's bytes, in any supported format.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::read(Cursor::new(bytes))
    }

    /// Like [`Picture::decode`], but what is no picture or too large is refused without reading it all.
    pub fn read(source: impl BufRead + Seek) -> Result<Self, DecodeError> {
        Self::read_when(source, &mut |_| {})
    }

    /// The same. `wait_for_room` is told from the header how many bytes decoding will take, before it takes them.
    pub fn read_when(source: impl BufRead + Seek, wait_for_room: &mut dyn FnMut(u64)) -> Result<Self, DecodeError> {
        Self::read_reduced(source, u32::MAX, wait_for_room)
    }

    /// The same, but a large JPEG may come at a fraction of its size, which is quicker. Neither side is brought under
    /// `least_side`, which [`Head::detail`](crate::Head::detail) gives.
    pub fn read_reduced(
        source: impl BufRead + Seek,
        least_side: u32,
        wait_for_room: &mut dyn FnMut(u64),
    ) -> Result<Self, DecodeError> {
        Self::read_through(source, least_side, Some(wait_for_room))
    }

    /// Refuses what its header shows to be unusable, and decodes no pixels.
    pub fn check(bytes: &[u8]) -> Result<(), DecodeError> {
        match Self::read_through(Cursor::new(bytes), u32::MAX, None) {
            Ok(_) | Err(DecodeError::TooMuchMemory) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn read_through(
        mut source: impl BufRead + Seek,
        least_side: u32,
        wait_for_room: Option<&mut dyn FnMut(u64)>,
    ) -> Result<Self, DecodeError> {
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
        IS_DECODING.set(true);
        let outcome =
            catch_unwind(AssertUnwindSafe(|| decode_as(Gate { format, least_side, wait_for_room }, &mut source)));
        IS_DECODING.set(false);
        outcome
            .unwrap_or_else(|_| Err(DecodeError::Unsupported(format, "the decoder cannot read its layout".to_owned())))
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

    /// That part of it, or with no region all of it.
    pub fn within(&self, region: Option<Region>) -> Cow<'_, Self> {
        let Some(region) = region else { return Cow::Borrowed(self) };
        let [columns, rows] = region.in_stored(self.size(), self.orientation);
        let stored = self.stored.view(columns.start, rows.start, columns.len() as u32, rows.len() as u32).to_image();
        Cow::Owned(Self { stored, orientation: self.orientation, to_srgb: self.to_srgb.clone() })
    }

    /// Whether it has no detail at all, as from a camera that is dark, dazzled, covered or fogged.
    pub fn is_blank(&self) -> bool {
        let cells = self.resized(BLANK_CELLS, BLANK_CELLS);
        let is_smooth =
            |line: &[u8], step: usize| line.iter().zip(&line[step..]).all(|(a, b)| a.abs_diff(*b) < FAINTEST_EDGE);
        is_smooth(&cells, 3 * BLANK_CELLS) && cells.chunks(3 * BLANK_CELLS).all(|row| is_smooth(row, 3))
    }

    fn swap_if_turned(&self, (width, height): (u32, u32)) -> (u32, u32) {
        // EXIF's orientations 5 to 8 are the quarter turns.
        if self.orientation.to_exif() >= 5 { (height, width) } else { (width, height) }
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
        Format::JpegXl => Err(DecodeError::Unsupported(format, "there is no decoder for it".to_owned())),
    }
}

/// Into a buffer of just its size, since one that doubles as it grows takes up to three times that.
fn read_whole(source: &mut (impl Read + Seek)) -> Result<Vec<u8>, DecodeError> {
    let mut bytes = Vec::new();
    let length = source.seek(SeekFrom::End(0))?;
    bytes.try_reserve_exact(length as usize).map_err(|_| DecodeError::TooMuchMemory)?;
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
    /// Without it, no picture has room.
    wait_for_room: Option<&'a mut (dyn FnMut(u64) + 'b)>,
}

impl Gate<'_, '_> {
    fn admit(self, (width, height): (u32, u32), bytes_a_pixel: u64) -> Result<(), DecodeError> {
        let bytes = match u64::from(width) * u64::from(height) {
            0 => return Err(DecodeError::Damaged(self.format, "it has no pixels".to_owned())),
            1..=MAX_PIXELS if width.max(height) > MAX_SIDE => return Err(DecodeError::TooLong { width, height }),
            pixels @ 1..=MAX_PIXELS => pixels * bytes_a_pixel,
            _ => return Err(DecodeError::TooManyPixels { width, height }),
        };
        self.wait_for_room.ok_or(DecodeError::TooMuchMemory)?(bytes);
        // Within a decoder, a refused allocation would end the program.
        let mut trial = Vec::<u8>::new();
        let reserved = trial.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
        drop(std::hint::black_box(trial));
        reserved.map_err(|_| DecodeError::TooMuchMemory)
    }
}
