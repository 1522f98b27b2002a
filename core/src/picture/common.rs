//! The formats that the `image` crate decodes as they are.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::colour::{Alpha, flatten};
use super::{DecodeError, Format, Picture, check_size, exif_orientation};

pub fn decode(source: impl BufRead + Seek, format: Format, codec: ImageFormat) -> Result<Picture, DecodeError> {
    let failed = |error| DecodeError::from_image(format, error);
    let mut decoder = ImageReader::with_format(source, codec).into_decoder().map_err(failed)?;
    // Damaged metadata does not spoil the pixels.
    let exif = decoder.exif_metadata().ok().flatten();
    let profile = decoder.icc_profile().ok().flatten();
    let orientation = exif.as_deref().and_then(exif_orientation).unwrap_or(Orientation::NoTransforms);
    Ok(Picture::new(flatten(pixels(decoder, format)?, Alpha::Straight), orientation, profile.as_deref()))
}

pub fn pixels(mut decoder: impl ImageDecoder, format: Format) -> Result<DynamicImage, DecodeError> {
    check_size(format, decoder.dimensions())?;
    // The default allowance is too small for the largest pictures that are let through.
    let mut limits = Limits::default();
    limits.max_alloc = limits.max_alloc.map(|spare| spare + 2 * decoder.total_bytes());
    let decoded = decoder.set_limits(limits).and_then(|()| DynamicImage::from_decoder(decoder));
    decoded.map_err(|error| DecodeError::from_image(format, error))
}

pub fn decode_png(mut source: impl BufRead + Seek) -> Result<Picture, DecodeError> {
    let mut picture = decode(&mut source, Format::Png, ImageFormat::Png)?;
    // The decoder misses an EXIF chunk that follows the pixels, which is where ImageMagick puts it.
    if let Some(orientation) = png_exif(source).ok().as_deref().and_then(exif_orientation) {
        picture.orientation = orientation;
    }
    Ok(picture)
}

fn png_exif(mut source: impl BufRead + Seek) -> io::Result<Vec<u8>> {
    source.seek(SeekFrom::Start(8))?;
    loop {
        let mut header = [[0; 4]; 2];
        source.read_exact(header.as_flattened_mut())?;
        let (length, mut exif) = (u32::from_be_bytes(header[0]), Vec::new());
        match &header[1] {
            b"eXIf" => return source.take(length.into()).read_to_end(&mut exif).map(|_| exif),
            b"IEND" => return Ok(exif),
            _ => source.seek_relative(i64::from(length) + 4)?,
        }
    }
}
