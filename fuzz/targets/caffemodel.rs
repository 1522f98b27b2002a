//! Caffe's weight files, in both of their layouts.

#![no_main]

use hdf_core::Backbone;
use hdf_core::backbone::InputConvention;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // No input is long enough to hold all of VGG16.
    let imported = Backbone::from_caffemodel(bytes, InputConvention::PLACES_CAFFE);
    assert!(imported.is_err());
});
