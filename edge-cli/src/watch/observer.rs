//! One head over a long run: it skips still frames, and takes up a replaced file.

use std::borrow::Cow;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use hdf_core::picture::Region;
use hdf_core::{Head, Picture};

use super::feed::Frame;
use super::stillness::Likeness;
use super::tracker::{Reading, Reason};
use crate::io::region::Rectangle;
use crate::io::terminal::{note, text_of};
use crate::runtime::Taggers;
use crate::store::HeadSource;

const HEAD_CHECK: Duration = Duration::from_secs(1);
/// Even a still picture is tagged this often, for changes too fine for the thumbnail.
const REFRESH_SECONDS: f64 = 10.0;

pub struct Observer {
    /// There may be none until its file appears.
    head: Option<Head>,
    head_file: Option<HeadFile>,
    /// In place of the head's region. Its pixels are the first frame's.
    rectangle: Option<Rectangle>,
    region: Option<Region>,
    last: Option<(Likeness, f64, Reading)>,
}

/// The part of a frame that the head looks at.
pub struct Look<'a> {
    pub picture: Cow<'a, Picture>,
    likeness: Likeness,
    elapsed: f64,
    /// The last one, if nothing has changed since.
    pub reading: Option<Reading>,
}

/// A file that may be replaced, or appear.
pub struct HeadFile {
    path: PathBuf,
    stamp: Option<Stamp>,
    checked: Instant,
}

/// Times of writing and creation, and length: a copy can keep the first of them.
type Stamp = (Option<SystemTime>, Option<SystemTime>, u64);

impl HeadFile {
    /// Call it before reading the file, so that no change falls between the two.
    pub fn new(path: PathBuf) -> Self {
        let mut file = Self { path, stamp: None, checked: Instant::now() };
        file.stamp = file.read_stamp();
        file
    }

    fn read_stamp(&self) -> Option<Stamp> {
        fs::metadata(&self.path).ok().map(|found| (found.modified().ok(), found.created().ok(), found.len()))
    }

    fn has_changed(&mut self) -> bool {
        if self.checked.elapsed() < HEAD_CHECK {
            return false;
        }
        let before = self.stamp;
        (self.stamp, self.checked) = (self.read_stamp(), Instant::now());
        self.stamp.is_some() && self.stamp != before
    }
}

impl Observer {
    pub fn new(head: Option<Head>, head_file: Option<HeadFile>, rectangle: Option<Rectangle>) -> Self {
        Self { head, head_file, rectangle, region: None, last: None }
    }

    pub fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    pub fn has_region(&self) -> bool {
        self.rectangle.is_some() || self.head().and_then(Head::region).is_some()
    }

    pub fn look<'a>(&mut self, frame: &'a Frame) -> Result<Look<'a>> {
        if let (Some(rectangle), None) = (self.rectangle, self.region) {
            self.region = Some(rectangle.region(frame.picture.size())?);
        }
        let picture = frame.picture.within(self.region.or(self.head().and_then(Head::region)));
        let likeness = Likeness::of(&picture);
        let holds =
            self.last.as_ref().filter(|(last, at, _)| frame.elapsed - at < REFRESH_SECONDS && last.matches(&likeness));
        Ok(Look { picture, likeness, elapsed: frame.elapsed, reading: holds.map(|(.., reading)| reading.clone()) })
    }

    /// For a look that has no reading.
    pub fn read(&mut self, look: &Look, features: &[f32]) -> Result<Reading> {
        let prediction =
            self.head().context("there is no head")?.predict(features)?.with_blank(look.picture.is_blank());
        let reading = Reading { scores: prediction.scores().to_vec(), doubt: prediction.doubt().map(Reason::from) };
        self.last = Some((look.likeness.clone(), look.elapsed, reading.clone()));
        Ok(reading)
    }

    /// Whether another head is now in use.
    pub fn take_up_new_head(&mut self, taggers: &Taggers) -> bool {
        let Some(file) = &mut self.head_file else { return false };
        let Some(path) = file.has_changed().then(|| file.path.clone()) else { return false };
        let runnable = |head: Head| taggers.able_to_run([head.method()]).map(|_| head).with_context(|| text_of(&path));
        match HeadSource::File(path.clone()).open().and_then(runnable) {
            Ok(head) => (self.head, self.last) = (Some(head), None),
            Err(error) => {
                note(format_args!("Keeping the head in use, since the new one is unusable: {error:#}"));
                return false;
            }
        }
        note(format_args!("Now using the new {}", text_of(&path)));
        true
    }
}

#[test]
fn still_frames_are_skipped_until_they_are_due_again() {
    let mut observer = Observer::new(Head::from_bytes(hdf_weights::HEADS[1].1).ok(), None, None);
    let tagged = [(0, 0.0), (2, 1.0), (100, 2.0), (100, 3.0), (100, 12.0), (200, 13.0)].map(|(grey, elapsed)| {
        let (picture, arrived) = (Picture::from_rgb(2, 2, vec![grey; 12]).unwrap(), Instant::now());
        let frame = Frame { picture, number: 0, time: elapsed, elapsed, arrived, dropped: 0, is_live: true };
        let (look, features) =
            (observer.look(&frame).unwrap(), vec![0.0; observer.head().unwrap().method().feature_len()]);
        look.reading.is_none() && observer.read(&look, &features).is_ok()
    });
    assert_eq!(tagged, [true, false, true, false, true, true]);
}
