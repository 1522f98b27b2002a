//! The tagger of a long run: it skips still frames, and takes up a replaced head.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use hdf_core::backbone::BackboneId;
use hdf_core::head::Method;
use hdf_core::{Head, Tagger};

use super::feed::Frame;
use super::stillness::Likeness;
use crate::io::files;
use crate::io::terminal::{note, text_of};

const HEAD_CHECK: Duration = Duration::from_secs(1);
/// Even a still picture is tagged this often, for changes too fine for the thumbnail.
const REFRESH_SECONDS: f64 = 10.0;

type StartTagger<'a> = Box<dyn Fn(&Method) -> Result<Tagger> + 'a>;

pub struct Observer<'a> {
    head: Head,
    tagger: Tagger,
    /// The tagger's.
    backbones: Vec<BackboneId>,
    start_tagger: StartTagger<'a>,
    head_file: Option<HeadFile>,
    last: Option<Observation>,
}

struct Observation {
    likeness: Likeness,
    elapsed: f64,
    scores: Vec<f32>,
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

impl<'a> Observer<'a> {
    pub fn new(head: Head, head_file: Option<HeadFile>, start_tagger: StartTagger<'a>) -> Result<Self> {
        let (tagger, backbones) = (start_tagger(head.method())?, backbones_of(&head));
        Ok(Self { head, tagger, backbones, start_tagger, head_file, last: None })
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// A score for each class, and whether the frame had to be tagged to get them.
    pub fn observe(&mut self, frame: &Frame) -> Result<(Vec<f32>, bool)> {
        let likeness = Likeness::of(&frame.picture);
        let still_holds =
            |last: &&Observation| frame.elapsed - last.elapsed < REFRESH_SECONDS && last.likeness.matches(&likeness);
        if let Some(last) = self.last.as_ref().filter(still_holds) {
            return Ok((last.scores.clone(), false));
        }
        let scores = self.tagger.tag(&self.head, &frame.picture).wait()?.scores().to_vec();
        self.last = Some(Observation { likeness, elapsed: frame.elapsed, scores: scores.clone() });
        Ok((scores, true))
    }

    /// Whether another head is now in use.
    pub fn take_up_new_head(&mut self) -> bool {
        let Some(file) = &mut self.head_file else { return false };
        let Some(path) = file.has_changed().then(|| file.path.clone()) else { return false };
        let head = files::read(&path).and_then(|bytes| Ok(Head::from_bytes(&bytes)?));
        match head.and_then(|head| self.switch_to(head)).with_context(|| text_of(&path)) {
            Ok(()) => note(format_args!("Now using the new {}", text_of(&path))),
            Err(error) => {
                note(format_args!("Keeping the head in use, since the new one is unusable: {error:#}"));
                return false;
            }
        }
        self.last = None;
        true
    }

    fn switch_to(&mut self, head: Head) -> Result<()> {
        // Starting the same engine again would double the memory for a moment.
        let needed = backbones_of(&head);
        if !needed.iter().all(|id| self.backbones.contains(id)) {
            (self.tagger, self.backbones) = ((self.start_tagger)(head.method())?, needed);
        }
        self.head = head;
        Ok(())
    }
}

fn backbones_of(head: &Head) -> Vec<BackboneId> {
    head.method().deep().map_or(Vec::new(), |deep| deep.backbones().to_vec())
}

#[cfg(test)]
mod tests {
    use hdf_core::Picture;

    use super::*;

    #[test]
    fn still_frames_are_skipped_until_they_are_due_again() {
        let head = Head::from_bytes(hdf_weights::HEADS[1].1).unwrap();
        let mut observer = Observer::new(head, None, Box::new(|_| Ok(Tagger::new(hdf_weights::pair())))).unwrap();
        let tagged = [(0, 0.0), (2, 1.0), (100, 2.0), (100, 3.0), (100, 12.0), (200, 13.0)].map(|(grey, elapsed)| {
            let picture = Picture::from_rgb(2, 2, vec![grey; 12]).unwrap();
            let frame = Frame { picture, number: 0, time: elapsed, elapsed, arrived: Instant::now(), dropped: 0 };
            let (scores, tagged) = observer.observe(&frame).unwrap();
            assert_eq!(scores.len(), 100);
            tagged
        });
        assert_eq!(tagged, [true, false, true, false, true, true]);
    }
}
