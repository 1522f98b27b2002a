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
use walkdir::WalkDir;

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
            files::create_folder(files::folder_of(&path))?;
            let mut draft = files::beside(&path)?;
            draft.write_all(&taps.to_bytes())?;
            anyhow::Ok(draft.persist(&path)?)
        };
        if let Err(error) = write() {
            self.complaint.call_once(|| note(format_args!("Features are not being cached: {error:#}")));
        }
    }

    /// The number of entries, and their bytes.
    pub fn size(&self) -> (usize, u64) {
        let found = WalkDir::new(&self.folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        found.filter(|found| found.is_file()).fold((0, 0), |(entries, bytes), file| (entries + 1, bytes + file.len()))
    }

    pub fn clear(&self) -> Result<()> {
        match fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot clear {}", text_of(&self.folder))),
        }
    }
}
