//! Which way up a picture is, wherever its writer put that.

use std::io::{BufRead, Read, Seek};

use flate2::read::ZlibDecoder;
use image::metadata::Orientation;

use super::structure::{APP1, png_chunks};

const ORIENTATION: u16 = 0x0112;
/// Of a PNG's metadata, unpacked.
const MOST_BYTES: u64 = 16 << 20;

/// Blocks of metadata, in the file's order.
#[derive(Default)]
pub struct Metadata {
    pub exif: Vec<Vec<u8>>,
    pub xmp: Vec<Vec<u8>>,
}

impl Metadata {
    pub fn of_jpeg(segments: &[(u8, &[u8])]) -> Self {
        let payloads = segments.iter().filter(|(marker, _)| *marker == APP1).map(|(_, payload)| payload.to_vec());
        let (exif, xmp) = payloads.partition(|payload| payload.starts_with(b"Exif"));
        Self { exif, xmp }
    }

    /// The decoder would miss what follows the pixels, which is where ImageMagick puts it.
    pub fn of_png(mut source: impl BufRead + Seek) -> Self {
        let (mut found, mut room) = (Self::default(), MOST_BYTES);
        // Damaged metadata does not spoil the pixels.
        let _ = png_chunks(&mut source, |kind, body| {
            let mut bytes = Vec::new();
            if matches!(kind, b"eXIf" | b"tEXt" | b"zTXt" | b"iTXt") {
                room -= body.take(room).read_to_end(&mut bytes)? as u64;
            }
            if kind == b"eXIf" {
                found.exif.push(bytes);
            } else if let Some((keyword, text)) = png_text(kind, &bytes, &mut room) {
                match keyword {
                    b"Raw profile type exif" | b"Raw profile type APP1" => found.exif.extend(raw_profile(&text)),
                    b"Raw profile type xmp" => found.xmp.extend(raw_profile(&text)),
                    b"XML:com.adobe.xmp" => found.xmp.push(text),
                    _ => {}
                }
            }
            Ok(())
        });
        found
    }

    /// From the first EXIF block that has one, or else from XMP.
    pub fn orientation(&self) -> Orientation {
        // Some writers keep JPEG's prefix in formats that should not have it.
        let of_exif = |exif: &Vec<u8>| tiff_number(exif.strip_prefix(b"Exif\0\0").unwrap_or(exif), ORIENTATION);
        let stated = self.exif.iter().filter_map(of_exif).chain(self.xmp.iter().filter_map(|xmp| of_xmp(xmp)));
        let mut valid = stated.filter_map(|number| Orientation::from_exif(number.try_into().ok()?));
        valid.next().unwrap_or(Orientation::NoTransforms)
    }
}

/// A tag of the first directory, whichever integer type it has.
pub fn tiff_number(block: &[u8], tag: u16) -> Option<u32> {
    let read = exif::Reader::new().continue_on_error(true).read_raw(block.to_vec());
    let fields = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
    fields.get_field(exif::Tag(exif::Context::Tiff, tag), exif::In::PRIMARY)?.value.get_uint(0)
}

/// As an attribute or as an element.
fn of_xmp(xmp: &[u8]) -> Option<u32> {
    let text = String::from_utf8_lossy(xmp);
    let is_punctuation = |letter: char| letter.is_whitespace() || "=>\"'".contains(letter);
    text.split_once("tiff:Orientation")?.1.trim_start_matches(is_punctuation).chars().next()?.to_digit(10)
}

/// A text chunk's keyword and text. What it unpacks comes out of `room`.
fn png_text<'a>(kind: &[u8; 4], body: &'a [u8], room: &mut u64) -> Option<(&'a [u8], Vec<u8>)> {
    let is_end = |byte: &u8| *byte == 0;
    let (keyword, rest) = body.split_at(body.iter().position(is_end)?);
    let (is_packed, text) = match (kind, &rest[1..]) {
        (b"zTXt", [_, text @ ..]) => (true, text),
        (b"iTXt", [packed, _, names_and_text @ ..]) => (*packed != 0, names_and_text.splitn(3, is_end).nth(2)?),
        (_, text) => (false, text),
    };
    if !is_packed {
        return Some((keyword, text.to_vec()));
    }
    let mut unpacked = Vec::new();
    let outcome = ZlibDecoder::new(text).take(*room).read_to_end(&mut unpacked);
    *room -= unpacked.len() as u64;
    outcome.ok().map(|_| (keyword, unpacked))
}

/// ImageMagick's form: a name, a length, and lines of hex.
fn raw_profile(text: &[u8]) -> Option<Vec<u8>> {
    hex::decode(str::from_utf8(text).ok()?.split_whitespace().skip(2).collect::<String>()).ok()
}
