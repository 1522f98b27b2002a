//! Keeping doubtful frames, in one folder for each guess, as `train` reads them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hdf_core::Picture;
use walkdir::WalkDir;

use super::feed::Frame;
use super::snapshot;
use super::stillness::Likeness;
use crate::io::files::folder_name;
use crate::io::terminal::{note, text_of};

/// Frames closer together than this teach nothing more.
const GAP_SECONDS: f64 = 1.0;
/// How often a full or failing folder is tried again.
const RETRY_SECONDS: f64 = 60.0;

pub struct Unsure {
    folder: PathBuf,
    limit: usize,
    /// On [`Frame::elapsed`]'s clock.
    due: f64,
    last_saved: Option<Likeness>,
    is_failing: bool,
}

impl Unsure {
    pub fn new(folder: &Path, limit: usize) -> Result<Self> {
        snapshot::prepare(folder)?;
        Ok(Self { folder: folder.to_owned(), limit, due: 0.0, last_saved: None, is_failing: false })
    }

    /// A failure is noted, and the watch goes on.
    pub fn offer(&mut self, frame: &Frame, picture: &Picture, guess: &str) {
        if frame.elapsed < self.due {
            return;
        }
        let likeness = Likeness::of(picture);
        if self.last_saved.as_ref().is_some_and(|last| last.matches(&likeness)) {
            return;
        }
        let saved = self.save(frame, picture, guess);
        match &saved {
            Ok(()) => self.last_saved = Some(likeness),
            Err(cause) if !self.is_failing => note(format_args!("Doubtful frames are not being saved: {cause:#}")),
            Err(_) => {}
        }
        self.is_failing = saved.is_err();
        self.due = frame.elapsed + if self.is_failing { RETRY_SECONDS } else { GAP_SECONDS };
    }

    fn save(&self, frame: &Frame, picture: &Picture, guess: &str) -> Result<()> {
        // Counted on disk, so that the limit survives a restart and sorting frames out makes room.
        let held = WalkDir::new(&self.folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        anyhow::ensure!(
            held.take(self.limit).count() < self.limit,
            "{} has its {} files",
            text_of(&self.folder),
            self.limit
        );
        snapshot::save(&self.folder.join(folder_name(guess)), frame, picture).map(drop)
    }
}
