//! The readers of JPEG, TIFF, PNG and raw files' structure, and the decoding around them.

#![no_main]

use hdf_core::Picture;
use hdf_core::picture::{Format, Metadata, holds_several};

/// A larger picture only takes longer, through the same code.
const MOST_BYTES: u64 = 4 << 20;

libfuzzer_sys::fuzz_target!(init: hdf_fuzz::allow_panics_of_decoders(), |bytes: &[u8]| {
    // The system's libheif parses these, and it has fuzzers of its own.
    if matches!(Format::of(bytes), Some(Format::Heic | Format::Avif)) {
        return;
    }
    holds_several(bytes);
    let _ = Metadata::read(bytes);
    let is_small = Picture::check(bytes).is_ok_and(|needed| needed <= MOST_BYTES);
    if is_small && let Ok(picture) = Picture::decode(bytes) {
        assert_eq!(picture.resized(5, 3).dimensions(), (5, 3));
    }
});
