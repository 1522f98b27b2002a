//! TIFF. The `image` crate reads plain grey and RGB; palettes, inks, YCbCr and grey with alpha are
//! converted here.

use std::io::{BufRead, Cursor, Read, Seek};

use image::codecs::tiff::TiffDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, GrayAlphaImage, RgbImage};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, Tag};
use tiff::{ColorType, TiffError};

use super::colour::{Alpha, cmyk_to_srgb, flatten};
use super::{DecodeError, Format, Gate, MAX_PIXELS, Picture, YuvEncoding, common};

const PALETTE: u16 = 3;
const PREMULTIPLIED: u16 = 1;
const PREVIEW: u32 = 1;

pub fn decode(mut source: impl BufRead + Seek, gate: Gate) -> Result<Picture, DecodeError> {
    let mut tiff = open(&mut source)?;
    let (width, height) = tiff.dimensions()?;
    let samples_a_pixel = tiff
        .find_tag_unsigned::<u16>(Tag::SamplesPerPixel)?
        .unwrap_or(1);
    let bits = tiff
        .find_tag_unsigned_vec::<u16>(Tag::BitsPerSample)?
        .and_then(|bits| bits.into_iter().max());
    // The decoder's own buffer, its copy, and RGB.
    gate.admit(
        (width, height),
        2 * u64::from(samples_a_pixel) * u64::from(bits.unwrap_or(8).div_ceil(8)) + 3,
    )?;
    if tiff.find_tag_unsigned(Tag::NewSubfileType)? == Some(PREVIEW) {
        return Err(unsupported("its first image is only a preview"));
    }
    let orientation = tiff
        .get_tag_unsigned(Tag::Orientation)
        .ok()
        .and_then(Orientation::from_exif);
    let profile = tiff.get_tag_u8_vec(Tag::IccProfile).ok();
    let extra_samples = tiff
        .find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?
        .unwrap_or_default();
    let alpha = if extra_samples.first() == Some(&PREMULTIPLIED) {
        Alpha::Premultiplied
    } else {
        Alpha::Straight
    };

    let rgb = |pixels| RgbImage::from_raw(width, height, pixels).map(DynamicImage::from);
    let image = if tiff.find_tag_unsigned(Tag::PhotometricInterpretation)? == Some(PALETTE) {
        rgb(through_palette(tiff)?)
    } else {
        match tiff.colortype()? {
            ColorType::CMYK(8 | 16) => rgb(cmyk_to_srgb(&samples(&mut tiff)?, profile.as_deref())),
            ColorType::YCbCr(8) => {
                let samples = samples(&mut tiff)?;
                let pixels = samples.as_chunks().0.iter();
                rgb(pixels
                    .flat_map(|&pixel| YuvEncoding::Bt601FullRange.to_rgb(pixel))
                    .collect())
            }
            ColorType::Multiband {
                bit_depth: 8 | 16,
                num_samples: 2,
            } => {
                GrayAlphaImage::from_raw(width, height, samples(&mut tiff)?).map(DynamicImage::from)
            }
            _ => {
                source.rewind()?;
                let decoder = TiffDecoder::new(source)
                    .map_err(|error| DecodeError::from_image(Format::Tiff, error))?;
                Some(common::pixels(decoder, Format::Tiff)?)
            }
        }
    };
    let image = image.ok_or_else(|| unsupported("its channels are stored in separate planes"))?;
    Ok(Picture::new(
        flatten(image, alpha),
        orientation.unwrap_or(Orientation::NoTransforms),
        profile.as_deref(),
    ))
}

fn open<R: Read + Seek>(source: R) -> Result<Decoder<R>, DecodeError> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = (8 * MAX_PIXELS) as usize;
    limits.intermediate_buffer_size = limits.decoding_buffer_size;
    Ok(Decoder::new(source)?.with_limits(limits))
}

fn samples(tiff: &mut Decoder<impl Read + Seek>) -> Result<Vec<u8>, DecodeError> {
    match tiff.read_image()? {
        DecodingResult::U8(samples) => Ok(samples),
        DecodingResult::U16(samples) => Ok(samples
            .into_iter()
            .map(|sample| (sample >> 8) as u8)
            .collect()),
        _ => Err(unsupported(
            "its samples are not 8-bit or 16-bit whole numbers",
        )),
    }
}

/// The `tiff` crate refuses palettes, so the indices are read from a copy that claims to be grey.
fn through_palette(mut tiff: Decoder<impl Read + Seek>) -> Result<Vec<u8>, DecodeError> {
    let colours = tiff.get_tag_u16_vec(Tag::ColorMap)?;
    let directory = tiff.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
    let width = tiff.dimensions()?.0 as usize;
    // The tag's entry: its number, type SHORT, count 1, and the value, whose low byte is at
    // `value`.
    let (entry, value) = match tiff.byte_order() {
        ByteOrder::LittleEndian => ([6, 1, 3, 0, 1, 0, 0, 0, 3, 0], 8),
        ByteOrder::BigEndian => ([1, 6, 0, 3, 0, 0, 0, 1, 0, 3], 9),
    };
    let mut bytes = Vec::new();
    tiff.inner().rewind()?;
    tiff.inner().read_to_end(&mut bytes)?;
    let found = bytes[directory..]
        .windows(entry.len())
        .position(|window| window == entry);
    bytes[directory + found.ok_or_else(|| unsupported("a BigTIFF with a palette"))? + value] = 1;

    let mut grey = open(Cursor::new(bytes))?;
    let bits = match grey.colortype()? {
        ColorType::Gray(bits @ (1 | 2 | 4 | 8)) if colours.len() == 3 << bits => usize::from(bits),
        _ => return Err(unsupported("its palette has alpha or an unusual size")),
    };
    let colour_at = |row: &[u8], x: usize| {
        let index = usize::from(row[x * bits / 8] << (x * bits % 8) >> (8 - bits));
        [0, 1, 2].map(|channel| (colours[(channel << bits) + index] >> 8) as u8)
    };
    let indices = samples(&mut grey)?;
    let rows = indices.chunks_exact((width * bits).div_ceil(8));
    Ok(rows
        .flat_map(|row| (0..width).flat_map(|x| colour_at(row, x)))
        .collect())
}

fn unsupported(cause: &str) -> DecodeError {
    DecodeError::Unsupported(Format::Tiff, cause.to_owned())
}

impl From<TiffError> for DecodeError {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => Self::from_image(Format::Tiff, error.into()),
            TiffError::UnsupportedError(cause) => unsupported(&cause.to_string()),
            other => Self::Damaged(Format::Tiff, other.to_string()),
        }
    }
}
