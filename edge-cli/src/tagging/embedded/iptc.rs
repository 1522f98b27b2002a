//! IPTC's records as XMP, by the mapping of the IPTC Photo Metadata Standard.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::legacy_text;
use super::properties::{Properties, Shape};
use crate::tagging::xmp::{DUBLIN_CORE, IPTC_CORE, PHOTOSHOP, Schema};

const MARKER: u8 = 0x1C;
/// The record that describes the picture. The others are about sending it.
const APPLICATION_RECORD: u8 = 2;
const DATE_CREATED: u8 = 55;
const TIME_CREATED: u8 = 60;

const MAPPING: [(u8, Schema, &str, Shape); 22] = [
    (4, IPTC_CORE, "IntellectualGenre", Shape::Text),
    (5, DUBLIN_CORE, "title", Shape::Caption),
    (10, PHOTOSHOP, "Urgency", Shape::Text),
    (12, IPTC_CORE, "SubjectCode", Shape::Bag),
    (15, PHOTOSHOP, "Category", Shape::Text),
    (20, PHOTOSHOP, "SupplementalCategories", Shape::Bag),
    (25, DUBLIN_CORE, "subject", Shape::Keywords),
    (40, PHOTOSHOP, "Instructions", Shape::Text),
    (80, DUBLIN_CORE, "creator", Shape::Seq),
    (85, PHOTOSHOP, "AuthorsPosition", Shape::Text),
    (90, PHOTOSHOP, "City", Shape::Text),
    (92, IPTC_CORE, "Location", Shape::Text),
    (95, PHOTOSHOP, "State", Shape::Text),
    (100, IPTC_CORE, "CountryCode", Shape::Text),
    (101, PHOTOSHOP, "Country", Shape::Text),
    (103, PHOTOSHOP, "TransmissionReference", Shape::Text),
    (105, PHOTOSHOP, "Headline", Shape::Text),
    (110, PHOTOSHOP, "Credit", Shape::Text),
    (115, PHOTOSHOP, "Source", Shape::Text),
    (116, DUBLIN_CORE, "rights", Shape::Caption),
    (120, DUBLIN_CORE, "description", Shape::Caption),
    (122, PHOTOSHOP, "CaptionWriter", Shape::Text),
];

pub fn add(records: &[u8], properties: &mut Properties) -> Result<()> {
    let values = values_by_number(records)?;
    for (number, schema, name, shape) in MAPPING {
        properties.add(
            schema,
            name,
            shape,
            values.get(&number).map_or(&[], Vec::as_slice),
        );
    }
    let first = |number| values.get(&number).map(|values| values[0].as_str());
    let created =
        first(DATE_CREATED).and_then(|date| moment(date, first(TIME_CREATED).unwrap_or_default()));
    properties.add(PHOTOSHOP, "DateCreated", Shape::Text, created.as_slice());
    Ok(())
}

fn values_by_number(mut rest: &[u8]) -> Result<BTreeMap<u8, Vec<String>>> {
    const HAS_LONG_LENGTH: usize = 0x8000;
    let cut_short = "a record is cut short";
    let mut values: BTreeMap<u8, Vec<String>> = BTreeMap::new();
    while let &[MARKER, record, number, high, low, ref after_header @ ..] = rest {
        let mut length = usize::from(u16::from_be_bytes([high, low]));
        rest = after_header;
        if length >= HAS_LONG_LENGTH {
            let digits = rest
                .split_off(..length - HAS_LONG_LENGTH)
                .context(cut_short)?;
            length = digits.iter().fold(0, |length: usize, &digit| {
                length.saturating_mul(256) | usize::from(digit)
            });
        }
        let value = rest.split_off(..length).context(cut_short)?;
        if record == APPLICATION_RECORD {
            values.entry(number).or_default().push(legacy_text(value));
        }
    }
    // Writers pad the block with zeros.
    if rest.iter().any(|&byte| byte != 0) {
        bail!("it holds something that is no record");
    }
    Ok(values)
}

/// From `CCYYMMDD` and `HHMMSS±HHMM`, of which the zone or the whole time may be missing.
fn moment(date: &str, time: &str) -> Option<String> {
    let mut moment = format!("{}-{}-{}", date.get(..4)?, date.get(4..6)?, date.get(6..8)?);
    if time.is_ascii() && time.len() >= 6 {
        moment += &format!("T{}:{}:{}", &time[..2], &time[2..4], &time[4..6]);
        if time.len() == 11 {
            moment += &format!("{}:{}", &time[6..9], &time[9..]);
        }
    }
    Some(moment)
}
