//! What the fuzz targets share.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// Where the checksum lies in a head or a backbone, after the magic number and the version.
const CHECKSUM: std::ops::Range<usize> = 12..44;

/// Corrects a file's checksum, which would otherwise stop every mutation before it was parsed.
pub fn with_right_checksum(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if let Some(body) = bytes.get(CHECKSUM.end..) {
        let checksum = Sha256::digest(body);
        bytes[CHECKSUM].copy_from_slice(&checksum);
    }
    bytes
}

/// Writes a file in a folder that lasts as long as this process.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    let folder: &Path = FOLDER.path();
    let path = folder.join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// The product turns a panic in another crate's decoder into an error, so that is no finding.
pub fn allow_panics_of_decoders() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_in_another_crate = panic
            .location()
            .is_some_and(|place| !place.file().starts_with("core/"));
        if !(hdf_core::picture::is_decoding() && is_in_another_crate) {
            abort(panic);
        }
    }));
}
