//! HEIC and AVIF, through the system's libheif.

use std::io::Cursor;

use image::metadata::Orientation;

use super::colour::{Alpha, flatten};
use super::libheif::{Failure, LibHeif, Primary};
use super::{DecodeError, Format, Gate, Metadata, Picture, no_heif_decoder};

pub fn decode(bytes: Vec<u8>, gate: Gate) -> Result<Picture, DecodeError> {
    let format = gate.format;
    let primary = open(&bytes, format)?;
    // libheif's planes and its RGBA, our copy of that, and RGB.
    gate.admit(primary.size(), 3 + 4 + 4 + 3)?;

    let rgba = primary
        .decode()
        .map_err(|failure| cause_of(failure, &bytes, format))?;
    let alpha = if primary.is_premultiplied() {
        Alpha::Premultiplied
    } else {
        Alpha::Straight
    };
    // libheif has applied the container's rotation and mirroring, which any EXIF only repeats.
    Ok(Picture::new(
        flatten(rgba.into(), alpha),
        Orientation::NoTransforms,
        primary.colour_profile().as_deref(),
    ))
}

pub fn metadata(bytes: &[u8], format: Format) -> Result<Metadata, DecodeError> {
    let blocks = open(bytes, format)?
        .metadata()
        .map_err(|failure| cause_of(failure, bytes, format))?;
    let mut found = Metadata::default();
    for block in blocks {
        match block.kind.as_str() {
            "Exif" => {
                // It starts by saying how many more bytes come before the TIFF header.
                let skipped = block.bytes.split_first_chunk();
                let tiff = skipped
                    .and_then(|(&count, rest)| rest.get(u32::from_be_bytes(count) as usize..));
                found.add_exif(tiff.unwrap_or(&block.bytes));
            }
            "application/rdf+xml" => found.xmp.push(block.bytes),
            "iptc" => found.iptc.push(block.bytes),
            _ => {}
        }
    }
    Ok(found)
}

fn open(bytes: &[u8], format: Format) -> Result<Primary<'_>, DecodeError> {
    let library = LibHeif::get().ok_or_else(|| no_heif_decoder(&mut Cursor::new(bytes), format))?;
    library
        .open(bytes)
        .map_err(|failure| cause_of(failure, bytes, format))
}

fn cause_of(failure: Failure, bytes: &[u8], format: Format) -> DecodeError {
    let (major, minor) = LibHeif::get().map(LibHeif::version).unwrap_or_default();
    let has_gain_map = bytes
        .as_chunks()
        .0
        .iter()
        .take(Format::SIGNATURE_LEN / 4)
        .any(|brand| brand == b"tmap");
    match failure {
        Failure::CutShort => DecodeError::Truncated(format),
        Failure::NoMemory => DecodeError::TooMuchMemory,
        Failure::NoCodec => DecodeError::NeedsHeifCodec(format),
        _ if has_gain_map && (major, minor) < (1, 18) => DecodeError::Unsupported(
            format,
            format!("its gain map needs libheif 1.18, and this is {major}.{minor}"),
        ),
        Failure::Unsupported(message) => {
            DecodeError::Unsupported(format, format!("libheif says: {message}"))
        }
        Failure::Damaged(message) => DecodeError::Damaged(format, message),
    }
}
