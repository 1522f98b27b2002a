//! What the scene backbone does not share. Use `hdf-weights`, which puts the pieces together.

/// The start of its `.backbone` file.
pub static HEADER: &[u8] = include_bytes!("header.bin");
/// conv5_1 to conv5_3, with which that file ends.
pub static LAST_BLOCK: &[u8] = include_bytes!("block5.bin");
