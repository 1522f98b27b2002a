//! What the labelling page can do and see.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use hdf_core::job::Job;
use hdf_core::picture::Region;
use serde::Deserialize;
use serde_json::{Value, json};

use super::album::{Album, Frame};
use super::retraining::retrain;
use crate::io::inputs::Input;
use crate::io::lock;
use crate::io::output::jpeg;
use crate::runtime::{Reader, Worker};
use crate::store::{COLLECTION_HEAD, HeadFile, HeadSource};

/// This many groups are few enough to name one by one.
const MOST_GROUPS: usize = 16;
const THUMBNAIL_SIDE: usize = 240;
const PREVIEW_SIDE: usize = 960;

pub struct Labeller {
    folder: PathBuf,
    album: Mutex<Album>,
    region: Mutex<RegionChoice>,
    worker: Worker,
}

/// Where the region comes from.
enum RegionChoice {
    /// Until one is chosen on the page it is the head's, which `train` may change at any time.
    OfHead(HeadFile, Option<Region>),
    Drawn(Option<Region>),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Look,
    /// With no label, the frames go back among the unlabelled.
    Move {
        names: Vec<String>,
        label: Option<String>,
    },
    Undo,
    Region(Option<Region>),
    Train,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    Whole,
    Thumbnail,
    Heat,
}

impl Labeller {
    pub fn open(folder: &Path, worker: Worker) -> Result<Self> {
        let head_file = HeadFile::unread(folder.join(COLLECTION_HEAD));
        Ok(Self {
            folder: folder.to_owned(),
            album: Mutex::new(Album::open(folder)?),
            region: Mutex::new(RegionChoice::OfHead(head_file, None)),
            worker,
        })
    }

    fn region(&self) -> Option<Region> {
        let region = match &mut *lock(&self.region) {
            RegionChoice::Drawn(region) => *region,
            RegionChoice::OfHead(file, region) => {
                if let Some(head) = file.read_if_changed() {
                    *region = head.ok().and_then(|head| head.region());
                }
                *region
            }
        };
        region.filter(|region| !region.is_whole())
    }

    /// Does something, and gives the state that results.
    pub fn act(&self, action: Action) -> Result<Value> {
        let mut result = Value::Null;
        match action {
            Action::Look => {}
            Action::Move { names, label } => lock(&self.album).relabel(&names, label.as_deref())?,
            Action::Undo => lock(&self.album).undo()?,
            Action::Region(region) => *lock(&self.region) = RegionChoice::Drawn(region),
            Action::Train => {
                let frames = lock(&self.album).frames();
                result = retrain(&self.folder, &frames, self.region(), self.worker.runtime())?;
            }
        }
        let frames = lock(&self.album).frames();
        let region = self.region();
        let groups = self.group(frames.iter().collect(), region)?;
        let labelled: Vec<_> = frames.iter().filter_map(|frame| Some([&frame.name, frame.label.as_ref()?])).collect();
        let album = lock(&self.album);
        Ok(json!({
            "groups": groups,
            "labelled": labelled,
            "scenes": album.scenes(),
            "region": region,
            "canUndo": album.can_undo(),
            "result": result,
        }))
    }

    /// Groups the names of the frames with no label by the likeness of their regions, the largest group first.
    ///
    /// Labelled frames take part, so that naming one group leaves the others as they are. A frame that cannot be read
    /// stands alone.
    fn group<'a>(&self, mut frames: Vec<&'a Frame>, region: Option<Region>) -> Result<Vec<Vec<&'a str>>> {
        frames.sort_by_key(|frame| frame.path.file_name());
        let name_if_unlabelled = |at: usize| frames[at].label.is_none().then_some(frames[at].name.as_str());
        let inputs: Vec<_> = frames.iter().map(|frame| frame.input()).collect();
        let reader = Reader::new(&self.worker, HeadSource::FAST.open()?.method(), region)?;

        let mut readable = Vec::new();
        let mut features = Vec::new();
        let mut groups = vec![Vec::new(); frames.len()];
        reader.read_all(&inputs, |at, reading| {
            match reading {
                Ok(reading) => {
                    readable.push(at);
                    features.push(reading.findings.features(reader.method())?);
                }
                Err(_) => groups[at].extend(name_if_unlabelled(at)),
            }
            Ok(())
        })?;
        for (&at, first_of_group) in readable.iter().zip(hdf_core::training::groups(&features, MOST_GROUPS)) {
            groups[readable[first_of_group]].extend(name_if_unlabelled(at));
        }
        groups.retain(|group| !group.is_empty());
        groups.sort_by_key(|group| Reverse(group.len()));
        Ok(groups)
    }

    /// A frame as a JPEG.
    pub fn draw(&self, view: View, name: &str) -> Result<Vec<u8>> {
        let frame = lock(&self.album).find(name)?;
        let picture = Input::file(frame.path).picture()?;
        let image = match view {
            View::Whole => picture.fitted(PREVIEW_SIDE),
            View::Thumbnail => picture.within(self.region()).fitted(THUMBNAIL_SIDE),
            View::Heat => {
                let head = HeadSource::File(self.folder.join(COLLECTION_HEAD)).open()?;
                self.worker.add(head.method())?;
                let findings = self.worker.run(Job::for_head(&head, &*picture).with_maps())?;
                let prediction = findings.predict(&head)?;
                prediction.evidence().context("this head gives no heat map")?.overlay(&*picture)
            }
        };
        jpeg(&image, 85)
    }
}
