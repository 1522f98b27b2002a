//! HEIC and AVIF, through the system's libheif.

use std::io::Read;
use std::sync::LazyLock;

use image::RgbaImage;
use image::metadata::Orientation;
use libheif_rs::{ColorSpace, HeifContext, HeifError, HeifErrorCode, HeifErrorSubCode, LibHeif, RgbChroma};

use super::colour::{Alpha, flatten};
use super::{DecodeError, Format, Picture, check_size};

/// Starting and stopping libheif is not safe while another thread decodes.
static LIBRARY: LazyLock<LibHeif> = LazyLock::new(LibHeif::new);

pub fn decode(mut source: impl Read, format: Format) -> Result<Picture, DecodeError> {
    let failed = |error: HeifError| match (error.code, error.sub_code) {
        (_, HeifErrorSubCode::EndOfData) => DecodeError::Truncated(format),
        (HeifErrorCode::UnsupportedFeature, _) => {
            DecodeError::Unsupported(format, format!("libheif says: {}", error.message))
        }
        _ => DecodeError::Damaged(format, error.message),
    };
    let library = &*LIBRARY;
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let context = HeifContext::read_from_bytes(&bytes).map_err(failed)?;
    let handle = context.primary_image_handle().map_err(failed)?;
    check_size(format, (handle.width(), handle.height()))?;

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
