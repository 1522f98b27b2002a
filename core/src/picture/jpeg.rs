//! JPEG, decoded directly because the `image` crate paints the missing part of a cut file grey.

use std::io::Read;

use image::RgbImage;
use image::metadata::Orientation;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::colour::cmyk_to_srgb;
use super::{DecodeError, Format, Picture, check_size, exif_orientation};

const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];

pub fn decode(mut source: impl Read) -> Result<Picture, DecodeError> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    // Lenient with headers, where cameras leave stray bytes, and strict with the pixels.
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&bytes), options);
    decoder.decode_headers().map_err(failed)?;
    let info = decoder.info().expect("the headers are decoded");
    let (width, height) = (u32::from(info.width), u32::from(info.height));
    check_size(Format::Jpeg, (width, height))?;

    // An interrupted copy may end in zeros, which would decode without complaint.
    let scans_start = decoder.inner_reader().position().map_err(|error| failed(error.into()))? as usize;
    if !bytes[scans_start..].windows(2).rev().any(|marker| marker == END_OF_IMAGE) {
        return Err(DecodeError::Truncated(Format::Jpeg));
    }

    let inks = matches!(decoder.input_colorspace(), Some(ColorSpace::CMYK | ColorSpace::YCCK));
    let output = if inks { ColorSpace::CMYK } else { ColorSpace::RGB };
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(output));
    let mut pixels = decoder.decode().map_err(failed)?;
    let profile = decoder.icc_profile();
    if inks {
        // JPEGs follow Adobe in storing 0 for full cover.
        pixels.iter_mut().for_each(|ink| *ink = !*ink);
        pixels = cmyk_to_srgb(&pixels, profile.as_deref());
    }
    let rgb = RgbImage::from_raw(width, height, pixels).ok_or(DecodeError::Truncated(Format::Jpeg))?;
    let orientation = decoder.exif().and_then(|exif| exif_orientation(exif));
    Ok(Picture::new(rgb, orientation.unwrap_or(Orientation::NoTransforms), profile.as_deref()))
}

fn failed(error: DecodeErrors) -> DecodeError {
    match error {
        _ if error.is_recoverable_eof() => DecodeError::Truncated(Format::Jpeg),
        DecodeErrors::Unsupported(scheme) => DecodeError::Unsupported(Format::Jpeg, format!("{scheme:?}")),
        other => DecodeError::Damaged(Format::Jpeg, other.to_string().trim().to_owned()),
    }
}
