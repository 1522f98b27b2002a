//! A head's file that may be replaced, or may appear, while a command runs.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use hdf_core::Head;

use super::HeadSource;

pub struct HeadFile {
    path: PathBuf,
    /// Of the file as it was last read.
    stamp: Option<Stamp>,
}

/// A copy can keep the time of writing, so that alone would miss a change.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    written: Option<SystemTime>,
    created: Option<SystemTime>,
    bytes: u64,
}

impl HeadFile {
    pub fn unread(path: PathBuf) -> Self {
        Self { path, stamp: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives `None` if there is no file, or if it is as it was when it was last read.
    pub fn read_if_changed(&mut self) -> Option<Result<Head>> {
        // The stamp is taken before the reading, so that no change can fall between the two.
        let before = self.stamp.take();
        // A link that leads nowhere is stamped itself, so that reading it gives the error.
        let found = self
            .path
            .metadata()
            .or_else(|_| self.path.symlink_metadata())
            .ok()?;
        self.stamp = Some(Stamp {
            written: found.modified().ok(),
            created: found.created().ok(),
            bytes: found.len(),
        });
        (self.stamp != before).then(|| HeadSource::File(self.path.clone()).open())
    }
}
