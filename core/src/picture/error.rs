use std::io;

use super::{Format, MAX_FILE_BYTES, MAX_PIXELS, MAX_SIDE};

/// Why some bytes are not a usable picture.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// There are no bytes.
    #[error("the file is empty")]
    Empty,
    /// It is HTML or the like, as a failed download leaves.
    #[error("not a picture: it is a web page or other markup")]
    Markup,
    /// It starts like no [`Format`].
    #[error(
        "not a picture in a known format (JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC, AVIF or \
         a camera's raw file)"
    )]
    UnknownFormat,
    /// It is over [`MAX_PIXELS`].
    #[error("too large: {width}x{height} is over the limit of {} megapixels", MAX_PIXELS / 1_000_000)]
    TooManyPixels {
        /// Its width.
        width: u32,
        /// Its height.
        height: u32,
    },
    /// A side is over JPEG's limit.
    #[error("too large: {width}x{height} is over the limit of {MAX_SIDE} pixels a side")]
    TooLong {
        /// Its width.
        width: u32,
        /// Its height.
        height: u32,
    },
    /// It is over [`MAX_FILE_BYTES`].
    #[error("too large: the file is over the limit of {} GiB", MAX_FILE_BYTES >> 30)]
    TooManyBytes,
    /// Its pixels could not be allocated.
    #[error("too large: there is not enough memory to decode it")]
    TooMuchMemory,
    /// Its header is sound, and the caller wanted no more than that.
    #[error("decoding was stopped after the header")]
    Stopped,
    /// Its end is missing.
    #[error("truncated {0}: the file is cut short")]
    Truncated(Format),
    /// Its decoder found this fault.
    #[error("damaged {0}: {1}")]
    Damaged(Format, String),
    /// It is this rare kind of its format.
    #[error("unsupported {0} ({1}); convert it to an ordinary JPEG or PNG")]
    Unsupported(Format, String),
    /// The system has no libheif, or this is a browser.
    #[error(
        "{0} needs libheif, which is not installed; on Debian or Ubuntu, run `sudo apt \
         install libheif1`"
    )]
    NeedsHeif(Format),
    /// The system's libheif lacks the plugin for this format.
    #[error("libheif has no decoder for {0}; on Debian or Ubuntu, run `sudo apt install \
     {package}`", package = codec_package(*.0))]
    NeedsHeifCodec(Format),
    /// The reader failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn codec_package(format: Format) -> &'static str {
    if format == Format::Avif {
        "libheif-plugin-dav1d"
    } else {
        "libheif-plugin-libde265"
    }
}

impl DecodeError {
    pub(super) fn from_image(format: Format, error: image::ImageError) -> Self {
        match error {
            image::ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Truncated(format)
            }
            image::ImageError::IoError(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                Self::TooMuchMemory
            }
            image::ImageError::Unsupported(error) => Self::Unsupported(format, error.to_string()),
            image::ImageError::Limits(_) => Self::TooMuchMemory,
            other => Self::Damaged(format, other.to_string()),
        }
    }
}
