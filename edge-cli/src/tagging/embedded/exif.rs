//! EXIF's fields as XMP, by the mapping of CIPA DC-010, and with the fields that Windows adds.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use exif::{Context, DateTime, In, Tag, Value};

use super::legacy_text;
use super::properties::{Properties, Shape};
use crate::tagging::xmp::{
    BASIC, DUBLIN_CORE, EXIF, EXIF_EXTENSION, MICROSOFT, PHOTOSHOP, Schema, TIFF,
};

const fn of_windows(number: u16) -> Tag {
    Tag(Context::Tiff, number)
}

const WINDOWS_TITLE: Tag = of_windows(0x9C9B);
const WINDOWS_COMMENT: Tag = of_windows(0x9C9C);
const WINDOWS_AUTHOR: Tag = of_windows(0x9C9D);
const WINDOWS_KEYWORDS: Tag = of_windows(0x9C9E);
const WINDOWS_SUBJECT: Tag = of_windows(0x9C9F);

/// The fields that have another name in XMP. Where two have the same one, the first comes first.
const RENAMED: [(Tag, Schema, &str, Shape); 18] = [
    (
        Tag::ImageDescription,
        DUBLIN_CORE,
        "description",
        Shape::Caption,
    ),
    (Tag::Artist, DUBLIN_CORE, "creator", Shape::Seq),
    (Tag::Copyright, DUBLIN_CORE, "rights", Shape::Caption),
    (Tag::UserComment, EXIF, "UserComment", Shape::Caption),
    (WINDOWS_TITLE, DUBLIN_CORE, "title", Shape::Caption),
    (WINDOWS_COMMENT, EXIF, "UserComment", Shape::Caption),
    (WINDOWS_AUTHOR, DUBLIN_CORE, "creator", Shape::Seq),
    (WINDOWS_KEYWORDS, DUBLIN_CORE, "subject", Shape::Keywords),
    (WINDOWS_SUBJECT, DUBLIN_CORE, "description", Shape::Caption),
    (of_windows(0x4746), BASIC, "Rating", Shape::Text),
    (of_windows(0x4749), MICROSOFT, "Rating", Shape::Text),
    (Tag::Software, BASIC, "CreatorTool", Shape::Text),
    (Tag::Make, TIFF, "Make", Shape::Text),
    (Tag::Model, TIFF, "Model", Shape::Text),
    (Tag::Orientation, TIFF, "Orientation", Shape::Text),
    (
        Tag::PhotographicSensitivity,
        EXIF,
        "ISOSpeedRatings",
        Shape::Seq,
    ),
    (Tag::SubjectArea, EXIF, "SubjectArea", Shape::Seq),
    (
        Tag::LensSpecification,
        EXIF_EXTENSION,
        "LensSpecification",
        Shape::Seq,
    ),
];

/// Each moment's date, fraction of a second and zone, which XMP holds as one text.
const MOMENTS: [([Tag; 3], Schema, &str); 4] = [
    (
        [
            Tag::DateTimeOriginal,
            Tag::SubSecTimeOriginal,
            Tag::OffsetTimeOriginal,
        ],
        EXIF,
        "DateTimeOriginal",
    ),
    (
        [
            Tag::DateTimeOriginal,
            Tag::SubSecTimeOriginal,
            Tag::OffsetTimeOriginal,
        ],
        PHOTOSHOP,
        "DateCreated",
    ),
    (
        [
            Tag::DateTimeDigitized,
            Tag::SubSecTimeDigitized,
            Tag::OffsetTimeDigitized,
        ],
        BASIC,
        "CreateDate",
    ),
    (
        [Tag::DateTime, Tag::SubSecTime, Tag::OffsetTime],
        BASIC,
        "ModifyDate",
    ),
];

/// Each angle with its hemisphere, which XMP holds as one text.
const COORDINATES: [[Tag; 2]; 4] = [
    [Tag::GPSLatitude, Tag::GPSLatitudeRef],
    [Tag::GPSLongitude, Tag::GPSLongitudeRef],
    [Tag::GPSDestLatitude, Tag::GPSDestLatitudeRef],
    [Tag::GPSDestLongitude, Tag::GPSDestLongitudeRef],
];

pub fn add(block: Vec<u8>, properties: &mut Properties) -> Result<()> {
    let fields = Fields::read(block)?;
    for (tag, schema, name, shape) in RENAMED {
        let mut values = fields.texts(tag);
        if [Tag::Artist, WINDOWS_AUTHOR, WINDOWS_KEYWORDS].contains(&tag) {
            values = values
                .iter()
                .flat_map(|list| list.split(';'))
                .map(str::to_owned)
                .collect();
        }
        properties.add(schema, name, shape, &values);
    }
    for (tags, schema, name) in MOMENTS {
        properties.add(schema, name, Shape::Text, fields.moment(tags).as_slice());
    }
    for tags in COORDINATES {
        properties.add(
            EXIF,
            &tags[0].to_string(),
            Shape::Text,
            fields.coordinate(tags).as_slice(),
        );
    }
    for &tag in fields.values.keys().filter(|&&tag| keeps_its_name(tag)) {
        // Those that EXIF 2.3 added have a schema of their own.
        let is_recent = matches!(tag.number(), 0x8830..=0x8835 | 0x9400..=0x9405 | 0xA430..);
        if let value @ [_] = &fields.texts(tag)[..] {
            properties.add(
                if is_recent { EXIF_EXTENSION } else { EXIF },
                &tag.to_string(),
                Shape::Text,
                value,
            );
        }
    }
    Ok(())
}

/// These are the camera's settings and its place, which hold one number or text each.
fn keeps_its_name(tag: Tag) -> bool {
    let is_mapped_above = RENAMED.iter().any(|&(other, ..)| other == tag)
        || MOMENTS.iter().any(|(tags, ..)| tags.contains(&tag))
        || COORDINATES.as_flattened().contains(&tag);
    // XMP has no simple property for these.
    let has_no_like = [Tag::Flash, Tag::GPSDateStamp].contains(&tag);
    matches!(tag.context(), Context::Exif | Context::Gps)
        && tag.description().is_some()
        && !is_mapped_above
        && !has_no_like
}

struct Fields {
    values: BTreeMap<Tag, Value>,
    is_little_endian: bool,
}

impl Fields {
    /// Cameras often leave a fault in a thumbnail or a private field, so the other fields are still
    /// read.
    fn read(block: Vec<u8>) -> Result<Self> {
        let mut faults = Vec::new();
        let read = exif::Reader::new().continue_on_error(true).read_raw(block);
        let exif = read.or_else(|error| error.distill_partial_result(|found| faults = found))?;
        ensure!(
            faults.is_empty() || exif.fields().len() > 0,
            "{}",
            faults[0]
        );
        let of_the_picture = exif.fields().filter(|field| field.ifd_num == In::PRIMARY);
        let values = of_the_picture
            .map(|field| (in_its_usual_directory(field.tag), field.value.clone()))
            .collect();
        Ok(Self {
            values,
            is_little_endian: exif.little_endian(),
        })
    }

    fn texts(&self, tag: Tag) -> Vec<String> {
        let is_of_windows = (WINDOWS_TITLE..=WINDOWS_SUBJECT).contains(&tag);
        match self.values.get(&tag) {
            Some(Value::Byte(bytes) | Value::Undefined(bytes, _)) if is_of_windows => {
                vec![encoding_rs::UTF_16LE.decode(bytes).0.into_owned()]
            }
            Some(Value::Undefined(bytes, _)) if tag == Tag::UserComment => {
                Vec::from_iter(self.comment(bytes))
            }
            Some(Value::Ascii(parts)) => parts
                .iter()
                .map(|part| legacy_text(part))
                .filter(|part| !part.is_empty())
                .collect(),
            Some(Value::Rational(numbers)) => numbers.iter().map(ToString::to_string).collect(),
            Some(Value::SRational(numbers)) => numbers.iter().map(ToString::to_string).collect(),
            Some(other) => other
                .iter_uint()
                .into_iter()
                .flatten()
                .map(|number| number.to_string())
                .collect(),
            None => Vec::new(),
        }
    }

    /// Its first eight bytes name its encoding.
    fn comment(&self, bytes: &[u8]) -> Option<String> {
        let (name, text) = bytes.split_at_checked(8)?;
        let utf_16 = if self.is_little_endian {
            encoding_rs::UTF_16LE
        } else {
            encoding_rs::UTF_16BE
        };
        Some(if name == b"UNICODE\0" {
            utf_16.decode(text).0.into_owned()
        } else {
            legacy_text(text)
        })
    }

    fn moment(&self, [date, fraction, zone]: [Tag; 3]) -> Option<String> {
        let first = |tag| {
            self.texts(tag)
                .first()
                .map(|text| text.trim().to_owned())
                .unwrap_or_default()
        };
        let DateTime {
            year,
            month,
            day,
            hour,
            minute,
            second,
            ..
        } = DateTime::from_ascii(first(date).as_bytes()).ok()?;
        // A camera whose clock was never set writes zeros.
        if month == 0 {
            return None;
        }
        let mut moment = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}");
        if first(fraction).parse::<u64>().is_ok() {
            moment += &format!(".{}", first(fraction));
        }
        if first(zone).starts_with(['+', '-']) {
            moment += &first(zone);
        }
        Some(moment)
    }

    /// As whole degrees and decimal minutes, such as `51,30.50000000N`.
    fn coordinate(&self, [angle, hemisphere]: [Tag; 2]) -> Option<String> {
        let Value::Rational(parts) = self.values.get(&angle)? else {
            return None;
        };
        // Some phones write the seconds as 0/0.
        let known_parts = parts
            .iter()
            .zip([60.0, 1.0, 1.0 / 60.0])
            .filter(|(part, _)| part.denom != 0);
        let minutes = known_parts
            .map(|(part, in_minutes)| part.to_f64() * in_minutes)
            .reduce(|sum, part| sum + part)?;
        Some(format!(
            "{},{:.8}{}",
            (minutes / 60.0).floor(),
            minutes % 60.0,
            self.texts(hemisphere).first()?
        ))
    }
}

/// A CR3 keeps each directory as the first of a block of its own, and some raw files put settings
/// in their first.
fn in_its_usual_directory(tag: Tag) -> Tag {
    let elsewhere = [Context::Exif, Context::Gps].map(|context| Tag(context, tag.number()));
    let is_astray = tag.context() == Context::Tiff && tag.description().is_none();
    elsewhere
        .into_iter()
        .find(|other| is_astray && other.description().is_some())
        .unwrap_or(tag)
}
