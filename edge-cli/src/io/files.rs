//! Reading whole files within a limit, and small questions about paths.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::io::terminal::text_of;

/// For heads, backbones and lists.
pub const LARGEST_FILE: u64 = 256 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
        if size <= LARGEST_FILE {
            bytes.reserve_exact(size as usize);
            file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        }
        ensure!(size.max(bytes.len() as u64) <= LARGEST_FILE, "it is over the limit of {} MiB", LARGEST_FILE >> 20);
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", text_of(path)))
}

/// Up to `most` of a file's first bytes.
pub fn read_start(path: &Path, most: usize) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64).read_to_end(&mut start));
    read.map(|_| start).with_context(|| format!("cannot read {}", text_of(path)))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", text_of(path)))
}

/// Unlike `Path::exists`, it counts a dead link and a folder that may not be searched, so that reading then says why.
pub fn is_present(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}
