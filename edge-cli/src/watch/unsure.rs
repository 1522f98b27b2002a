//! Keeping doubtful frames, in one folder for each guess, as `train` reads them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use image::codecs::jpeg::JpegEncoder;
use percent_encoding::percent_encode_byte;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::feed::Frame;
use super::stillness::Likeness;
use crate::io::files;
use crate::io::output::Output;
use crate::io::terminal::{note, text_of};

/// Frames closer together than this teach nothing more.
const GAP_SECONDS: f64 = 1.0;
/// How often a full or failing folder is tried again.
const RETRY_SECONDS: f64 = 60.0;
const LONGEST_SIDE: u32 = 1280;
const LONGEST_NAME: usize = 200;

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
        files::create_folder(folder)?;
        Output::new(&folder.join("frame.jpg"))?;
        Ok(Self { folder: folder.to_owned(), limit, due: 0.0, last_saved: None, is_failing: false })
    }

    /// A failure is noted, and the watch goes on.
    pub fn offer(&mut self, frame: &Frame, guess: &str) {
        if frame.elapsed < self.due {
            return;
        }
        let likeness = Likeness::of(&frame.picture);
        if self.last_saved.as_ref().is_some_and(|last| last.matches(&likeness)) {
            return;
        }
        let saved = self.save(frame, guess);
        match &saved {
            Ok(()) => self.last_saved = Some(likeness),
            Err(cause) if !self.is_failing => note(format_args!("Doubtful frames are not being saved: {cause:#}")),
            Err(_) => {}
        }
        self.is_failing = saved.is_err();
        self.due = frame.elapsed + if self.is_failing { RETRY_SECONDS } else { GAP_SECONDS };
    }

    fn save(&self, frame: &Frame, guess: &str) -> Result<()> {
        // Counted on disk, so that the limit survives a restart and sorting frames out makes room.
        let held = WalkDir::new(&self.folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        anyhow::ensure!(
            held.take(self.limit).count() < self.limit,
            "{} has its {} files",
            text_of(&self.folder),
            self.limit
        );

        let (width, height) = frame.picture.size();
        let mut jpeg = Vec::new();
        let image = frame.picture.fitted(width.max(height).min(LONGEST_SIDE) as usize);
        JpegEncoder::new_with_quality(&mut jpeg, 92).encode_image(&image)?;
        let folder = self.folder.join(folder_name(guess));
        files::create_folder(&folder)?;
        // With the hash, a name can only be taken by the same picture.
        Output::new(&folder.join(format!("{:014.3}-{:.8}.jpg", frame.time, hex::encode(Sha256::digest(&jpeg)))))?
            .write(&jpeg)
    }
}

/// One visible folder on any file system, whatever the class is called.
fn folder_name(class: &str) -> String {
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
