//! Telling a camera that collects in a folder, in this process or another, that someone is
//! labelling there.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// An empty file, whose time of writing is when the page last changed or listed anything.
const MARK: &str = ".labelling";
/// Someone who has done nothing for this long has gone.
const PATIENCE: Duration = Duration::from_secs(600);

pub fn mark_as_being_labelled(folder: &Path) {
    // No camera can collect in a folder that cannot be written, so a failure here does no harm.
    let mark = File::create_new(folder.join(MARK)).or_else(|_| File::open(folder.join(MARK)));
    let _ = mark.and_then(|mark| mark.set_modified(SystemTime::now()));
}

pub fn is_being_labelled(folder: &Path) -> bool {
    let written = folder
        .join(MARK)
        .metadata()
        .and_then(|mark| mark.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < PATIENCE))
}
