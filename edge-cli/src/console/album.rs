//! A folder of frames, in which a subfolder is a label. Files are only ever renamed, and links are
//! not followed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::io::files::{self, folder_of};
use crate::io::search::{awaits_a_label, has_picture_ending, is_hidden, is_marked_unlabelled};
use crate::io::terminal::text_of;

/// It is hidden, so nothing lists or trains on the frames that are set aside there.
const ASIDE: &str = ".aside";

pub struct Album {
    pub folder: PathBuf,
}

pub struct Frame {
    /// Its path within the folder.
    pub name: PathBuf,
    /// The subfolder that it is in.
    pub label: Option<String>,
}

/// A file that has been renamed.
pub struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Album {
    pub fn open(folder: &Path) -> Result<Self> {
        folder
            .read_dir()
            .with_context(|| format!("cannot read {}", text_of(folder)))?;
        Ok(Self {
            folder: folder.to_owned(),
        })
    }

    /// Lists them anew each time, since `watch` may be collecting more.
    pub fn frames(&self) -> Vec<Frame> {
        let walk = WalkDir::new(&self.folder)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        let mut frames = Vec::new();
        for entry in walk
            .filter_entry(|entry| !is_hidden(entry.file_name()))
            .flatten()
        {
            if entry.file_type().is_file()
                && has_picture_ending(entry.path())
                && let Ok(name) = entry.path().strip_prefix(&self.folder)
            {
                let has_label = entry.depth() > 1 && !awaits_a_label(entry.path());
                let label = name.iter().next().filter(|_| has_label).map(text_of);
                frames.push(Frame {
                    name: name.to_owned(),
                    label,
                });
            }
        }
        frames
    }

    /// The folder that a frame with this label, or with none, belongs in.
    pub fn folder_for(&self, label: Option<&str>) -> Result<PathBuf> {
        let Some(label) = label else {
            return Ok(self.folder.clone());
        };
        let folder = self.folder.join(label);
        let is_taken = folder.symlink_metadata().is_ok_and(|found| !found.is_dir());
        ensure!(!is_taken, "{label} is taken by a file or a link");
        ensure!(
            !is_marked_unlabelled(&folder),
            "{label} is the folder of doubtful frames; choose another name"
        );
        Ok(folder)
    }

    pub fn aside(&self) -> Result<PathBuf> {
        self.folder_for(Some(ASIDE))
    }

    /// Adds to `moves` what it does, also if it then fails.
    pub fn move_to(&self, frames: &[&Path], folder: &Path, moves: &mut Vec<Move>) -> Result<()> {
        for &frame in frames.iter().filter(|frame| folder_of(frame) != folder) {
            let to = rename(frame, &folder.join(frame.file_name().unwrap_or_default()))?;
            moves.push(Move {
                from: frame.to_owned(),
                to,
            });
        }
        Ok(())
    }

    pub fn move_back(&self, moves: &[Move]) -> Result<()> {
        for Move { from, to } in moves.iter().rev().filter(|moved| moved.to.is_file()) {
            rename(to, from)?;
        }
        Ok(())
    }
}

/// To `wanted`, or with a number before its name if that is taken.
fn rename(from: &Path, wanted: &Path) -> Result<PathBuf> {
    let name = text_of(wanted.file_name().unwrap_or_default());
    let numbered = |number| wanted.with_file_name(format!("{number}-{name}"));
    // On a disk that ignores case, a respelled scene's folder is still the same folder.
    if same_file::is_same_file(folder_of(from), folder_of(wanted)).unwrap_or(false) {
        fs::rename(folder_of(from), folder_of(wanted))
            .with_context(|| format!("cannot rename {}", text_of(from)))?;
        return Ok(wanted.to_owned());
    }
    let to = files::first_free(wanted.to_owned(), numbered, |to| !files::is_present(to));
    files::create_folder(folder_of(&to))?;
    fs::rename(from, &to).with_context(|| format!("cannot move {}", text_of(from)))?;
    // This fails unless it was the last of its scene.
    let _ = fs::remove_dir(folder_of(from));
    Ok(to)
}
