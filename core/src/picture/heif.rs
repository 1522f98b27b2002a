//! HEIC and AVIF, through the system's libheif.

use std::io::Read;
use std::sync::LazyLock;

use image::RgbaImage;
use image::metadata::Orientation;
use libheif_rs::{ColorSpace, HeifContext, HeifError, HeifErrorCode, HeifErrorSubCode, LibHeif, RgbChroma};

use super::colour::{Alpha, flatten};
use super::{DecodeError, Format, Gate, Picture};

/// Starting and stopping libheif is not safe while another thread decodes.
static LIBRARY: LazyLock<LibHeif> = LazyLock::new(LibHeif::new);

pub fn decode(mut source: impl Read, gate: Gate) -> Result<Picture, DecodeError> {
    let (library, format, mut bytes) = (&*LIBRARY, gate.format, Vec::new());
    source.read_to_end(&mut bytes)?;
    let [major, minor, _] = library.version();
    let has_gain_map = bytes.as_chunks().0.iter().take(Format::SIGNATURE_LEN / 4).any(|brand| brand == b"tmap");
    let failed = |error: HeifError| match (error.code, error.sub_code) {
        (_, HeifErrorSubCode::EndOfData) => DecodeError::Truncated(format),
        (HeifErrorCode::MemoryAllocationError, _) => DecodeError::TooMuchMemory,
        _ if has_gain_map && (major, minor) < (1, 18) => {
            DecodeError::Unsupported(format, format!("its gain map needs libheif 1.18, and this is {major}.{minor}"))
        }
        (HeifErrorCode::UnsupportedFeature, _) => {
            DecodeError::Unsupported(format, format!("libheif says: {}", error.message))
        }
        _ => DecodeError::Damaged(format, error.message),
    };
    let context = HeifContext::read_from_bytes(&bytes).map_err(failed)?;
    let handle = context.primary_image_handle().map_err(failed)?;
    // libheif's planes and its RGBA, our copy of that, and RGB.
    gate.admit((handle.width(), handle.height()), 3 + 4 + 4 + 3)?;

    let image = library.decode(&handle, ColorSpace::Rgb(RgbChroma::Rgba), None).map_err(failed)?;
    let rgba = image.planes().interleaved.and_then(|plane| {
        let rows = plane.data.chunks(plane.stride).flat_map(|row| &row[..4 * plane.width as usize]);
        RgbaImage::from_raw(plane.width, plane.height, rows.copied().collect())
    });
    let rgba = rgba.ok_or_else(|| DecodeError::Damaged(format, "libheif gave no pixels".to_owned()))?;
    let alpha = if handle.is_premultiplied_alpha() { Alpha::Premultiplied } else { Alpha::Straight };
    let profile = handle.color_profile_raw().map(|profile| profile.data);
    // libheif has applied the container's rotation and mirroring, which any EXIF only repeats.
    Ok(Picture::new(flatten(rgba.into(), alpha), Orientation::NoTransforms, profile.as_deref()))
}
