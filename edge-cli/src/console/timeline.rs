//! A camera's past changes of scene, each with its frame. They are files, and so outlast a restart.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::io::files;
use crate::io::output::Output;
use crate::io::terminal::text_of;

/// Within the camera's collection. It is hidden, so nothing trains on it.
const FOLDER: &str = ".timeline";
/// Past either of these, the oldest frames are removed.
const MOST_FRAMES: usize = 1000;
const MOST_BYTES: u64 = 200_000_000;

pub struct Timeline {
    folder: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// As Unix time.
    pub time: f64,
    pub question: Option<String>,
    pub region: Option<String>,
    pub label: String,
    pub reason: Option<String>,
    pub score: f32,
    /// Whether it came from the head that the page trains.
    pub can_be_corrected: bool,
}

/// A change, and the name of its frame's file.
#[derive(Serialize)]
pub struct Entry {
    frame: String,
    #[serde(flatten)]
    change: Change,
}

impl Timeline {
    pub fn of(collection: &Path) -> Self {
        Self {
            folder: collection.join(FOLDER),
        }
    }

    /// Where the frames are to be saved. Their names must sort by time.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Adds what changed in a frame that has been saved there.
    pub fn add(&self, frame: &Path, changes: Vec<Change>) -> Result<()> {
        let mut all = changes_in(frame);
        all.extend(changes);
        Output::new(&frame.with_extension("json"))?.write(&serde_json::to_vec(&all)?)?;
        self.trim(MOST_FRAMES, MOST_BYTES)
    }

    fn trim(&self, most_frames: usize, most_bytes: u64) -> Result<()> {
        let mut bytes = 0;
        for (newer_frames, frame) in self.frames_from_newest().iter().enumerate() {
            let record = frame.with_extension("json");
            bytes += [frame, &record]
                .into_iter()
                .flat_map(fs::metadata)
                .map(|file| file.len())
                .sum::<u64>();
            if newer_frames >= most_frames || bytes > most_bytes {
                // A run that was killed may have left a frame with no record.
                let _ = fs::remove_file(record);
                fs::remove_file(frame)?;
            }
        }
        Ok(())
    }

    /// Up to `most` changes, the newest first.
    pub fn entries(&self, most: usize) -> Vec<Entry> {
        let entries_of = |path: PathBuf| {
            let frame = text_of(path.file_name().unwrap_or_default());
            changes_in(&path).into_iter().map(move |change| Entry {
                frame: frame.clone(),
                change,
            })
        };
        self.frames_from_newest()
            .into_iter()
            .flat_map(entries_of)
            .take(most)
            .collect()
    }

    /// The page can ask for no other file.
    pub fn frame_named(&self, name: &str) -> Result<PathBuf> {
        let found = self
            .frames_from_newest()
            .into_iter()
            .find(|path| path.file_name() == Some(name.as_ref()));
        found.with_context(|| format!("the timeline no longer has the frame {name}"))
    }

    fn frames_from_newest(&self) -> Vec<PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let plain_files =
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let mut frames: Vec<_> = plain_files.map(|entry| entry.path()).collect();
        frames.retain(|path| path.extension() == Some("jpg".as_ref()));
        frames.sort_by(|a, b| b.cmp(a));
        frames
    }
}

fn changes_in(frame: &Path) -> Vec<Change> {
    let record = files::read(&frame.with_extension("json")).unwrap_or_default();
    serde_json::from_slice(&record).unwrap_or_default()
}

#[test]
fn the_oldest_frames_go_first_and_the_rest_are_read_again() {
    let collection = tempfile::tempdir().unwrap();
    let timeline = Timeline::of(collection.path());
    fs::create_dir(timeline.folder()).unwrap();
    for time in 0..5 {
        let frame = timeline.folder().join(format!("{time}.jpg"));
        fs::write(&frame, [0; 1000]).unwrap();
        let label = "open".to_owned();
        let change = Change {
            time: time.into(),
            question: None,
            region: None,
            label,
            reason: None,
            score: 1.0,
            can_be_corrected: true,
        };
        timeline.add(&frame, vec![change]).unwrap();
    }
    let frames = || {
        Vec::from_iter(
            Timeline::of(collection.path())
                .entries(9)
                .into_iter()
                .map(|entry| entry.frame),
        )
    };
    timeline.trim(3, u64::MAX).unwrap();
    assert_eq!(frames(), ["4.jpg", "3.jpg", "2.jpg"]);
    timeline.trim(3, 2500).unwrap();
    assert_eq!(frames(), ["4.jpg", "3.jpg"]);
    assert!(
        timeline.folder().read_dir().unwrap().count() == 4
            && timeline.frame_named("../4.jpg").is_err()
    );
}
