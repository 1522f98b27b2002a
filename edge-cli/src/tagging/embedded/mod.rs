//! What a photo says about itself, as XMP. Managers prefer a sidecar to the photo, so a new sidecar
//! must start with it.

mod exif;
mod iptc;
mod properties;

use std::path::Path;

use anyhow::{Context, Result};
use hdf_core::picture::{MAX_FILE_BYTES, Metadata};

use self::properties::Properties;
use super::xmp::Packet;
use crate::io::files;

/// Where the three kinds disagree on a value, XMP comes before IPTC, and that before EXIF. Their
/// keywords are joined.
pub fn read(photo: &Path) -> Result<Packet> {
    let metadata = Metadata::read(&files::read_start(photo, MAX_FILE_BYTES as usize)?)?;
    let mut properties = Properties::default();
    for bytes in metadata.xmp {
        let packet = Packet::from_bytes(bytes).and_then(|packet| properties.add_packet(&packet));
        packet.context("its XMP cannot be read")?;
    }
    for records in &metadata.iptc {
        iptc::add(records, &mut properties).context("its IPTC cannot be read")?;
    }
    for block in metadata.exif {
        exif::add(block, &mut properties).context("its EXIF cannot be read")?;
    }
    properties.into_packet()
}

/// IPTC and EXIF seldom name their encoding. The Metadata Working Group's rule is UTF-8 where that
/// is valid.
fn legacy_text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => encoding_rs::WINDOWS_1252
            .decode_without_bom_handling(bytes)
            .0
            .into_owned(),
    }
}
