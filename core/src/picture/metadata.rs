//! The blocks of EXIF, XMP and IPTC in a file, wherever its writer put them, and which way up they say it is.

use std::collections::BTreeMap;
use std::io::{BufRead, Cursor, Read, Seek};

use flate2::read::ZlibDecoder;
use image::metadata::Orientation;
use image::{ImageDecoder, ImageFormat, ImageReader};

use super::structure::{APP1, Segment, jpeg_segments, png_chunks, read_exif, tiff_number};
use super::{DecodeError, Format, raw};

pub const ORIENTATION: u16 = 0x0112;
/// Of a PNG's metadata, unpacked.
const MOST_BYTES: u64 = 16 << 20;
const APP13: u8 = 0xED;
const XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const EXTENDED_XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xmp/extension/\0";
const PHOTOSHOP_PREFIX: &[u8] = b"Photoshop 3.0\0";

/// What a file says about its picture, as blocks in the file's order.
#[derive(Default)]
pub struct Metadata {
    /// Each is laid out as a TIFF file is.
    pub exif: Vec<Vec<u8>>,
    /// Each is a packet of XML.
    pub xmp: Vec<Vec<u8>>,
    /// Each is a run of IPTC's records.
    pub iptc: Vec<Vec<u8>>,
    /// Why there may be more that could not be read.
    fault: Option<String>,
}

impl Metadata {
    /// All that a file holds, or an error if some of it cannot be found.
    pub fn read(bytes: &[u8]) -> Result<Self, DecodeError> {
        let format = Format::of(bytes).ok_or(DecodeError::UnknownFormat)?;
        let of_decoder = |codec| {
            let decoder = ImageReader::with_format(Cursor::new(bytes), codec).into_decoder();
            let mut decoder = decoder.map_err(|error| DecodeError::from_image(format, error))?;
            Ok::<_, DecodeError>(Self::of_decoder(&mut decoder))
        };
        let found = match format {
            Format::Jpeg => Self::of_jpeg(&jpeg_segments(bytes).0),
            Format::Png => Self::of_png(Cursor::new(bytes)),
            Format::WebP => of_decoder(ImageFormat::WebP)?,
            Format::Gif => of_decoder(ImageFormat::Gif)?,
            Format::Bmp => Self::default(),
            Format::Tiff => Self::of_tiff(bytes.to_vec()),
            Format::Raw => raw::metadata(bytes)?,
            #[cfg(not(target_family = "wasm"))]
            Format::Heic | Format::Avif => super::heif::metadata(bytes, format)?,
            _ => return Err(DecodeError::Unsupported(format, "there is no decoder for it".to_owned())),
        };
        match found.fault {
            Some(fault) => Err(DecodeError::Damaged(format, fault)),
            None => Ok(found),
        }
    }

    pub(super) fn of_jpeg(segments: &[Segment]) -> Self {
        let mut found = Self::default();
        let mut photoshop = Vec::new();
        // XMP that is too long for a segment goes on in parts, each with a name and its place.
        let mut extensions: BTreeMap<&[u8], BTreeMap<&[u8], &[u8]>> = BTreeMap::new();
        for &(marker, payload) in segments {
            if marker == APP13 {
                photoshop.extend(payload.strip_prefix(PHOTOSHOP_PREFIX).unwrap_or_default());
            } else if marker != APP1 {
                continue;
            } else if payload.starts_with(b"Exif") {
                found.add_exif(payload);
            } else if let Some(packet) = payload.strip_prefix(XMP_PREFIX) {
                found.xmp.push(packet.to_vec());
            } else if let Some(part) = payload.strip_prefix(EXTENDED_XMP_PREFIX).filter(|part| part.len() >= 40) {
                extensions.entry(&part[..32]).or_default().insert(&part[36..40], &part[40..]);
            }
        }
        for (name, parts) in extensions {
            // An editor may leave behind parts that the packet no longer names.
            if found.xmp.iter().any(|packet| memchr::memmem::find(packet, name).is_some()) {
                found.xmp.push(parts.into_values().flatten().copied().collect());
            }
        }
        found.add_photoshop(&photoshop);
        found
    }

    /// The decoder would miss what follows the pixels, which is where ImageMagick puts it.
    pub(super) fn of_png(mut source: impl BufRead + Seek) -> Self {
        let mut found = Self::default();
        let mut room = MOST_BYTES;
        let walked = png_chunks(&mut source, |kind, body| {
            if matches!(kind, b"eXIf" | b"tEXt" | b"zTXt" | b"iTXt") {
                let mut bytes = Vec::new();
                room -= body.take(room).read_to_end(&mut bytes)? as u64;
                if found.add_png_chunk(kind, &bytes, &mut room).is_none() || room == 0 {
                    found.fault = Some("a chunk of its metadata cannot be unpacked".to_owned());
                }
            }
            Ok(())
        });
        if let Err(error) = walked {
            found.fault = Some(error.to_string());
        }
        found
    }

    pub(super) fn of_decoder(decoder: &mut impl ImageDecoder) -> Self {
        let mut found = Self::default();
        match decoder.exif_metadata() {
            Ok(block) => block.iter().for_each(|block| found.add_exif(block)),
            Err(error) => found.fault = Some(error.to_string()),
        }
        match decoder.xmp_metadata() {
            Ok(packet) => found.xmp.extend(packet),
            Err(error) => found.fault = Some(error.to_string()),
        }
        found
    }

    /// A TIFF is a block of EXIF itself, and holds the other kinds in its tags.
    pub(super) fn of_tiff(file: Vec<u8>) -> Self {
        const XMP: u16 = 700;
        const IPTC: u16 = 33723;
        const PHOTOSHOP: u16 = 34377;
        let mut found = Self::default();
        let Some(fields) = read_exif(&file) else {
            return Self { fault: Some("its tags cannot be read".to_owned()), ..found };
        };
        let bytes_of = |number| {
            let field = fields.get_field(exif::Tag(exif::Context::Tiff, number), exif::In::PRIMARY)?;
            let as_stored = if fields.little_endian() { u32::to_le_bytes } else { u32::to_be_bytes };
            match &field.value {
                exif::Value::Byte(bytes) | exif::Value::Undefined(bytes, _) => Some(bytes.clone()),
                exif::Value::Ascii(parts) => Some(parts.join(&0)),
                // Photoshop declares IPTC's bytes as long numbers.
                exif::Value::Long(numbers) => Some(numbers.iter().copied().flat_map(as_stored).collect()),
                _ => None,
            }
        };
        found.xmp.extend(bytes_of(XMP));
        found.iptc.extend(bytes_of(IPTC));
        found.add_photoshop(&bytes_of(PHOTOSHOP).unwrap_or_default());
        found.exif.push(file);
        found
    }

    /// Some writers keep JPEG's prefix in formats that should not have it.
    pub(super) fn add_exif(&mut self, block: &[u8]) {
        let start = if block.starts_with(b"Exif") { block.len().min(6) } else { 0 };
        self.exif.push(block[start..].to_vec());
    }

    /// Photoshop's resources each have a number, a name and a length, and one of them is IPTC.
    fn add_photoshop(&mut self, mut resources: &[u8]) {
        const IPTC: [u8; 2] = [4, 4];
        while let [b'8', b'B', b'I', b'M', high, low, name_length, ..] = *resources {
            let after_name = resources.get(6 + (1 + usize::from(name_length)).next_multiple_of(2)..);
            let sized = after_name.and_then(|rest| rest.split_first_chunk());
            let split = sized.and_then(|(&length, rest)| rest.split_at_checked(u32::from_be_bytes(length) as usize));
            let Some((contents, rest)) = split else {
                self.fault = Some("its IPTC block is cut short".to_owned());
                return;
            };
            if [high, low] == IPTC {
                self.iptc.push(contents.to_vec());
            }
            resources = rest.get(contents.len() % 2..).unwrap_or_default();
        }
    }

    /// `None` if the chunk is damaged.
    fn add_png_chunk(&mut self, kind: &[u8; 4], body: &[u8], room: &mut u64) -> Option<()> {
        if kind == b"eXIf" {
            self.add_exif(body);
            return Some(());
        }
        let (keyword, text) = png_text(kind, body, room)?;
        match keyword {
            b"Raw profile type exif" | b"Raw profile type APP1" => self.add_exif(&raw_profile(&text)?),
            b"Raw profile type xmp" => self.xmp.push(raw_profile(&text)?),
            b"Raw profile type iptc" | b"Raw profile type 8bim" => match raw_profile(&text)? {
                resources if resources.starts_with(b"8BIM") => self.add_photoshop(&resources),
                records => self.iptc.push(records),
            },
            b"XML:com.adobe.xmp" => self.xmp.push(text),
            _ => {}
        }
        Some(())
    }

    /// From the first EXIF block that has one, or else from XMP. Damaged metadata does not spoil the pixels.
    pub(super) fn orientation(&self) -> Orientation {
        let of_exif = self.exif.iter().filter_map(|exif| tiff_number(exif, ORIENTATION));
        let stated = of_exif.chain(self.xmp.iter().filter_map(|xmp| of_xmp(xmp)));
        let mut valid = stated.filter_map(|number| Orientation::from_exif(number.try_into().ok()?));
        valid.next().unwrap_or(Orientation::NoTransforms)
    }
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

/// ImageMagick's form: a line with a name, one with a length, and lines of hex.
fn raw_profile(text: &[u8]) -> Option<Vec<u8>> {
    let lines = str::from_utf8(text).ok()?.trim_start().lines().skip(2);
    hex::decode(lines.map(str::trim).collect::<String>()).ok()
}
