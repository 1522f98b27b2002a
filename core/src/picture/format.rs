//! Telling a picture's format by its content.

use std::fmt;

/// With where each lies: CR2, CR3, CRW, RW2, three kinds of ORF, RAF, MRW and X3F.
const RAW_SIGNATURES: [(usize, &[u8]); 10] = [
    (8, b"CR\x02\0"),
    (4, b"ftypcrx "),
    (6, b"HEAPCCDR"),
    (0, b"IIU\0"),
    (0, b"IIRO\x08\0"),
    (0, b"IIRS\x08\0"),
    (0, b"MMOR\0"),
    (0, b"FUJIFILMCCD-RAW"),
    (0, b"\0MRM"),
    (0, b"FOVb"),
];

/// A kind of picture file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Baseline or progressive.
    Jpeg,
    /// An animated one gives its first frame.
    Png,
    /// Lossy or lossless.
    WebP,
    /// Its first page is read.
    Tiff,
    /// A Windows bitmap.
    Bmp,
    /// Its first frame is read.
    Gif,
    /// Needs the system's libheif.
    Heic,
    /// Needs the system's libheif.
    Avif,
    /// A camera's raw file, which is read by its JPEG preview. Many start as a TIFF does, and
    /// [`Format::of`] calls them that.
    Raw,
    /// Recognised only so that a refusal can name it.
    JpegXl,
}

impl Format {
    /// How much of a file [`Format::of`] needs.
    pub const SIGNATURE_LEN: usize = 64;

    /// From a file's first bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        let at = |offset: usize, text: &[u8]| {
            start
                .get(offset..)
                .is_some_and(|rest| rest.starts_with(text))
        };
        Some(match start {
            [0xFF, 0xD8, 0xFF, ..] => Self::Jpeg,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            _ if RAW_SIGNATURES
                .iter()
                .any(|&(offset, text)| at(offset, text)) =>
            {
                Self::Raw
            }
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            _ if at(0, b"RIFF") && at(8, b"WEBP") => Self::WebP,
            _ if at(0, b"GIF87a") || at(0, b"GIF89a") => Self::Gif,
            // Text can start with "BM" too, but has no small header size after it.
            _ if at(0, b"BM") && at(15, &[0, 0, 0]) => Self::Bmp,
            _ if at(0, &[0xFF, 0x0A]) || at(4, b"JXL ") => Self::JpegXl,
            _ if at(4, b"ftyp") => {
                let brands = start[8..start.len().min(Self::SIGNATURE_LEN)]
                    .as_chunks::<4>()
                    .0;
                let any_of = |names: &[&[u8; 4]]| names.iter().any(|name| brands.contains(name));
                if any_of(&[b"avif", b"avis"]) {
                    Self::Avif
                } else if any_of(&[b"heic", b"heix", b"hevc", b"mif1", b"msf1"]) {
                    Self::Heic
                } else {
                    return None;
                }
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Jpeg => "JPEG",
            Self::Png => "PNG",
            Self::WebP => "WebP",
            Self::Tiff => "TIFF",
            Self::Bmp => "BMP",
            Self::Gif => "GIF",
            Self::Heic => "HEIC",
            Self::Avif => "AVIF",
            Self::Raw => "raw file",
            Self::JpegXl => "JPEG XL",
        })
    }
}
