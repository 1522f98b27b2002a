//! Cameras' raw files, which are read by the largest JPEG preview that they hold.
//!
//! Each maker points to its previews in a way of its own, some from within private notes. All of
//! them store the previews as plain JPEGs, so those are found by their content.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use image::metadata::Orientation;
use memchr::memmem;

use super::metadata::ORIENTATION;
use super::structure::jpeg_segments;
use super::{DecodeError, Format, Gate, Metadata, Picture, jpeg};

/// A smaller one is a thumbnail, which may have black bars.
const SMALLEST_SIDE: u16 = 256;
/// No camera writes more before the pixels. It bounds the work on each false start.
const MOST_SEGMENTS: usize = 64;
/// Canon's CR3 keeps its first directory, its EXIF and its GPS in boxes of these names.
const CR3_DIRECTORIES: [&[u8]; 3] = [b"CMT1", b"CMT2", b"CMT4"];
/// The name of the box in which a CR3 keeps its XMP.
const XMP_BOX: &[u8] = b"uuid\xBE\x7A\xCF\xCB\x97\xA9\x42\xE8\x9C\x71\x99\x94\x91\xE3\xAF\xAC";

pub fn decode(bytes: Vec<u8>, gate: Gate) -> Result<Picture, DecodeError> {
    let mut picture =
        jpeg::decode(largest_preview(&bytes)?.to_vec(), gate).map_err(|error| match error {
            DecodeError::Truncated(_) => DecodeError::Truncated(Format::Raw),
            other => other,
        })?;
    // Where the file itself does not say which way is up, its preview does.
    let tiff = contents_of_box(&bytes, CR3_DIRECTORIES[0]).unwrap_or(&bytes);
    let stated = first_directory(&mut Cursor::new(tiff))
        .ok()
        .and_then(|tags| tags.get(&ORIENTATION).copied());
    if let Some(orientation) =
        stated.and_then(|number| Orientation::from_exif(number.try_into().ok()?))
    {
        picture.orientation = orientation;
    }
    Ok(picture)
}

pub fn metadata(bytes: &[u8]) -> Result<Metadata, DecodeError> {
    if contents_of_box(bytes, CR3_DIRECTORIES[0]).is_some() {
        let mut found = Metadata::default();
        found.exif.extend(
            CR3_DIRECTORIES
                .iter()
                .filter_map(|name| contents_of_box(bytes, name))
                .map(<[u8]>::to_vec),
        );
        found
            .xmp
            .extend(contents_of_box(bytes, XMP_BOX).map(<[u8]>::to_vec));
        return Ok(found);
    }
    match bytes {
        // Panasonic's own directory uses the numbers of EXIF's tags for other things.
        [b'I', b'I', b'U', ..] => {}
        // Olympus changes only the number after the byte order.
        [b'I', b'I', _, _, rest @ ..]
            if !rest.get(2..).is_some_and(|rest| rest.starts_with(b"HEAP")) =>
        {
            return Ok(Metadata::of_tiff([b"II*\0", rest].concat()));
        }
        [b'M', b'M', _, _, rest @ ..] => return Ok(Metadata::of_tiff([b"MM\0*", rest].concat())),
        _ => {}
    }
    Ok(Metadata::of_jpeg(&jpeg_segments(largest_preview(bytes)?).0))
}

/// Whether a file that starts as a TIFF is a raw file, as NEF, ARW, PEF and DNG files are. It
/// rewinds `source`.
pub fn is_raw_tiff(source: &mut (impl Read + Seek)) -> io::Result<bool> {
    const KIND_OF_IMAGE: u16 = 254;
    const PREVIEW: u32 = 1;
    const WIDTH: u16 = 256;
    const MEANING_OF_SAMPLES: u16 = 262;
    const SENSOR_DATA: [u32; 2] = [32803, 34892];
    const SUBDIRECTORIES: u16 = 330;

    // A directory that cannot be read is for the TIFF decoder to report.
    let tags = first_directory(source).unwrap_or_default();
    source.rewind()?;
    let holds_sensor_data = tags
        .get(&MEANING_OF_SAMPLES)
        .is_some_and(|meaning| SENSOR_DATA.contains(meaning));
    let is_only_a_preview =
        tags.get(&KIND_OF_IMAGE) == Some(&PREVIEW) || !tags.contains_key(&WIDTH);
    Ok(holds_sensor_data || (is_only_a_preview && tags.contains_key(&SUBDIRECTORIES)))
}

/// Each tag with its value, if that is one number. A TIFF decoder would insist on an image that it
/// can decode.
fn first_directory(source: &mut (impl Read + Seek)) -> io::Result<BTreeMap<u16, u32>> {
    const SHORT: u32 = 3;
    let mut header = [0; 8];
    source.rewind()?;
    source.read_exact(&mut header)?;
    let is_little_endian = match header {
        [b'I', b'I', 43, ..] | [b'M', b'M', _, 43, ..] => {
            return Err(io::Error::other("a BigTIFF"));
        }
        [b'I', b'I', ..] => true,
        [b'M', b'M', ..] => false,
        _ => return Err(io::Error::other("no TIFF")),
    };
    let number = |bytes: &[u8]| {
        let append = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
        if is_little_endian {
            bytes.iter().rev().fold(0, append)
        } else {
            bytes.iter().fold(0, append)
        }
    };
    source.seek(SeekFrom::Start(number(&header[4..]).into()))?;
    let mut count = [0; 2];
    source.read_exact(&mut count)?;
    let mut tags = BTreeMap::new();
    for _ in 0..number(&count) {
        let mut entry = [0; 12];
        source.read_exact(&mut entry)?;
        let value = if number(&entry[2..4]) == SHORT {
            &entry[8..10]
        } else {
            &entry[8..]
        };
        tags.insert(number(&entry[..2]) as u16, number(value));
    }
    Ok(tags)
}

/// In a CR3, whose boxes of metadata come before its pixels.
fn contents_of_box<'a>(bytes: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    const DESCRIPTION_BYTES: usize = 1 << 20;
    if bytes.get(4..8)? != b"ftyp" {
        return None;
    }
    let at = memmem::find(&bytes[..bytes.len().min(DESCRIPTION_BYTES)], name)?;
    let start = at.checked_sub(4)?;
    let length = u32::from_be_bytes(*bytes[start..].first_chunk()?) as usize;
    bytes[start..].get(4 + name.len()..length)
}

fn largest_preview(bytes: &[u8]) -> Result<&[u8], DecodeError> {
    let mut starts_by_size: BTreeMap<(u16, u16), Vec<usize>> = BTreeMap::new();
    for start in memmem::find_iter(bytes, b"\xFF\xD8\xFF") {
        if let Some(size) = size_of_colour_jpeg(&bytes[start..]) {
            starts_by_size.entry(size).or_default().push(start);
        }
    }
    // Many of one size are the tiles of a lossy DNG.
    starts_by_size
        .retain(|&(width, height), starts| starts.len() <= 2 && width.max(height) >= SMALLEST_SIDE);
    let largest = starts_by_size
        .iter()
        .max_by_key(|&(&(width, height), _)| u32::from(width) * u32::from(height));
    let no_preview = || {
        DecodeError::Unsupported(
            Format::Raw,
            "it holds no JPEG preview of a useful size".to_owned(),
        )
    };
    let preview = &bytes[largest.ok_or_else(no_preview)?.1[0]..];
    let trailing = jpeg_segments(preview).1.map_or(0, <[u8]>::len);
    Ok(&preview[..preview.len() - trailing])
}

/// Width and height, if the bytes start as an ordinary colour JPEG does. A sensor's data is often
/// in a lossless one.
fn size_of_colour_jpeg(bytes: &[u8]) -> Option<(u16, u16)> {
    let mut rest = &bytes[2..];
    for _ in 0..MOST_SEGMENTS {
        let &[0xFF, marker, high, low, ref payload @ ..] = rest else {
            return None;
        };
        match (marker, payload) {
            (0xC0..=0xC2, &[8, height_high, height_low, width_high, width_low, 3, ..]) => {
                return Some((
                    u16::from_be_bytes([width_high, width_low]),
                    u16::from_be_bytes([height_high, height_low]),
                ));
            }
            (0xC4 | 0xDB | 0xDD | 0xE0..=0xEF | 0xFE, _) => {
                rest = rest[2..].get(usize::from(u16::from_be_bytes([high, low]))..)?;
            }
            _ => return None,
        }
    }
    None
}
