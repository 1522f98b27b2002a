//! Keeping a bounded, varied set of a camera's frames, to be labelled.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hdf_core::job::Job;
use hdf_core::picture::Thumbnail;

use super::feed::Frame;
use super::saved_frame;
use crate::io::files::folder_of;
use crate::io::inputs::Input;
use crate::io::search::pictures_under;
use crate::io::terminal::{note, text_of};
use crate::runtime::{Reader, Worker};
use crate::store::HeadSource;

const GAP: Duration = Duration::from_secs(1);
/// Of the pictures that are not ours to replace, new frames are compared with this many.
const MOST_OTHERS: usize = 1000;
/// A file in the folder, which is locked while a camera collects there.
const LOCK: &str = ".collecting";
/// A thumbnail needs no more of a kept frame than this many pixels a side.
const THUMBNAIL_DETAIL: u32 = 192;

pub struct Collector<'a> {
    folder: PathBuf,
    limit: usize,
    worker: &'a Worker,
    reader: Reader<'a>,
    known: Vec<Known>,
    /// On [`Frame::elapsed`]'s clock.
    due: Duration,
    is_failing: bool,
    _lock: File,
}

struct Known {
    /// While it is one of ours that has no label, and so may be replaced.
    loose: Option<PathBuf>,
    thumbnail: Thumbnail,
    features: Vec<f32>,
    /// The cosine to the nearest other, if it is loose.
    redundancy: f32,
}

impl<'a> Collector<'a> {
    /// Refuses a folder that another camera collects in, since each would replace the other's frames.
    pub fn open(folder: &Path, limit: usize, worker: &'a Worker) -> Result<Self> {
        saved_frame::prepare(folder)?;
        let lock = File::options()
            .append(true)
            .create(true)
            .open(folder.join(LOCK))
            .or_else(|_| File::open(folder.join(LOCK)))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another camera collects in {}; give each its own folder", text_of(folder));
        }
        let reader = Reader::for_head(worker, &HeadSource::FAST.open()?)?;
        let folder = folder.to_owned();
        Ok(Self { folder, limit, worker, reader, known: Vec::new(), due: Duration::ZERO, is_failing: false, _lock: lock })
    }

    /// Gets to know what the folder already holds, unless it `must_stop` first.
    pub fn take_stock(&mut self, must_stop: impl Fn() -> bool) -> Result<()> {
        let is_loose = |input: &Input| folder_of(&input.path) == self.folder && saved_frame::is_ours(&input.path);
        let (loose, others): (Vec<_>, Vec<_>) = pictures_under(&self.folder, &[]).into_iter().partition(is_loose);
        let spread = others.iter().step_by(others.len().div_ceil(MOST_OTHERS).max(1));
        for input in spread.take_while(|_| !must_stop()) {
            self.add_file(input, false)?;
        }
        for input in loose.iter().take_while(|_| !must_stop()) {
            self.add_file(input, true)?;
        }
        Ok(())
    }

    /// Its features go through the cache, so that a later start need not tag it. One that can't be read is passed over.
    fn add_file(&mut self, input: &Input, is_loose: bool) -> Result<()> {
        let Ok(thumbnail) = input.open().and_then(|mut file| Ok(Thumbnail::of(&*file.decode(THUMBNAIL_DETAIL)?))) else {
            return Ok(());
        };
        let features = self.features_of_file(input)?;
        self.add(Known { loose: is_loose.then(|| input.path.clone()), thumbnail, features, redundancy: -1.0 });
        Ok(())
    }

    fn features_of_file(&self, input: &Input) -> Result<Vec<f32>> {
        Ok(self.reader.read(input)?.features(self.reader.method())?)
    }

    /// A frame that a head found doubtful or new is kept even if it adds little variety. A failure is noted, and the watch goes on.
    pub fn offer(&mut self, frame: &Frame, is_doubtful: bool, is_change: bool) {
        if frame.elapsed < self.due && !is_change {
            return;
        }
        self.due = frame.elapsed + GAP;
        let outcome = self.consider(frame, is_doubtful || is_change);
        if let (Err(cause), false) = (&outcome, self.is_failing) {
            note(format_args!("Frames are not being collected in {}: {cause:#}", text_of(&self.folder)));
        }
        self.is_failing = outcome.is_err();
    }

    fn consider(&mut self, frame: &Frame, is_wanted: bool) -> Result<()> {
        let thumbnail = Thumbnail::of(&frame.picture);
        // Sensor noise is not variety.
        if self.known.iter().any(|known| known.thumbnail.matches(&thumbnail)) {
            return Ok(());
        }
        self.forget_labelled();
        self.adopt_unlabelled()?;
        let loose: Vec<_> = (0..self.known.len()).filter(|&at| self.known[at].loose.is_some()).collect();
        // None is removed for that, since the limit may have been lowered by mistake.
        ensure!(
            loose.len() <= self.limit,
            "it has {} with no label, which is over the limit of {}",
            loose.len(),
            self.limit
        );
        if loose.len() == self.limit {
            let redundancy = |&at: &usize| self.known[at].redundancy;
            let replaced = loose.into_iter().max_by(|a, b| redundancy(a).total_cmp(&redundancy(b)));
            let replaced = replaced.expect("the limit is at least two");
            if !is_wanted {
                let method = self.reader.method();
                let features = self.worker.run(Job::new(method, None, &frame.picture))?.features(method)?;
                if self.nearest(&features, None) >= self.known[replaced].redundancy {
                    return Ok(());
                }
            }
            // It goes first, so that not even a killed run leaves one too many.
            self.remove(replaced)?;
        }
        let path = saved_frame::save(&self.folder, frame, frame.picture.within(None))?;
        let features = self.features_of_file(&Input::file(path.clone()))?;
        self.add(Known { loose: Some(path), thumbnail, features, redundancy: -1.0 });
        Ok(())
    }

    /// A frame whose label is taken off comes back among the loose ones, and counts towards the limit again.
    fn adopt_unlabelled(&mut self) -> Result<()> {
        let counted: HashSet<_> = self.known.iter().filter_map(|known| known.loose.clone()).collect();
        for entry in self.folder.read_dir()? {
            let path = entry?.path();
            if !counted.contains(&path) && saved_frame::is_ours(&path) {
                self.add_file(&Input::file(path), true)?;
            }
        }
        Ok(())
    }

    /// Labelling a frame moves it into a folder. It is still known for a while, so that its like is not collected again.
    fn forget_labelled(&mut self) {
        self.known.iter_mut().for_each(|known| drop(known.loose.take_if(|path| !path.exists())));
        let excess = self.known.iter().filter(|known| known.loose.is_none()).count().saturating_sub(MOST_OTHERS);
        self.known.extract_if(.., |known| known.loose.is_none()).take(excess).for_each(drop);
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
        Ok(gone.loose.filter(|path| saved_frame::is_ours(path)).map_or(Ok(()), fs::remove_file)?)
    }
}

/// The features have length 1.
fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
