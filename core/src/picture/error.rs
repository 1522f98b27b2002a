use std::io;

use super::{Format, MAX_FILE_BYTES, MAX_PIXELS, MAX_SIDE};

/// Why some bytes are not a usable picture.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("the file is empty")]
    Empty,
    #[error("not a picture: it is a web page or other markup")]
    Markup,
    #[error("not a picture in a known format (JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF)")]
    UnknownFormat,
    #[error("too large: {width}x{height} is over the limit of {} megapixels", MAX_PIXELS / 1_000_000)]
    TooManyPixels { width: u32, height: u32 },
    #[error("too large: {width}x{height} is over the limit of {MAX_SIDE} pixels a side")]
    TooLong { width: u32, height: u32 },
    #[error("too large: the file is over the limit of {} GiB", MAX_FILE_BYTES >> 30)]
    TooManyBytes,
    #[error("too large: there is not enough memory to decode it")]
    TooMuchMemory,
    #[error("truncated {0}: the file is cut short")]
    Truncated(Format),
    #[error("damaged {0}: {1}")]
    Damaged(Format, String),
    #[error("unsupported {0} ({1}); convert it to an ordinary JPEG or PNG")]
    Unsupported(Format, String),
    #[error(
        "{0} needs the `heif` feature: install libheif and rebuild with `--features heif`, or convert the file to JPEG"
    )]
    NeedsHeif(Format),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl DecodeError {
    pub(super) fn from_image(format: Format, error: image::ImageError) -> Self {
        match error {
            image::ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Truncated(format)
            }
            image::ImageError::IoError(error) if error.kind() == io::ErrorKind::OutOfMemory => Self::TooMuchMemory,
            image::ImageError::Unsupported(error) => Self::Unsupported(format, error.to_string()),
            image::ImageError::Limits(_) => Self::TooMuchMemory,
            other => Self::Damaged(format, other.to_string()),
        }
    }
}
