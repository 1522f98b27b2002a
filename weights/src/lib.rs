//! Where the backbones come from, and the heads built into `edge-cli`. Each has a card beside it.

/// The ImageNet VGG16, pinned to a revision.
pub mod object {
    /// `HF_ENDPOINT` replaces this.
    pub const ENDPOINT: &str = "https://huggingface.co";
    pub const PATH: &str = "timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors";
    /// The start of the file, which holds all the convolutions.
    pub const NEEDED_BYTES: u64 = 58_861_562;
    /// Of those bytes.
    pub const SHA256: &str = "d7d175e1efcf3c245e9f8f2dd2643071784a0867e18e7ace320ddc2836fae3ff";
}

/// The Places365 VGG16. Its publisher gives no checksum.
pub mod scene {
    /// `EDGE_CLI_SCENE_URL` replaces this.
    pub const URL: &str = "http://places2.csail.mit.edu/models_places365/vgg16_places365.caffemodel";
    /// The size of the convolutions' floats, which come first in the file.
    pub const ABOUT_NEEDED_BYTES: u64 = 58_858_752;
}

/// Names and file contents. The first is the default.
pub static HEADS: [(&str, &[u8]); 3] = [
    ("places100", include_bytes!("../places100.head")),
    ("places100-fast", include_bytes!("../places100-fast.head")),
    ("scene15", include_bytes!("../scene15.head")),
];
