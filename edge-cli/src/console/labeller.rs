//! What the page can do with one folder of frames, and see of it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use hdf_core::job::{Findings, Job};
use hdf_core::picture::Region;
use hdf_core::{Head, Picture};
use image::RgbImage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::advice;
use super::attendance::mark_as_being_labelled;
use super::labels::{DrawnRegion, Item, Labels, item_name};
use super::memo::Memo;
use super::timeline::Timeline;
use super::trainer::Trainer;
use crate::io::files;
use crate::io::inputs::Input;
use crate::io::lock;
use crate::io::output::Output;
use crate::runtime::Worker;

pub struct Labeller {
    folder: PathBuf,
    labels: Mutex<Labels>,
    trainer: Trainer,
    memo: Memo,
    pub timeline: Timeline,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Shows the frames at once, before the engine has grouped them.
    List,
    Look,
    /// With no label, the items go back among the unlabelled.
    Move {
        names: Vec<String>,
        label: Option<String>,
    },
    Aside(Vec<String>),
    Undo,
    Region(Option<Region>),
    Regions(Vec<DrawnRegion>),
    Train,
    /// Files a frame of the timeline under the right scene, and trains.
    Correct {
        frame: String,
        region: Option<String>,
        label: String,
    },
    /// Goes back to the head that the last training replaced.
    Back,
}

impl Labeller {
    pub fn open(folder: &Path, worker: Arc<Worker>) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            labels: Mutex::new(Labels::open(folder)?),
            trainer: Trainer::of(folder),
            memo: Memo::new(worker),
            timeline: Timeline::of(folder),
        })
    }

    fn heads_region(&self) -> Option<Region> {
        self.trainer.head()?.region()
    }

    fn list(&self) -> Result<Vec<Item>> {
        lock(&self.labels).list(self.heads_region())
    }

    /// Does something, and gives the state that results.
    pub fn act(&self, action: Action) -> Result<Value> {
        mark_as_being_labelled(&self.folder);
        let wants_advice = !matches!(action, Action::List);
        let trains = matches!(action, Action::Train | Action::Correct { .. });
        self.change(action)?;
        let result = if trains { Some(self.train()?) } else { None };

        let items = self.list()?;
        let head = self.trainer.head();
        let mut suggestions = Vec::new();
        let mut groups = Vec::new();
        if wants_advice {
            groups = advice::groups(&items, &self.memo)?;
            if let Some(head) = &head {
                suggestions = advice::suggestions(&items, head, &self.memo)?;
            }
        } else if items.iter().any(|item| item.label.is_none()) {
            groups.push(
                items
                    .iter()
                    .filter(|item| item.label.is_none())
                    .map(|item| item.name.clone())
                    .collect(),
            );
        }
        let labelled: Vec<_> = items
            .iter()
            .filter_map(|item| Some([&item.name, item.label.as_ref()?]))
            .collect();
        let classes = head.as_deref().map(Head::classes).unwrap_or_default();
        let labels = lock(&self.labels);
        let region = labels.region(self.heads_region());
        Ok(json!({
            "groups": groups,
            "labelled": labelled,
            "scenes": labels.scenes(),
            "region": region,
            "regions": labels.named_regions(),
            "suggestions": suggestions,
            "classes": classes,
            "isOutOfDate": self.trainer.is_out_of_date(&items, region, labels.named_regions()),
            "canUndo": labels.can_undo(),
            "canGoBack": self.trainer.can_go_back(),
            "result": result,
        }))
    }

    fn change(&self, action: Action) -> Result<()> {
        let mut labels = lock(&self.labels);
        labels.list(self.heads_region())?;
        match action {
            Action::List | Action::Look | Action::Train => Ok(()),
            Action::Move { names, label } => {
                let items = labels.find_all(&names);
                labels.relabel(&items, label.as_deref())
            }
            Action::Aside(names) => {
                let items = labels.find_all(&names);
                labels.set_aside(&items)
            }
            Action::Undo => labels.undo(),
            Action::Region(region) => labels.choose_region(region),
            Action::Regions(regions) => labels.choose_named_regions(regions),
            Action::Correct {
                frame,
                region,
                label,
            } => {
                let item = self.take_from_timeline(&frame, region, &labels)?;
                labels.relabel(&[item], Some(&label))
            }
            Action::Back => self.trainer.go_back(),
        }
    }

    /// The timeline's frame as an item of the collection. It is copied there, unless the camera
    /// collected it too.
    fn take_from_timeline(
        &self,
        frame: &str,
        region_name: Option<String>,
        labels: &Labels,
    ) -> Result<Item> {
        let source = self.timeline.frame_named(frame)?;
        // A frame's name holds its hash, so one with the same name is the same picture.
        let path = match labels.frame_named(frame) {
            Some(collected) => collected,
            None => {
                let copy = self.folder.join(frame);
                Output::new(&copy)?.write(&files::read(&source)?)?;
                copy
            }
        };
        let name = item_name(path.strip_prefix(&self.folder)?, region_name.as_deref());
        Ok(Item {
            name,
            input: Input::file(path),
            region: None,
            region_name,
            label: None,
        })
    }

    fn train(&self) -> Result<Value> {
        let items = self.list()?;
        let labels = lock(&self.labels);
        let region = labels.region(self.heads_region());
        let named = labels.named_regions().to_vec();
        drop(labels);
        self.trainer
            .train(&items, region, named, self.memo.worker().runtime())
    }

    pub fn item(&self, name: &str) -> Result<Item> {
        lock(&self.labels).find(name)
    }

    /// Where the head looks for the region of this name, or with none for its one region.
    pub fn heads_region_named(&self, name: Option<&str>) -> Option<Region> {
        let head = self.trainer.head()?;
        let named = head
            .regions()
            .iter()
            .find(|named| Some(named.name.as_str()) == name);
        named.map(|named| named.region).or(head.region())
    }

    /// The region in grey, lit where it speaks for the head's answer.
    pub fn heat_map(&self, picture: &Picture, region: Option<Region>) -> Result<RgbImage> {
        let (head, findings) = self.look_at(picture, region)?;
        let prediction = findings.predict(&head)?;
        Ok(prediction
            .evidence()
            .context("this head gives no heat map")?
            .overlay(picture))
    }

    /// What the head now says of the region, and the taught frames that are most like it.
    pub fn explain(&self, picture: &Picture, region: Option<Region>) -> Result<Value> {
        let (head, findings) = self.look_at(picture, region)?;
        let prediction = findings.predict(&head)?;
        let alike = advice::neighbours(
            &findings.features(head.method())?,
            &self.list()?,
            &head,
            &self.memo,
        )?;
        Ok(json!({
            "best": prediction.tags().first(),
            "doubt": prediction.doubt(),
            "alike": alike,
        }))
    }

    fn look_at(&self, picture: &Picture, region: Option<Region>) -> Result<(Arc<Head>, Findings)> {
        let head = self
            .trainer
            .head()
            .context("no head has been trained yet")?;
        let worker = self.memo.worker();
        worker.add(head.method())?;
        let findings = worker.run(Job::new(head.method(), region, picture).with_maps())?;
        Ok((head, findings))
    }
}
