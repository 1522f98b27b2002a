//! Keeping a bounded, varied set of a camera's frames, to be labelled.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hdf_core::Picture;
use hdf_core::head::Method;

use super::feed::Frame;
use super::snapshot;
use super::stillness::Likeness;
use crate::io::files::folder_of;
use crate::io::inputs::pictures_under;
use crate::io::terminal::{note, text_of};
use crate::runtime::Taggers;
use crate::store::HeadSource;

const GAP_SECONDS: f64 = 1.0;
/// Of the pictures that are not ours to replace, new frames are compared with this many.
const MOST_OTHERS: usize = 1000;

pub struct Collector<'a> {
    folder: PathBuf,
    limit: usize,
    taggers: &'a Taggers<'a>,
    method: Method,
    known: Vec<Known>,
    /// On [`Frame::elapsed`]'s clock.
    due: f64,
    is_failing: bool,
}

struct Known {
    /// While it is one of ours that has no label, and so may be replaced.
    loose: Option<PathBuf>,
    likeness: Likeness,
    features: Vec<f32>,
    /// The cosine to the nearest other, if it is loose.
    redundancy: f32,
}

impl<'a> Collector<'a> {
    /// Goes on from what the folder holds.
    pub fn open(folder: &Path, limit: usize, taggers: &'a Taggers<'a>) -> Result<Self> {
        snapshot::prepare(folder)?;
        let method = HeadSource::FAST.open()?.method().clone();
        let mut collector =
            Self { folder: folder.to_owned(), limit, taggers, method, known: Vec::new(), due: 0.0, is_failing: false };
        let (loose, others): (Vec<_>, Vec<_>) = pictures_under(folder)
            .into_iter()
            .partition(|input| folder_of(&input.path) == folder && snapshot::is_ours(&input.path));
        let spread = others.iter().step_by(others.len().div_ceil(MOST_OTHERS).max(1));
        for (input, is_loose) in spread.map(|input| (input, false)).chain(loose.iter().map(|input| (input, true))) {
            let Ok(picture) = input.picture() else { continue };
            let known = collector.study(&picture, Likeness::of(&picture))?;
            collector.add(Known { loose: is_loose.then(|| input.path.clone()), ..known });
        }
        Ok(collector)
    }

    /// A frame that a head found doubtful or new is kept even if it adds little variety. A failure is noted, and the watch goes on.
    pub fn offer(&mut self, frame: &Frame, is_doubtful: bool, is_change: bool) {
        if frame.elapsed < self.due && !is_change {
            return;
        }
        self.due = frame.elapsed + GAP_SECONDS;
        let outcome = self.consider(frame, is_doubtful || is_change);
        if let (Err(cause), false) = (&outcome, self.is_failing) {
            note(format_args!("Frames are not being collected in {}: {cause:#}", text_of(&self.folder)));
        }
        self.is_failing = outcome.is_err();
    }

    fn consider(&mut self, frame: &Frame, is_wanted: bool) -> Result<()> {
        let likeness = Likeness::of(&frame.picture);
        // Sensor noise is not variety.
        if self.known.iter().any(|known| known.likeness.matches(&likeness)) {
            return Ok(());
        }
        self.forget_labelled();
        let new = self.study(&frame.picture, likeness)?;
        let loose = || (0..self.known.len()).filter(|&at| self.known[at].loose.is_some());
        let most_redundant = loose().max_by(|&a, &b| self.known[a].redundancy.total_cmp(&self.known[b].redundancy));
        let replaced = most_redundant.filter(|_| loose().count() >= self.limit);
        if replaced.is_some_and(|at| !is_wanted && self.nearest(&new.features, None) >= self.known[at].redundancy) {
            return Ok(());
        }
        let path = snapshot::save(&self.folder, frame, &frame.picture)?;
        self.add(Known { loose: Some(path), ..new });
        replaced.map_or(Ok(()), |at| self.remove(at))
    }

    /// Labelling a frame moves it into a folder. It is still known for a while, so that its like is not collected again.
    fn forget_labelled(&mut self) {
        self.known.iter_mut().for_each(|known| drop(known.loose.take_if(|path| !path.exists())));
        let excess = self.known.iter().filter(|known| known.loose.is_none()).count().saturating_sub(MOST_OTHERS);
        self.known.extract_if(.., |known| known.loose.is_none()).take(excess).for_each(drop);
    }

    fn study(&self, picture: &Picture, likeness: Likeness) -> Result<Known> {
        let features = self.taggers.features(&[(&self.method, picture)])?.remove(0);
        Ok(Known { loose: None, likeness, features, redundancy: -1.0 })
    }

    fn nearest(&self, features: &[f32], own: Option<usize>) -> f32 {
        let others = self.known.iter().enumerate().filter(|&(at, _)| Some(at) != own);
        others.map(|(_, other)| cosine(features, &other.features)).fold(-1.0, f32::max)
    }

    fn add(&mut self, mut new: Known) {
        for known in self.known.iter_mut().filter(|known| known.loose.is_some() || new.loose.is_some()) {
            let cosine = cosine(&known.features, &new.features);
            (known.redundancy, new.redundancy) = (known.redundancy.max(cosine), new.redundancy.max(cosine));
        }
        self.known.push(new);
    }

    fn remove(&mut self, at: usize) -> Result<()> {
        let gone = self.known.remove(at);
        for at in 0..self.known.len() {
            if cosine(&self.known[at].features, &gone.features) >= self.known[at].redundancy {
                self.known[at].redundancy = self.nearest(&self.known[at].features, Some(at));
            }
        }
        Ok(gone.loose.filter(|path| snapshot::is_ours(path)).map_or(Ok(()), fs::remove_file)?)
    }
}

/// The features have length 1.
fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
