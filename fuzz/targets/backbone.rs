//! `.backbone` files.

#![no_main]

use hdf_core::Backbone;
use hdf_core::backbone::BackboneId;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let bytes = hdf_fuzz::with_right_checksum(bytes);
    let claimed = BackboneId::of_file(&bytes);
    if let Ok(backbone) = Backbone::from_bytes(&bytes) {
        assert_eq!(backbone.id(), claimed.unwrap());
    }
});
