//! Walking a file's segments or chunks, for what the decoders pass over.

use std::io::{self, BufRead, Seek, SeekFrom};

use super::Format;
use super::png_chunks::Chunks;

pub const APP1: u8 = 0xE1;
const APP2: u8 = 0xE2;
const END_OF_IMAGE: u8 = 0xD9;
const MPF_IMAGE_COUNT: u16 = 0xB001;

/// A marker and its payload.
pub type Segment<'a> = (u8, &'a [u8]);

/// Each segment of a JPEG, and what follows its end marker if it has one.
pub fn jpeg_segments(mut rest: &[u8]) -> (Vec<Segment<'_>>, Option<&[u8]>) {
    let mut segments = Vec::new();
    // Pixels, padding, restart markers and the start marker have no length.
    let is_marker = |marker: &u8| !matches!(marker, 0 | 0xD0..=0xD8 | 0xFF);
    while let Some(at) =
        memchr::memchr_iter(0xFF, rest).find(|at| rest.get(at + 1).is_some_and(is_marker))
    {
        let marker = rest[at + 1];
        let after = &rest[at + 2..];
        if marker == END_OF_IMAGE {
            return (segments, Some(after));
        }
        let length = after
            .first_chunk()
            .map(|&length| usize::from(u16::from_be_bytes(length)));
        let Some(payload) = length.and_then(|length| after.get(2..length)) else {
            break;
        };
        segments.push((marker, payload));
        rest = &after[2 + payload.len()..];
    }
    (segments, None)
}

/// Whatever fields of a block of EXIF can be read.
pub fn read_exif(block: &[u8]) -> Option<exif::Exif> {
    let read = exif::Reader::new()
        .continue_on_error(true)
        .read_raw(block.to_vec());
    read.or_else(|error| error.distill_partial_result(drop))
        .ok()
}

/// A tag of the first directory, whichever integer type it has.
pub fn tiff_number(block: &[u8], tag: u16) -> Option<u32> {
    read_exif(block)?
        .get_field(exif::Tag(exif::Context::Tiff, tag), exif::In::PRIMARY)?
        .value
        .get_uint(0)
}

/// Whether a HEIC or AVIF file stops before the end of its description or its pixels.
pub fn ends_within_a_box(source: &mut (impl BufRead + Seek)) -> io::Result<bool> {
    let end = source.seek(SeekFrom::End(0))?;
    let mut at = 0;
    source.rewind()?;
    while end - at >= 8 {
        let mut header = [[0; 4]; 2];
        source.read_exact(header.as_flattened_mut())?;
        // A box of no stated length, or with a long one, is the last. Phones append other things
        // too.
        let length = u64::from(u32::from_be_bytes(header[0]));
        if length < 8 || length > end - at {
            return Ok(length >= 8 && matches!(&header[1], b"meta" | b"mdat"));
        }
        source.seek_relative(length as i64 - 8)?;
        at += length;
    }
    Ok(false)
}

/// Whether a JPEG, PNG, WebP or BMP file is followed by another picture, as `cat` leaves two.
pub fn holds_several(bytes: &[u8]) -> bool {
    let length_at = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let rest = match Format::of(bytes) {
        Some(Format::Jpeg) => after_jpeg(bytes),
        Some(Format::Png) => {
            let mut rest = bytes;
            Chunks::read(&mut rest).is_whole.then_some(rest)
        }
        Some(Format::WebP) => length_at(4).and_then(|length| bytes[8..].get(length..)),
        Some(Format::Bmp) => length_at(2)
            .filter(|&length| length > 0)
            .and_then(|length| bytes.get(length..)),
        _ => None,
    };
    rest.and_then(Format::of).is_some()
}

/// Past the previews, gain maps and depth maps that a camera appends as JPEGs of their own.
fn after_jpeg(bytes: &[u8]) -> Option<&[u8]> {
    let (segments, mut rest) = jpeg_segments(bytes);
    let payloads = |wanted| {
        segments
            .iter()
            .filter(move |(marker, _)| *marker == wanted)
            .map(|&(_, payload)| payload)
    };
    let listed = payloads(APP2)
        .find_map(|payload| tiff_number(payload.strip_prefix(b"MPF\0")?, MPF_IMAGE_COUNT));
    let has_container =
        payloads(APP1).any(|payload| payload.windows(10).any(|word| word == b"Container:"));
    for _ in 1..listed.or((!has_container).then_some(1))? {
        rest = jpeg_segments(rest?).1;
    }
    rest
}
