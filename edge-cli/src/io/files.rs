//! Reading whole files within a limit, and small questions about paths.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::io::terminal::text_of;

/// For heads, backbones and lists.
pub const LARGEST_FILE: u64 = 256 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut bytes = Vec::new();
        if size <= LARGEST_FILE {
            bytes.reserve_exact(size as usize);
            file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        }
        ensure!(
            size.max(bytes.len() as u64) <= LARGEST_FILE,
            "it is over the limit of {} MiB",
            LARGEST_FILE >> 20
        );
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", text_of(path)))
}

/// Up to `most` of a file's first bytes.
pub fn read_start(path: &Path, most: usize) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64).read_to_end(&mut start));
    read.map(|_| start)
        .with_context(|| format!("cannot read {}", text_of(path)))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", text_of(path)))
}

/// Unlike `Path::exists`, it counts a dead link and a folder that may not be searched, so that
/// reading then says why.
pub fn is_present(path: &Path) -> bool {
    !path
        .symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Keeps other runs from changing the files in a folder until the result is dropped, on a file
/// system that has locks.
pub fn take_turn_in(folder: &Path) -> Option<File> {
    File::open(folder)
        .ok()
        .filter(|folder| folder.lock().is_ok())
}

/// The path as the disk spells it. A list made on macOS composes accents differently from most
/// other text.
pub fn as_on_disk(path: PathBuf) -> PathBuf {
    if path.as_os_str().is_ascii() || is_present(&path) {
        return path;
    }
    let mut found = PathBuf::new();
    for part in &path {
        let respelled = part
            .to_str()
            .map(|text| [text.nfc().collect::<String>(), text.nfd().collect()]);
        let mut spellings = vec![found.join(part)];
        spellings.extend(respelled.iter().flatten().map(|text| found.join(text)));
        match spellings.into_iter().find(|spelling| is_present(spelling)) {
            Some(spelling) => found = spelling,
            None => return path,
        }
    }
    found
}

/// `wanted`, or else the first of `numbered(2)`, `numbered(3)` and so on that `is_free`.
pub fn first_free<T>(wanted: T, numbered: impl Fn(u64) -> T, is_free: impl Fn(&T) -> bool) -> T {
    std::iter::once(wanted)
        .chain((2..).map(numbered))
        .find(is_free)
        .expect("the numbers do not end")
}
