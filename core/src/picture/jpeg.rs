//! JPEG, decoded directly because the `image` crate paints the missing part of a cut file grey.

use std::collections::BTreeMap;

use image::RgbImage;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::colour::cmyk_to_srgb;
use super::structure::{Segment, jpeg_segments};
use super::{DecodeError, Format, Gate, Metadata, Picture};

const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
const PROGRESSIVE: u8 = 0xC2;
const START_OF_SCAN: u8 = 0xDA;
/// Nearer full size, there is no time to be saved.
const SCALES: [JpegScale; 4] = [
    JpegScale::Eighth,
    JpegScale::Quarter,
    JpegScale::ThreeEighths,
    JpegScale::Half,
];

pub fn decode(mut bytes: Vec<u8>, gate: Gate) -> Result<Picture, DecodeError> {
    let (segments, after_end) = jpeg_segments(&bytes);
    let is_progressive = segments.iter().any(|(marker, _)| *marker == PROGRESSIVE);
    let lacks_scans = is_progressive && !has_every_scan(&segments);
    let orientation = Metadata::of_jpeg(&segments).orientation();
    let has_end = after_end.is_some();
    if !has_end {
        // An interrupted copy may end in zeros, which would decode without complaint. One may be
        // the pixels' own.
        bytes.truncate(
            bytes
                .iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 2),
        );
        bytes.extend(END_OF_IMAGE);
    }
    // Some cameras write no end marker. In a single scan, the decoder can tell whether blocks are
    // missing too.
    let failed = |error| {
        if has_end {
            cause_of(error)
        } else {
            DecodeError::Truncated(Format::Jpeg)
        }
    };

    // Lenient with headers, where cameras leave stray bytes, and strict with the pixels.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&bytes), options);
    decoder.decode_headers().map_err(failed)?;
    let info = decoder.info().expect("the headers are decoded");
    let width = u32::from(info.width);
    let height = u32::from(info.height);
    let inks = matches!(
        decoder.input_colorspace(),
        Some(ColorSpace::CMYK | ColorSpace::YCCK)
    );
    let coefficients = if is_progressive {
        2 * u64::from(info.components)
    } else {
        0
    };
    // A last pixel that was only partly picture would stretch the rest.
    let suits = |&scale: &JpegScale| {
        let suits = |length: u32| {
            let scaled = length as usize * scale.numerator();
            scaled.is_multiple_of(scale.denominator())
                && scaled / scale.denominator() >= gate.least_side as usize
        };
        !inks && suits(width) && suits(height) && decoder.scaled_dimensions(scale).is_some()
    };
    // Such a file is decoded twice, and in full detail, to see whether its last scan is whole.
    let is_in_doubt = is_progressive && !has_end;
    let scale = SCALES.into_iter().find(suits).filter(|_| !is_in_doubt);
    let decodings = 1 + u64::from(is_in_doubt);
    gate.admit(
        (width, height),
        decodings * (if inks { 7 } else { 3 } + coefficients),
    )?;
    if lacks_scans && !has_end {
        return Err(DecodeError::Truncated(Format::Jpeg));
    }

    let output = if inks {
        ColorSpace::CMYK
    } else {
        ColorSpace::RGB
    };
    let options = options
        .jpeg_set_out_colorspace(output)
        .jpeg_set_scale(scale);
    decoder.set_options(options.set_strict_mode(true));
    let mut pixels = decoder.decode().map_err(failed)?;
    if is_in_doubt && reads_past_its_end(&bytes, options, &pixels) {
        return Err(DecodeError::Truncated(Format::Jpeg));
    }
    let (width, height) = decoder.output_dimensions().expect("the pixels are decoded");
    let profile = decoder.icc_profile();
    if inks {
        // JPEGs follow Adobe in storing 0 for full cover.
        for ink in &mut pixels {
            *ink = !*ink;
        }
        pixels = cmyk_to_srgb(&pixels, profile.as_deref());
    }
    let rgb = RgbImage::from_raw(width as u32, height as u32, pixels)
        .ok_or(DecodeError::Truncated(Format::Jpeg))?;
    Ok(Picture::new(rgb, orientation, profile.as_deref()))
}

/// Whether a progressive file's scans bring all 64 coefficients of each component to their last
/// bit.
fn has_every_scan(segments: &[Segment]) -> bool {
    let mut components = 0;
    let mut finished: BTreeMap<u8, u64> = BTreeMap::new();
    for &(marker, payload) in segments {
        match (marker, payload) {
            (PROGRESSIVE, &[_, _, _, _, _, count, ..]) => components = count.into(),
            (START_OF_SCAN, &[_, ref members @ .., first, last, bits]) if bits & 0x0F == 0 => {
                let band =
                    (first..=last.min(63)).fold(0, |band, coefficient| band | 1 << coefficient);
                for &component in members.iter().step_by(2) {
                    *finished.entry(component).or_default() |= band;
                }
            }
            _ => {}
        }
    }
    finished
        .values()
        .filter(|&&coefficients| coefficients == u64::MAX)
        .count()
        == components
}

/// The decoder fills a progressive scan's missing end with zeros. If other filling gives other
/// `pixels`, it was needed.
fn reads_past_its_end(bytes: &[u8], options: DecoderOptions, pixels: &[u8]) -> bool {
    let filled = [
        &bytes[..bytes.len() - END_OF_IMAGE.len()],
        &[0xA5; 256],
        &END_OF_IMAGE,
    ]
    .concat();
    let again = JpegDecoder::new_with_options(ZCursor::new(&filled), options).decode();
    !again.is_ok_and(|again| again == pixels)
}

fn cause_of(error: DecodeErrors) -> DecodeError {
    match error {
        _ if error.is_recoverable_eof() => DecodeError::Truncated(Format::Jpeg),
        DecodeErrors::Unsupported(scheme) => {
            DecodeError::Unsupported(Format::Jpeg, format!("{scheme:?}"))
        }
        other => DecodeError::Damaged(Format::Jpeg, other.to_string().trim().to_owned()),
    }
}
