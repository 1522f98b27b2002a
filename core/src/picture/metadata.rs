//! The blocks of EXIF, XMP and IPTC in a file, wherever its writer put them, and which way up they
//! say it is.

use std::collections::BTreeMap;
use std::io::{BufRead, Cursor};

use image::metadata::Orientation;
use image::{ImageDecoder, ImageFormat, ImageReader};

use super::png_chunks::{Chunks, Text};
use super::structure::{APP1, Segment, jpeg_segments, read_exif, tiff_number};
use super::{DecodeError, Format, raw};

pub const ORIENTATION: u16 = 0x0112;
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
            _ => {
                return Err(DecodeError::Unsupported(
                    format,
                    "there is no decoder for it".to_owned(),
                ));
            }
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
            } else if let Some(part) = payload
                .strip_prefix(EXTENDED_XMP_PREFIX)
                .filter(|part| part.len() >= 40)
            {
                extensions
                    .entry(&part[..32])
                    .or_default()
                    .insert(&part[36..40], &part[40..]);
            }
        }
        for (name, parts) in extensions {
            // An editor may leave behind parts that the packet no longer names.
            if found
                .xmp
                .iter()
                .any(|packet| memchr::memmem::find(packet, name).is_some())
            {
                found
                    .xmp
                    .push(parts.into_values().flatten().copied().collect());
            }
        }
        found.add_photoshop(&photoshop);
        found
    }

    pub(super) fn of_png(mut source: impl BufRead) -> Self {
        let mut chunks = Chunks::read(&mut source);
        let mut found = Self::default();
        if let Some(block) = chunks.exif() {
            found.add_exif(block);
        }
        for text in chunks.texts() {
            if found.add_png_text(text).is_none() {
                found.fault = Some("a profile in its metadata is damaged".to_owned());
            }
        }
        found.fault = found.fault.or(chunks.fault);
        found
    }

    pub(super) fn of_decoder(decoder: &mut impl ImageDecoder) -> Self {
        let mut found = Self::default();
        match decoder.exif_metadata() {
            Ok(Some(block)) => found.add_exif(&block),
            Ok(None) => {}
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
            return Self {
                fault: Some("its tags cannot be read".to_owned()),
                ..found
            };
        };
        let bytes_of = |number| {
            let field =
                fields.get_field(exif::Tag(exif::Context::Tiff, number), exif::In::PRIMARY)?;
            let as_stored = if fields.little_endian() {
                u32::to_le_bytes
            } else {
                u32::to_be_bytes
            };
            match &field.value {
                exif::Value::Byte(bytes) | exif::Value::Undefined(bytes, _) => Some(bytes.clone()),
                exif::Value::Ascii(parts) => Some(parts.join(&0)),
                // Photoshop declares IPTC's bytes as long numbers.
                exif::Value::Long(numbers) => {
                    Some(numbers.iter().copied().flat_map(as_stored).collect())
                }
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
        let start = if block.starts_with(b"Exif") {
            block.len().min(6)
        } else {
            0
        };
        self.exif.push(block[start..].to_vec());
    }

    /// Photoshop's resources each have a number, a name and a length, and one of them is IPTC.
    fn add_photoshop(&mut self, mut resources: &[u8]) {
        const IPTC: [u8; 2] = [4, 4];
        while let [b'8', b'B', b'I', b'M', high, low, name_length, ..] = *resources {
            let after_name =
                resources.get(6 + (1 + usize::from(name_length)).next_multiple_of(2)..);
            let sized = after_name.and_then(|rest| rest.split_first_chunk());
            let split = sized.and_then(|(&length, rest)| {
                rest.split_at_checked(u32::from_be_bytes(length) as usize)
            });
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
    fn add_png_text(
        &mut self,
        Text {
            keyword,
            bytes: text,
        }: Text,
    ) -> Option<()> {
        match keyword.as_bytes() {
            b"Raw profile type exif" | b"Raw profile type APP1" => {
                self.add_exif(&raw_profile(&text)?)
            }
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

    /// From the first EXIF block that has one, or else from XMP. Damaged metadata does not spoil
    /// the pixels.
    pub(super) fn orientation(&self) -> Orientation {
        let of_exif = self
            .exif
            .iter()
            .filter_map(|exif| tiff_number(exif, ORIENTATION));
        let stated = of_exif.chain(self.xmp.iter().filter_map(|xmp| of_xmp(xmp)));
        let mut valid = stated.filter_map(|number| Orientation::from_exif(number.try_into().ok()?));
        valid.next().unwrap_or(Orientation::NoTransforms)
    }
}

/// As an attribute or as an element.
fn of_xmp(xmp: &[u8]) -> Option<u32> {
    let text = String::from_utf8_lossy(xmp);
    let is_punctuation = |letter: char| letter.is_whitespace() || "=>\"'".contains(letter);
    text.split_once("tiff:Orientation")?
        .1
        .trim_start_matches(is_punctuation)
        .chars()
        .next()?
        .to_digit(10)
}

/// ImageMagick's form: a line with a name, one with a length, and lines of hex.
fn raw_profile(text: &[u8]) -> Option<Vec<u8>> {
    let lines = str::from_utf8(text).ok()?.trim_start().lines().skip(2);
    hex::decode(lines.map(str::trim).collect::<String>()).ok()
}
