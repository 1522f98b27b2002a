//! Reading whole files within a limit, and small questions about paths.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_encode_byte;

use crate::io::terminal::text_of;

/// For heads, backbones and lists.
pub const LARGEST_FILE: u64 = 256 << 20;
const LONGEST_NAME: usize = 200;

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

/// `wanted`, or else the first of `numbered(2)`, `numbered(3)` and so on that `is_free`.
pub fn first_free<T>(wanted: T, numbered: impl Fn(u64) -> T, is_free: impl Fn(&T) -> bool) -> T {
    std::iter::once(wanted).chain((2..).map(numbered)).find(is_free).expect("the numbers do not end")
}

/// One visible folder on any file system, whatever the class is called.
pub fn folder_name(class: &str) -> String {
    let mut name = String::new();
    for (at, letter) in class.char_indices().take_while(|&(at, _)| at < LONGEST_NAME) {
        let is_special = letter.is_ascii_control() || r#"/\:*?"<>|"#.contains(letter) || (at == 0 && letter == '.');
        if is_special { name += percent_encode_byte(letter as u8) } else { name.push(letter) }
    }
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    if name.is_empty() { "_".to_owned() } else { name }
}

#[test]
fn a_class_names_one_folder_inside_the_given_one() {
    assert_eq!(["café", "../up", "/etc", ""].map(folder_name), ["café", "%2E.%2Fup", "%2Fetc", "_"]);
    assert_eq!(folder_name(&"é/".repeat(500)).len(), LONGEST_NAME);
}
