//! Keeping doubtful frames, with no label. A guess is no label, so none teaches until someone has
//! filed it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use hdf_core::picture::{Crop, Thumbnail};

use super::frame::Frame;
use super::saved_frame;
use crate::io::output::Output;
use crate::io::search::{UNLABELLED_MARK, has_picture_ending, is_marked_unlabelled};
use crate::io::terminal::{note, text_of};

/// Frames closer together than this teach nothing more.
const GAP: Duration = Duration::from_secs(1);
/// How often a full or failing folder is tried again.
const RETRY: Duration = Duration::from_secs(60);

pub struct Unsure {
    folder: PathBuf,
    limit: usize,
    /// On [`Frame::elapsed`]'s clock.
    due: Duration,
    last_saved: Option<Thumbnail>,
    is_failing: bool,
}

impl Unsure {
    pub fn new(folder: &Path, limit: usize) -> Result<Self> {
        prepare(folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            limit,
            due: Duration::ZERO,
            last_saved: None,
            is_failing: false,
        })
    }

    /// A failure is noted, and the watch goes on.
    pub fn offer(&mut self, frame: &Frame, picture: Crop) {
        if frame.elapsed < self.due {
            return;
        }
        let thumbnail = Thumbnail::of(picture.clone());
        if self
            .last_saved
            .as_ref()
            .is_some_and(|last| last.matches(&thumbnail))
        {
            return;
        }
        let saved = self.save(frame, picture);
        match &saved {
            Ok(()) => self.last_saved = Some(thumbnail),
            Err(cause) if !self.is_failing => note(format_args!(
                "Doubtful frames are not being saved: {cause:#}"
            )),
            Err(_) => {}
        }
        self.is_failing = saved.is_err();
        self.due = frame.elapsed + if self.is_failing { RETRY } else { GAP };
    }

    fn save(&self, frame: &Frame, picture: Crop) -> Result<()> {
        // It may have been removed meanwhile.
        prepare(&self.folder)?;
        // Counted on disk, so that the limit survives a restart and sorting frames out makes room.
        let held = self
            .folder
            .read_dir()?
            .flatten()
            .filter(|entry| has_picture_ending(&entry.path()));
        anyhow::ensure!(
            held.take(self.limit).count() < self.limit,
            "{} has its {} frames with no label",
            text_of(&self.folder),
            self.limit
        );
        saved_frame::save(&self.folder, frame, picture).map(drop)
    }
}

fn prepare(folder: &Path) -> Result<()> {
    saved_frame::prepare(folder)?;
    if is_marked_unlabelled(folder) {
        return Ok(());
    }
    // The folder may lie among classes, where `train` would take its name for one.
    Output::new(&folder.join(UNLABELLED_MARK))?.write(b"")
}
