//! Finding pictures among files and folders.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, bail};
use glob::{MatchOptions, Pattern};
use hdf_core::picture::Format;
use unicode_normalization::UnicodeNormalization;
use walkdir::{DirEntry, WalkDir};

use super::Usage;
use super::files::folder_of;
use super::inputs::{Input, STANDARD_INPUT, signature};
use super::terminal::text_of;

const PICTURE_ENDINGS: [&str; 15] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif", "heic", "heif",
    "hif", "avif", "jxl",
];
const RAW_ENDINGS: [&str; 24] = [
    "3fr", "arw", "cr2", "cr3", "crw", "dcr", "dng", "erf", "fff", "iiq", "kdc", "mef", "mos",
    "mrw", "nef", "nrw", "orf", "pef", "raf", "rw2", "rwl", "sr2", "srw", "x3f",
];
/// In a folder that has this file, the pictures that lie loose have no label, whatever the folder
/// is called.
pub const UNLABELLED_MARK: &str = ".unlabelled";

/// A name or a path within a folder that is searched, in which `*`, `?` and `[...]` work as in a
/// shell.
#[derive(Clone)]
pub struct Exclusion(Pattern);

impl FromStr for Exclusion {
    type Err = glob::PatternError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Pattern::new(&composed(
            text.trim_start_matches("./").trim_end_matches('/'),
        ))
        .map(Self)
    }
}

impl Exclusion {
    /// By the whole path or any of its tails, so that a name matches at any depth.
    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions {
            case_sensitive: false,
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let path = composed(&text_of(path));
        let mut tails = path
            .match_indices('/')
            .map(|(at, _)| &path[at + 1..])
            .chain([path.as_str()]);
        tails.any(|tail| self.0.matches_with(tail, options))
    }
}

fn composed(text: &str) -> String {
    text.nfc().collect()
}

/// The command line's paths, with each folder replaced by its pictures.
pub fn expand(paths: &[PathBuf], excluded: &[Exclusion]) -> Result<Vec<Input>> {
    if paths
        .iter()
        .filter(|path| path.as_os_str() == STANDARD_INPUT)
        .count()
        > 1
    {
        bail!(Usage("standard input (-) can be read only once"));
    }
    Ok(paths
        .iter()
        .flat_map(|path| pictures_in(Input::named(path.clone()), excluded))
        .collect())
}

/// Itself, unless it is a folder or is excluded.
pub fn pictures_in(input: Input, excluded: &[Exclusion]) -> Vec<Input> {
    if input
        .path
        .ancestors()
        .any(|path| is_excluded(path, excluded))
    {
        return Vec::new();
    }
    if !input.is_folder() {
        return vec![input];
    }
    let found = pictures_under(&input.path, excluded);
    if found.is_empty() {
        vec![Input::faulty(
            input.path,
            "there are no pictures in this folder",
        )]
    } else {
        found
    }
}

fn is_excluded(path: &Path, excluded: &[Exclusion]) -> bool {
    excluded.iter().any(|exclusion| exclusion.matches(path))
}

/// The pictures at any depth, by name.
pub fn pictures_under(folder: &Path, excluded: &[Exclusion]) -> Vec<Input> {
    let is_wanted =
        |path: &Path| !path.file_name().is_some_and(is_hidden) && !is_excluded(path, excluded);
    let is_cache =
        |entry: &DirEntry| entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let visible = walk
        .filter_entry(|entry| entry.depth() == 0 || (is_wanted(entry.path()) && !is_cache(entry)));
    let picture = |entry: Result<DirEntry, walkdir::Error>| match entry {
        Ok(entry) => (entry.file_type().is_file() && is_picture(entry.path()))
            .then(|| Input::file(entry.into_path())),
        Err(error) => {
            // A loop has no I/O error; and a dead link matters only if it claims to be a picture.
            let cause = error.io_error()?;
            let path = error.path().unwrap_or(folder);
            let matters = is_wanted(path) && (path.is_dir() || has_picture_ending(path));
            matters.then(|| Input::faulty(path.to_owned(), cause))
        }
    };
    let mut pictures: Vec<_> = visible.filter_map(picture).collect();
    pictures.sort_by(|a, b| a.path.cmp(&b.path));
    pictures
}

/// Dot files, the bins, snapshots and thumbnails that archives, drives and desktops add, and other
/// programs' libraries.
pub fn is_hidden(name: &OsStr) -> bool {
    const SYSTEM_FOLDERS: [&str; 14] = [
        "__MACOSX",
        "@eaDir",
        "#recycle",
        "#snapshot",
        "@Recycle",
        "@Recently-Snapshot",
        "$RECYCLE.BIN",
        "RECYCLER",
        "System Volume Information",
        "lost+found",
        "Network Trash Folder",
        "@__thumb",
        "CaptureOne",
        "iPod Photo Cache",
    ];
    const BUNDLE_ENDINGS: [&str; 12] = [
        "app",
        "aplibrary",
        "cocatalog",
        "fcpbundle",
        "imovielibrary",
        "lrcat-data",
        "lrdata",
        "lrlibrary",
        "migratedaplibrary",
        "migratedphotolibrary",
        "photolibrary",
        "photoslibrary",
    ];
    name.as_encoded_bytes().starts_with(b".")
        || SYSTEM_FOLDERS
            .iter()
            .any(|folder| name.eq_ignore_ascii_case(folder))
        || ends_in(Path::new(name), &BUNDLE_ENDINGS)
}

/// A file that is named like a picture counts even if it is none, so that it is reported.
pub fn is_picture(path: &Path) -> bool {
    has_picture_ending(path)
        || File::open(path)
            .and_then(signature)
            .is_ok_and(|start| Format::of(&start).is_some())
}

/// Of ordinary pictures and of raw files, in lower case.
pub fn picture_endings() -> impl Iterator<Item = &'static str> {
    PICTURE_ENDINGS.into_iter().chain(RAW_ENDINGS)
}

pub fn has_picture_ending(path: &Path) -> bool {
    ends_in(path, &PICTURE_ENDINGS) || has_raw_ending(path)
}

pub fn has_raw_ending(path: &Path) -> bool {
    ends_in(path, &RAW_ENDINGS)
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| {
        endings
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    })
}

/// Whether it lies where `watch --save-unsure` put it, so that nobody has said what it shows.
pub fn awaits_a_label(picture: &Path) -> bool {
    is_marked_unlabelled(folder_of(picture))
}

pub fn is_marked_unlabelled(folder: &Path) -> bool {
    folder.join(UNLABELLED_MARK).exists()
}
