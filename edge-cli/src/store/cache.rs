//! The feature cache: one small file for each picture, backbone, input side and group of views.
//!
//! An entry appears by rename and carries a checksum, so there is no index to lock or repair.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result};
use hdf_core::backbone::BackboneId;
use hdf_core::engine::Taps;
use hdf_core::views::ViewGroup;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::io::draft::{self, Draft};
use crate::io::files;
use crate::io::inputs::ContentHash;
use crate::io::terminal::{note, text_of};

pub struct Cache {
    folder: PathBuf,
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
        input.mean.iter().chain(&input.deviation).for_each(|value| hasher.update(value.to_le_bytes()));
        hasher.update((self.side as u32).to_le_bytes());
        hasher.update(if self.grey { "grey" } else { "" });
        hex::encode(hasher.finalize())
    }
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, complaint: Once::new() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, key: &Key) -> PathBuf {
        let name = key.file_name();
        self.folder.join(&name[..2]).join(&name[2..])
    }

    /// A damaged entry counts as a missing one.
    pub fn get(&self, key: &Key) -> Option<Taps> {
        Taps::from_bytes(&fs::read(self.path(key)).ok()?).ok()
    }

    /// A failure costs only time on the next run, so it is noted once and the work goes on.
    pub fn put(&self, key: &Key, taps: &Taps) {
        let path = self.path(key);
        let write = || {
            fs::create_dir_all(files::folder_of(&path))?;
            let mut draft = Draft::beside(&path)?;
            draft.file.write_all(&taps.to_bytes())?;
            Draft::commit(&[draft])
        };
        if let Err(error) = unless_gone(write()) {
            let folder = text_of(&self.folder);
            self.complaint.call_once(|| note(format_args!("Features are not being cached in {folder}: {error}")));
        }
    }

    /// The number of entries, and the bytes that they take on disk.
    pub fn size(&self) -> (usize, u64) {
        let found =
            self.contents().filter_map(|entry| Some((is_entry(&entry), fs::symlink_metadata(entry.path()).ok()?)));
        found.fold((0, 0), |(entries, bytes), (is_entry, found)| {
            (entries + usize::from(is_entry), bytes + on_disk(&found))
        })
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

    /// Entries and drafts, and each folder after its files. The cache may be a link to a folder that holds other things too.
    fn contents(&self) -> impl Iterator<Item = DirEntry> {
        let is_shard = |entry: &DirEntry| entry.file_type().is_dir() && is_hex(entry, 2);
        let is_ours = |entry: &DirEntry| is_entry(entry) || text_of(entry.file_name()).starts_with(draft::PREFIX);
        let inside = |folder: &Path| WalkDir::new(folder).min_depth(1).max_depth(1).into_iter().flatten();
        inside(&self.folder).filter(is_shard).flat_map(move |shard| inside(shard.path()).filter(is_ours).chain([shard]))
    }
}

fn is_entry(entry: &DirEntry) -> bool {
    is_hex(entry, 62)
}

fn is_hex(entry: &DirEntry, digits: usize) -> bool {
    entry.file_name().len() == digits && entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
}

/// `cache clear` and a run may pull files from under each other.
fn unless_gone(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(unix)]
fn on_disk(found: &fs::Metadata) -> u64 {
    512 * std::os::unix::fs::MetadataExt::blocks(found)
}

#[cfg(not(unix))]
fn on_disk(found: &fs::Metadata) -> u64 {
    found.len()
}
