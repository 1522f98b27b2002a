//! Keeping a bounded, varied set of a camera's frames, to be labelled.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hdf_core::Picture;
use hdf_core::job::{Findings, Job};
use hdf_core::picture::{Region, Thumbnail};
use hdf_core::training::cosine;

use super::frame::Frame;
use super::saved_frame;
use crate::console::is_being_labelled;
use crate::dataset::RegionLabels;
use crate::io::files::folder_of;
use crate::io::inputs::Input;
use crate::io::search::pictures_under;
use crate::io::terminal::{note, text_of};
use crate::runtime::{Parts, Reader, Worker};
use crate::store::HeadSource;

const GAP: Duration = Duration::from_secs(1);
/// Of the pictures that are not ours to replace, new frames are compared with this many.
const MOST_OTHERS: usize = 1000;
/// A file in the folder, which is locked while a camera collects there.
const LOCK: &str = ".collecting";
/// Variety is judged by no more of the regions than this, since each takes a pass for every frame.
const MOST_REGIONS: usize = 4;

pub struct Collector<'a> {
    folder: PathBuf,
    limit: usize,
    worker: &'a Worker,
    reader: Reader<'a>,
    /// What variety is judged by: some regions, or the whole frame. It is empty until the folder
    /// has been read.
    regions: Vec<Option<Region>>,
    known: Vec<Known>,
    /// On [`Frame::elapsed`]'s clock.
    due: Duration,
    is_failing: bool,
    _lock: File,
}

struct Known {
    /// While it is one of ours that has no label, and so may be replaced.
    loose: Option<PathBuf>,
    /// One for each region.
    thumbnails: Vec<Thumbnail>,
    features: Vec<f32>,
    /// The cosine to the nearest other, if it is loose.
    redundancy: f32,
}

impl<'a> Collector<'a> {
    /// Refuses a folder that another camera collects in, since each would replace the other's
    /// frames.
    pub fn open(folder: &Path, limit: usize, worker: &'a Worker) -> Result<Self> {
        saved_frame::prepare(folder)?;
        let lock = File::options()
            .append(true)
            .create(true)
            .open(folder.join(LOCK))
            .or_else(|_| File::open(folder.join(LOCK)))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!(
                "another camera collects in {}; give each its own folder",
                text_of(folder)
            );
        }
        let reader = Reader::new(worker, HeadSource::FAST.open()?.method())?;
        let folder = folder.to_owned();
        Ok(Self {
            folder,
            limit,
            worker,
            reader,
            regions: Vec::new(),
            known: Vec::new(),
            due: Duration::ZERO,
            is_failing: false,
            _lock: lock,
        })
    }

    /// Judges variety by these regions from now on, or with none by the whole frame.
    ///
    /// If they are new, it first gets to know what the folder holds in them, unless it `must_stop`.
    pub fn judge_by(&mut self, regions: Vec<Region>, must_stop: impl Fn() -> bool) -> Result<()> {
        let spread = regions
            .iter()
            .step_by(regions.len().div_ceil(MOST_REGIONS).max(1));
        let mut regions: Vec<_> = spread.copied().map(Some).collect();
        if regions.is_empty() {
            regions.push(None);
        }
        if regions == self.regions {
            return Ok(());
        }
        self.regions = regions;
        self.known.clear();
        self.take_stock(must_stop)
    }

    fn take_stock(&mut self, must_stop: impl Fn() -> bool) -> Result<()> {
        let labelled = self.labelled_by_region()?;
        let is_loose = |input: &Input| {
            folder_of(&input.path) == self.folder
                && !labelled.contains(&input.path)
                && saved_frame::is_ours(&input.path)
        };
        let (loose, others): (Vec<_>, Vec<_>) = pictures_under(&self.folder, &[])
            .into_iter()
            .partition(is_loose);
        let spread = others
            .iter()
            .step_by(others.len().div_ceil(MOST_OTHERS).max(1));
        for input in spread.take_while(|_| !must_stop()) {
            self.add_file(input, false)?;
        }
        for input in loose.iter().take_while(|_| !must_stop()) {
            self.add_file(input, true)?;
        }
        Ok(())
    }

    /// Its features go through the cache, so that a later start need not tag it. One that can't be
    /// read is passed over.
    fn add_file(&mut self, input: &Input, is_loose: bool) -> Result<()> {
        let details = self
            .regions
            .iter()
            .map(|&region| self.reader.method().detail(region));
        let detail = details.max().unwrap_or(u32::MAX);
        let Ok(thumbnails) = input
            .open()
            .and_then(|mut file| Ok(self.thumbnails_of(&*file.decode(detail)?)))
        else {
            return Ok(());
        };
        let features = self.features_of_file(input)?;
        self.add(Known {
            loose: is_loose.then(|| input.path.clone()),
            thumbnails,
            features,
            redundancy: -1.0,
        });
        Ok(())
    }

    fn thumbnails_of(&self, picture: &Picture) -> Vec<Thumbnail> {
        self.regions
            .iter()
            .map(|&region| Thumbnail::of(picture.within(region)))
            .collect()
    }

    fn features_of_file(&self, input: &Input) -> Result<Vec<f32>> {
        let parts = Parts::Listed(self.regions.iter().map(|&region| region.into()).collect());
        let readings = self.reader.read(input, &parts)?;
        self.joined_features(readings.iter().map(|reading| &reading.findings))
    }

    fn features_of_picture(&self, picture: &Picture) -> Result<Vec<f32>> {
        let jobs = self
            .regions
            .iter()
            .map(|&region| Job::new(self.reader.method(), region, picture));
        self.joined_features(self.worker.submit(jobs.collect()).wait()?.iter())
    }

    /// The regions' features, end to end.
    fn joined_features<'f>(&self, found: impl Iterator<Item = &'f Findings>) -> Result<Vec<f32>> {
        let mut joined = Vec::new();
        for findings in found {
            joined.extend(findings.features(self.reader.method())?);
        }
        Ok(joined)
    }

    /// Frames whose regions have labels stay where they are, and must never be replaced.
    fn labelled_by_region(&self) -> Result<HashSet<PathBuf>> {
        let labels = RegionLabels::read(&self.folder)?.unwrap_or_default().labels;
        Ok(labels
            .into_keys()
            .map(|(frame, _)| self.folder.join(frame))
            .collect())
    }

    /// A frame that a head found doubtful or new is kept even if it adds little variety. A failure
    /// is noted, and the watch goes on.
    pub fn offer(&mut self, frame: &Frame, is_doubtful: bool, is_change: bool) {
        if frame.elapsed < self.due && !is_change {
            return;
        }
        self.due = frame.elapsed + GAP;
        let outcome = self.consider(frame, is_doubtful || is_change);
        if let (Err(cause), false) = (&outcome, self.is_failing) {
            note(format_args!(
                "Frames are not being collected in {}: {cause:#}",
                text_of(&self.folder)
            ));
        }
        self.is_failing = outcome.is_err();
    }

    fn consider(&mut self, frame: &Frame, is_wanted: bool) -> Result<()> {
        let thumbnails = self.thumbnails_of(frame.steadied());
        // Sensor noise is not variety.
        let is_alike = |known: &Known| {
            known
                .thumbnails
                .iter()
                .zip(&thumbnails)
                .all(|(old, new)| old.matches(new))
        };
        if self.known.iter().any(is_alike) {
            return Ok(());
        }
        let labelled = self.labelled_by_region()?;
        self.forget_labelled(&labelled);
        self.adopt_unlabelled(&labelled)?;
        let loose: Vec<_> = (0..self.known.len())
            .filter(|&at| self.known[at].loose.is_some())
            .collect();
        // None is removed for that, since the limit may have been lowered by mistake.
        ensure!(
            loose.len() <= self.limit,
            "it has {} with no label, which is over the limit of {}",
            loose.len(),
            self.limit
        );
        if loose.len() == self.limit {
            // A frame must not vanish from under someone who is about to label it.
            if is_being_labelled(&self.folder) {
                return Ok(());
            }
            let redundancy = |&at: &usize| self.known[at].redundancy;
            let replaced = loose
                .into_iter()
                .max_by(|a, b| redundancy(a).total_cmp(&redundancy(b)));
            let replaced = replaced.expect("the limit is at least two");
            if !is_wanted {
                let features = self.features_of_picture(frame.steadied())?;
                if self.nearest(&features, None) >= self.known[replaced].redundancy {
                    return Ok(());
                }
            }
            // It goes first, so that not even a killed run leaves one too many.
            self.remove(replaced)?;
        }
        let path = saved_frame::save(&self.folder, frame, frame.steadied().within(None))?;
        let features = self.features_of_file(&Input::file(path.clone()))?;
        self.add(Known {
            loose: Some(path),
            thumbnails,
            features,
            redundancy: -1.0,
        });
        Ok(())
    }

    /// A frame whose label is taken off comes back among the loose ones, and counts towards the
    /// limit again.
    fn adopt_unlabelled(&mut self, labelled: &HashSet<PathBuf>) -> Result<()> {
        let counted: HashSet<_> = self
            .known
            .iter()
            .filter_map(|known| known.loose.clone())
            .collect();
        for entry in self.folder.read_dir()? {
            let path = entry?.path();
            if !counted.contains(&path) && !labelled.contains(&path) && saved_frame::is_ours(&path)
            {
                self.add_file(&Input::file(path), true)?;
            }
        }
        Ok(())
    }

    /// Labelling a frame moves it into a folder. It is still known for a while, so that its like is
    /// not collected again.
    fn forget_labelled(&mut self, labelled: &HashSet<PathBuf>) {
        for known in &mut self.known {
            known
                .loose
                .take_if(|path| !path.exists() || labelled.contains(path));
        }
        let excess = self
            .known
            .iter()
            .filter(|known| known.loose.is_none())
            .count()
            .saturating_sub(MOST_OTHERS);
        self.known
            .extract_if(.., |known| known.loose.is_none())
            .take(excess)
            .for_each(drop);
    }

    fn nearest(&self, features: &[f32], own: Option<usize>) -> f32 {
        let others = self
            .known
            .iter()
            .enumerate()
            .filter(|&(at, _)| Some(at) != own);
        others
            .map(|(_, other)| cosine(features, &other.features))
            .fold(-1.0, f32::max)
    }

    fn add(&mut self, mut new: Known) {
        for known in self
            .known
            .iter_mut()
            .filter(|known| known.loose.is_some() || new.loose.is_some())
        {
            let cosine = cosine(&known.features, &new.features);
            known.redundancy = known.redundancy.max(cosine);
            new.redundancy = new.redundancy.max(cosine);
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
        Ok(gone
            .loose
            .filter(|path| saved_frame::is_ours(path))
            .map_or(Ok(()), fs::remove_file)?)
    }
}
