//! The tagger of a long run: it skips still frames, takes up a replaced head, and outlives its GPU.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use hdf_core::{Engine, Error, Head, Tagger};

use super::feed::Frame;
use super::stillness::Likeness;
use crate::files;
use crate::terminal::{note, text_of};

const HEAD_CHECK: Duration = Duration::from_secs(1);
/// Even a still picture is tagged this often, for changes too fine for the thumbnail.
const REFRESH_SECONDS: f64 = 10.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    AsChosen,
    Cpu,
}

type StartEngines<'a> = Box<dyn Fn(&Head, Placement) -> Result<Vec<Box<dyn Engine>>> + 'a>;

pub struct Observer<'a> {
    tagger: Tagger,
    start_engines: StartEngines<'a>,
    placement: Placement,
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
    pub fn new(head: Head, head_file: Option<HeadFile>, start_engines: StartEngines<'a>) -> Result<Self> {
        let start = |placement| anyhow::Ok((Tagger::new(head.clone(), start_engines(&head, placement)?)?, placement));
        let (tagger, placement) = start(Placement::AsChosen).or_else(|error| {
            blame_gpu(error)?;
            start(Placement::Cpu)
        })?;
        Ok(Self { tagger, start_engines, placement, head_file, last: None })
    }

    pub fn head(&self) -> &Head {
        self.tagger.head()
    }

    /// A score for each class, and whether the frame had to be tagged to get them.
    pub fn observe(&mut self, frame: &Frame) -> Result<(Vec<f32>, bool)> {
        let likeness = Likeness::of(&frame.picture);
        let still_holds =
            |last: &&Observation| frame.elapsed - last.elapsed < REFRESH_SECONDS && last.likeness.matches(&likeness);
        if let Some(last) = self.last.as_ref().filter(still_holds) {
            return Ok((last.scores.clone(), false));
        }
        let features = self.tagger.features(&frame.picture).or_else(|error| {
            blame_gpu(error.into())?;
            self.tagger = Tagger::new(self.head().clone(), (self.start_engines)(self.head(), Placement::Cpu)?)?;
            self.placement = Placement::Cpu;
            anyhow::Ok(self.tagger.features(&frame.picture)?)
        })?;
        let scores = self.head().classifier.scores(&features);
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
        // Starting the same engines again would double the memory for a moment.
        if let Some(head) = self.tagger.replace_head(head) {
            let engines = (self.start_engines)(&head, self.placement)?;
            self.tagger = Tagger::new(head, engines)?;
        }
        Ok(())
    }
}

/// Passes on any error that moving to the CPU would not cure.
fn blame_gpu(error: anyhow::Error) -> Result<()> {
    if !matches!(error.downcast_ref(), Some(Error::Gpu(_))) {
        return Err(error);
    }
    note(format_args!("Using the CPU from now on, since {error}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use hdf_core::{BackboneId, Picture, Readout, Tap, Taps, View};

    use super::*;

    /// As a GPU it fails on its second call.
    struct FakeEngine {
        id: BackboneId,
        placement: Placement,
        calls: Rc<Cell<[usize; 2]>>,
    }

    impl Engine for FakeEngine {
        fn backbone(&self) -> BackboneId {
            self.id
        }

        fn run(&mut self, views: &[&View], _: Readout) -> hdf_core::Result<Vec<Taps>> {
            let mut calls = self.calls.get();
            calls[self.placement as usize] += 1;
            self.calls.set(calls);
            if self.placement == Placement::AsChosen && calls[0] > 1 {
                return Err(Error::Gpu("the device was lost".to_owned()));
            }
            let mut taps = Taps::default();
            Tap::ALL.into_iter().for_each(|tap| taps[tap] = vec![1.0; tap.channels()]);
            Ok(vec![taps; views.len()])
        }
    }

    #[test]
    fn still_frames_are_skipped_and_a_lost_gpu_costs_no_frame() {
        let calls = Rc::new(Cell::new([0; 2]));
        let engines = |head: &Head, placement| -> Result<Vec<Box<dyn Engine>>> {
            Ok(vec![Box::new(FakeEngine { id: head.method.needs()[0].1, placement, calls: calls.clone() })])
        };
        let head = Head::from_bytes(hdf_weights::HEADS[1].1).unwrap();
        let mut observer = Observer::new(head, None, Box::new(engines)).unwrap();
        let tagged = [(0, 0.0), (2, 1.0), (100, 2.0), (100, 3.0), (100, 12.0), (200, 13.0)].map(|(grey, elapsed)| {
            let picture = Picture::from_rgb(2, 2, vec![grey; 12]).unwrap();
            let frame = Frame { picture, number: 0, time: elapsed, elapsed, arrived: Instant::now(), dropped: 0 };
            let (scores, tagged) = observer.observe(&frame).unwrap();
            assert_eq!(scores.len(), 100);
            tagged
        });
        assert_eq!(tagged, [true, false, true, false, true, true]);
        assert_eq!(calls.get(), [2, 3]);
    }
}
