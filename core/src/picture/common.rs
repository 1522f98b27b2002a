//! The formats that the `image` crate decodes as they are.

use std::io::{BufRead, Seek};

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::colour::{Alpha, flatten};
use super::{DecodeError, Format, Gate, Metadata, Picture};

pub fn decode(
    mut source: impl BufRead + Seek,
    gate: Gate,
    codec: ImageFormat,
) -> Result<Picture, DecodeError> {
    let format = gate.format;
    let of_png = (format == Format::Png).then(|| Metadata::of_png(&mut source));
    source.rewind()?;
    let decoder = ImageReader::with_format(source, codec).into_decoder();
    let mut decoder = decoder.map_err(|error| DecodeError::from_image(format, error))?;
    let metadata = of_png.unwrap_or_else(|| Metadata::of_decoder(&mut decoder));
    let profile = decoder.icc_profile().ok().flatten();
    // Any other layout is converted, by way of RGBA if it has alpha.
    let copies = match decoder.color_type() {
        ColorType::Rgb8 => 0,
        ColorType::Rgba8 => 3,
        other => 3 + 4 * u64::from(other.has_alpha()),
    };
    gate.admit(
        decoder.dimensions(),
        u64::from(decoder.color_type().bytes_per_pixel()) + copies,
    )?;
    Ok(Picture::new(
        flatten(pixels(decoder, format)?, Alpha::Straight),
        metadata.orientation(),
        profile.as_deref(),
    ))
}

pub fn pixels(mut decoder: impl ImageDecoder, format: Format) -> Result<DynamicImage, DecodeError> {
    // The default allowance is too small for the largest pictures that are let through.
    let mut limits = Limits::default();
    limits.max_alloc = limits
        .max_alloc
        .map(|spare| spare + 2 * decoder.total_bytes());
    let decoded = decoder
        .set_limits(limits)
        .and_then(|()| DynamicImage::from_decoder(decoder));
    decoded.map_err(|error| DecodeError::from_image(format, error))
}
