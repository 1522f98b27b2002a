//! The feature cache: one small file for each picture, backbone, input side and group of views.
//!
//! An entry appears by rename and carries a checksum, so there is no index to lock or repair.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use anyhow::{Context, Result};
use hdf_core::backbone::BackboneId;
use hdf_core::engine::Taps;
use hdf_core::views::ViewGroup;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::io::draft::Draft;
use crate::io::files;
use crate::io::inputs::ContentHash;
use crate::io::terminal::{note, text_of};

const LIMIT: &str = "EDGE_CLI_CACHE_LIMIT";
const USUAL_MEGABYTES: u64 = 4000;
/// Of the limit, what trimming leaves.
const TRIMMED: f64 = 0.9;
/// Under this limit in bytes, a shard has too few entries to say much of the others.
const SMALLEST_SAMPLED: u64 = 250_000_000;
/// How often it is trimmed while as much as the limit is added.
const TRIMS_A_LIMIT: u64 = 10;
/// What an empty file is named after a picture, if that has detail and if it is blank.
const MARKS: [&str; 2] = ["sharp", "blank"];

/// It is trimmed to its limit as it grows, and when it is dropped.
pub struct Cache {
    folder: PathBuf,
    /// In bytes on disk.
    pub limit: u64,
    added: AtomicU64,
    complaint: Once,
}

pub struct Key {
    pub picture: ContentHash,
    pub backbone: BackboneId,
    pub side: usize,
    pub grey: bool,
    pub group: ViewGroup,
}

impl Key {
    /// Part of the cache's format: a change here orphans every entry.
    fn file_name(&self) -> String {
        let input = self.backbone.input;
        let mut hasher = Sha256::new();
        hasher.update(self.picture);
        hasher.update(self.backbone.sha256);
        hasher.update([u8::from(input.blue_first), self.group as u8]);
        for value in input.mean.iter().chain(&input.deviation) {
            hasher.update(value.to_le_bytes());
        }
        hasher.update((self.side as u32).to_le_bytes());
        hasher.update(if self.grey { "grey" } else { "" });
        hex::encode(hasher.finalize())
    }
}

impl Cache {
    pub fn new(folder: PathBuf) -> Result<Self> {
        let given = std::env::var(LIMIT).ok().filter(|text| !text.is_empty());
        let megabytes = given.map_or(Ok(USUAL_MEGABYTES), |text| text.parse());
        let megabytes =
            megabytes.with_context(|| format!("{LIMIT} must be a number of megabytes"))?;
        Ok(Self {
            folder,
            limit: megabytes.saturating_mul(1_000_000),
            added: AtomicU64::new(0),
            complaint: Once::new(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(&name[..2]).join(&name[2..])
    }

    fn mark(&self, picture: &ContentHash, is_blank: bool) -> PathBuf {
        self.path(&hex::encode(picture))
            .with_extension(MARKS[usize::from(is_blank)])
    }

    /// A damaged entry counts as a missing one.
    pub fn get(&self, key: &Key) -> Option<Taps> {
        let mut bytes = Vec::new();
        touch(&self.path(&key.file_name()))?
            .read_to_end(&mut bytes)
            .ok()?;
        Taps::from_bytes(&bytes).ok()
    }

    /// If that is known. Taps do not show it.
    pub fn is_blank(&self, picture: &ContentHash) -> Option<bool> {
        [false, true]
            .into_iter()
            .find(|&is_blank| touch(&self.mark(picture, is_blank)).is_some())
    }

    pub fn put(&self, key: &Key, taps: &Taps) {
        self.write(&self.path(&key.file_name()), &taps.to_bytes());
    }

    pub fn put_blank(&self, picture: &ContentHash, is_blank: bool) {
        self.write(&self.mark(picture, is_blank), &[]);
    }

    /// A failure costs only time on the next run, so it is noted once and the work goes on.
    fn write(&self, path: &Path, bytes: &[u8]) {
        const BLOCK: usize = 4096;
        let size = bytes.len().next_multiple_of(BLOCK) as u64;
        let added_before = self.added.fetch_add(size, Relaxed);
        // More would only push out this run's first pictures, and then a second run would find
        // none.
        if added_before as f64 >= TRIMMED * self.limit as f64 {
            return;
        }
        // A run that is killed never reaches its last trim, so it trims at its first entry and
        // after each stride.
        let stride = (self.limit / TRIMS_A_LIMIT).max(1);
        if added_before.div_ceil(stride) != (added_before + size).div_ceil(stride) {
            self.trim();
        }
        let write = || {
            fs::create_dir_all(files::folder_of(path))?;
            let mut draft = Draft::within(&self.folder, path, None)?;
            draft.file.write_all(bytes)?;
            Draft::commit(&[draft])
        };
        if let Err(error) = unless_gone(write()) {
            let folder = text_of(&self.folder);
            self.complaint.call_once(|| {
                note(format_args!(
                    "Features are not being cached in {folder}: {error}"
                ))
            });
        }
    }

    /// The number of entries, and the bytes that they take on disk.
    pub fn size(&self) -> (usize, u64) {
        let found = self
            .contents()
            .filter_map(|entry| Some((is_entry(&entry), fs::symlink_metadata(entry.path()).ok()?)));
        found.fold((0, 0), |(entries, bytes), (is_entry, found)| {
            (entries + usize::from(is_entry), bytes + on_disk(&found))
        })
    }

    /// Removes what has gone unused for longest.
    fn trim(&self) {
        let bytes_of = |entry: &DirEntry| {
            entry
                .path()
                .symlink_metadata()
                .map_or(0, |found| on_disk(&found))
        };
        // Names are hashes, so for a short run one shard can stand for all 256, if the cache is
        // large enough.
        let of_one_shard = || {
            inside(&self.folder.join("00"))
                .map(|entry| bytes_of(&entry))
                .sum::<u64>()
        };
        let is_short =
            self.added.load(Relaxed) < self.limit / 100 && self.limit >= SMALLEST_SAMPLED;
        if is_short && 256 * of_one_shard() < self.limit - self.limit / 20 {
            return;
        }
        let (folders, files): (Vec<_>, Vec<_>) = self
            .contents()
            .partition(|entry| entry.file_type().is_dir());
        let stamp = |entry: DirEntry| {
            Some((
                entry.metadata().ok()?.modified().ok()?,
                bytes_of(&entry),
                entry.into_path(),
            ))
        };
        let mut files: Vec<_> = files.into_iter().filter_map(stamp).collect();
        files.sort_unstable();
        let mut total = folders
            .iter()
            .map(bytes_of)
            .chain(files.iter().map(|&(_, bytes, _)| bytes))
            .sum::<u64>();
        for (_, bytes, path) in files {
            if total as f64 > TRIMMED * self.limit as f64 && fs::remove_file(path).is_ok() {
                total -= bytes;
            }
        }
    }

    /// One by one, since another run may be adding more.
    pub fn clear(&self) -> Result<()> {
        for entry in self.contents() {
            if entry.file_type().is_dir() {
                let _ = fs::remove_dir(entry.path());
            } else {
                unless_gone(fs::remove_file(entry.path()))
                    .with_context(|| format!("cannot remove {}", text_of(entry.path())))?;
            }
        }
        Ok(())
    }

    /// Entries, marks and the drafts of releases up to 0.6, and each folder after its files. The
    /// cache may be a link to a folder that holds other things too.
    fn contents(&self) -> impl Iterator<Item = DirEntry> {
        let is_shard =
            |entry: &DirEntry| entry.file_type().is_dir() && is_hex(&text_of(entry.file_name()), 2);
        let is_ours = |entry: &DirEntry| {
            let name = text_of(entry.file_name());
            let is_mark = name
                .split_once('.')
                .is_some_and(|(stem, ending)| is_hex(stem, 62) && MARKS.contains(&ending));
            is_entry(entry) || is_mark || name.starts_with(".tmp")
        };
        inside(&self.folder)
            .filter(is_shard)
            .flat_map(move |shard| inside(shard.path()).filter(is_ours).chain([shard]))
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if *self.added.get_mut() > 0 {
            self.trim();
        }
    }
}

/// Opens a file, and marks it as used if it may.
fn touch(path: &Path) -> Option<File> {
    File::open(path)
        .ok()
        .inspect(|file| drop(file.set_modified(SystemTime::now())))
}

fn inside(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    WalkDir::new(folder)
        .min_depth(1)
        .max_depth(1)
        .into_iter()
        .flatten()
}

fn is_entry(entry: &DirEntry) -> bool {
    is_hex(&text_of(entry.file_name()), 62)
}

fn is_hex(name: &str, digits: usize) -> bool {
    name.len() == digits && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// `cache clear` and a run may pull files from under each other.
fn unless_gone(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

#[cfg(unix)]
fn on_disk(found: &fs::Metadata) -> u64 {
    512 * std::os::unix::fs::MetadataExt::blocks(found)
}

#[cfg(not(unix))]
fn on_disk(found: &fs::Metadata) -> u64 {
    found.len()
}
