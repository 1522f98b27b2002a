//! Editing an XMP sidecar, or making one from a photo's own XMP, IPTC and EXIF.
//!
//! Whatever is written must be well-formed, and writing the same keyword again must change nothing.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use edge_cli::fuzzing::add_keyword;
use hdf_core::Head;
use hdf_core::picture::Format;

const PLAIN_PHOTO: &[u8] = include_bytes!("../../tests/fixtures/photos/small.png");

static HEAD: LazyLock<Head> =
    LazyLock::new(|| Head::from_bytes(hdf_weights::PLACES100_FAST).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (photo, before) = match Format::of(bytes) {
        Some(Format::Heic | Format::Avif) => return,
        Some(_) => (bytes, &[][..]),
        None => (PLAIN_PHOTO, bytes),
    };
    let photo = hdf_fuzz::write("photo.jpg", photo);
    let sidecar = hdf_fuzz::write("photo.jpg.xmp", before);

    add_keyword(&photo, &HEAD, "beach").unwrap();
    let first = fs::read(&sidecar).unwrap();
    if first == before {
        return;
    }
    roxmltree::Document::parse(str::from_utf8(&first).unwrap()).unwrap();
    add_keyword(&photo, &HEAD, "beach").unwrap();
    assert!(fs::read(&sidecar).unwrap() == first);
});
