//! Weights in safetensors files.

#![no_main]

use std::io::Cursor;

use hdf_core::Backbone;
use hdf_core::backbone::InputConvention;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // No input is long enough to hold all of VGG16.
    let imported = Backbone::from_safetensors(Cursor::new(bytes), InputConvention::TORCHVISION);
    assert!(imported.is_err());
});
