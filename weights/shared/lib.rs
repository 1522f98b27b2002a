//! The blocks that both backbones have. Use `hdf-weights`, which puts the pieces together.

/// conv1_1 to conv4_3, as they stand in a `.backbone` file.
pub static BLOCKS: [&[u8]; 4] = [
    include_bytes!("block1.bin"),
    include_bytes!("block2.bin"),
    include_bytes!("block3.bin"),
    include_bytes!("block4.bin"),
];
