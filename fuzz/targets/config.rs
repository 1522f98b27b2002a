//! The file that `watch --config` reads.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = edge_cli::fuzzing::read_config(&hdf_fuzz::write("watch.toml", bytes));
});
