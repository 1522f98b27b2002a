//! What there is to label in a folder, and changing its labels in steps that can be undone.
//!
//! With one region or none, each frame is labelled by the subfolder that it is in. With named
//! regions, each region of each frame is labelled by a row of a spreadsheet.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hdf_core::picture::{NamedRegion, Region};
use serde::Deserialize;

use super::album::{Album, Move};
use crate::dataset::{LABELS_FILE, REGIONS_FILE, RegionLabels, class_name};
use crate::io::inputs::Input;
use crate::io::search::is_hidden;
use crate::io::terminal::text_of;

/// In bytes, and within what any file system allows.
const LONGEST_NAME: usize = 200;
/// With named regions, no more than about this many that have no label are offered at once.
const MOST_OFFERED: usize = 1000;

/// One thing that can have a label: a frame, or one of a frame's named regions.
#[derive(Clone)]
pub struct Item {
    /// What the page knows it by.
    pub name: String,
    pub input: Input,
    pub region: Option<Region>,
    pub region_name: Option<String>,
    pub label: Option<String>,
}

/// A named region as the page sends it.
#[derive(Deserialize)]
pub struct DrawnRegion {
    #[serde(flatten)]
    named: NamedRegion,
    /// Its name until now, unless it is new. For the one region that had no name, that is empty.
    was: Option<String>,
}

pub struct Labels {
    album: Album,
    /// The one region that was drawn on the page, or all of the frame. Until either is chosen, the
    /// head's holds.
    drawn_region: Option<Region>,
    /// By name, as last listed. The page can ask for no other file.
    listed: BTreeMap<String, Item>,
    sheet: Option<RegionLabels>,
    /// In the order of the page's number keys. A scene that is emptied keeps its place, so that no
    /// other key changes.
    scenes: Vec<String>,
    history: Vec<Step>,
}

/// What it takes to undo one change.
#[derive(Default)]
struct Step {
    moves: Vec<Move>,
    sheet_before: Option<Option<RegionLabels>>,
    region_before: Option<Option<Region>>,
}

impl Labels {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            album: Album::open(folder)?,
            drawn_region: None,
            listed: BTreeMap::new(),
            sheet: None,
            scenes: Vec::new(),
            history: Vec::new(),
        })
    }

    /// The one region, where there are no named ones.
    pub fn region(&self, of_head: Option<Region>) -> Option<Region> {
        self.drawn_region
            .or(of_head)
            .filter(|region| !region.is_whole() && self.sheet.is_none())
    }

    pub fn named_regions(&self) -> &[NamedRegion] {
        self.sheet.as_ref().map_or(&[], |sheet| &sheet.regions)
    }

    /// Lists the items anew, since `watch` may be collecting more.
    pub fn list(&mut self, heads_region: Option<Region>) -> Result<Vec<Item>> {
        self.sheet = RegionLabels::read(&self.album.folder)?;
        let items = match &self.sheet {
            Some(sheet) => self.regions_of_frames(sheet),
            None => self.whole_frames(self.region(heads_region)),
        };
        let before = self.labels();
        self.listed = items
            .iter()
            .map(|item| (item.name.clone(), item.clone()))
            .collect();
        self.place_new_scenes(&before);
        Ok(items)
    }

    fn whole_frames(&self, region: Option<Region>) -> Vec<Item> {
        let mut items = Vec::new();
        for frame in self.album.frames() {
            let input = Input::file(self.album.folder.join(&frame.name));
            items.push(Item {
                name: text_of(&frame.name),
                input,
                region,
                region_name: None,
                label: frame.label,
            });
        }
        items
    }

    /// Every region of the frames that have any label, and of a spread of the others.
    fn regions_of_frames(&self, sheet: &RegionLabels) -> Vec<Item> {
        let started: HashSet<_> = sheet.labels.keys().map(|(frame, _)| frame).collect();
        let (mut frames, untouched): (Vec<_>, Vec<_>) = self
            .album
            .frames()
            .into_iter()
            .partition(|frame| started.contains(&frame.name));
        let step = (untouched.len() * sheet.regions.len())
            .div_ceil(MOST_OFFERED)
            .max(1);
        frames.extend(untouched.into_iter().step_by(step));

        let mut items = Vec::new();
        for frame in frames {
            for NamedRegion { name, region } in &sheet.regions {
                items.push(Item {
                    name: item_name(&frame.name, Some(name)),
                    input: Input::file(self.album.folder.join(&frame.name)),
                    region: Some(*region),
                    region_name: Some(name.clone()),
                    label: sheet
                        .labels
                        .get(&(frame.name.clone(), name.clone()))
                        .cloned(),
                });
            }
        }
        items
    }

    fn labels(&self) -> BTreeSet<String> {
        self.listed
            .values()
            .filter_map(|item| item.label.clone())
            .collect()
    }

    fn place_new_scenes(&mut self, before: &BTreeSet<String>) {
        let now = self.labels();
        let mut new: Vec<_> = now
            .iter()
            .filter(|label| !self.scenes.contains(label))
            .collect();
        // The oldest comes first, as it did when an earlier run saw them made.
        new.sort_by_cached_key(|label| {
            self.album
                .folder
                .join(label)
                .metadata()
                .and_then(|folder| folder.created())
                .ok()
        });
        for label in new {
            // One that appears just as another goes is that scene under a new name.
            match self
                .scenes
                .iter_mut()
                .find(|scene| before.contains(*scene) && !now.contains(*scene))
            {
                Some(renamed) => renamed.clone_from(label),
                None => self.scenes.push(label.clone()),
            }
        }
    }

    /// For each number key, the scene that it gives, if that still has frames.
    pub fn scenes(&self) -> Vec<Option<String>> {
        let labels = self.labels();
        self.scenes
            .iter()
            .map(|scene| labels.get(scene).cloned())
            .collect()
    }

    pub fn find(&self, name: &str) -> Result<Item> {
        self.listed
            .get(name)
            .cloned()
            .with_context(|| format!("there is no frame {name}"))
    }

    /// The path of a frame with this file name, wherever in the folder it is.
    pub fn frame_named(&self, file_name: &str) -> Option<PathBuf> {
        let frame = self
            .album
            .frames()
            .into_iter()
            .find(|frame| frame.name.file_name() == Some(file_name.as_ref()))?;
        Some(self.album.folder.join(frame.name))
    }

    /// Those of the named items that are still there. One may have been replaced by a newer frame
    /// meanwhile.
    pub fn find_all(&self, names: &[String]) -> Vec<Item> {
        names
            .iter()
            .filter_map(|name| self.listed.get(name).cloned())
            .collect()
    }

    /// With no label, the items go back among the unlabelled.
    pub fn relabel(&mut self, items: &[Item], label: Option<&str>) -> Result<()> {
        let label = label
            .map(|label| self.spelling_of(label, items))
            .transpose()?;
        let Some(mut sheet) = self.sheet.clone() else {
            ensure!(
                items.iter().all(|item| item.region_name.is_none()),
                "that region is no longer drawn"
            );
            let folder = self.album.folder_for(label.as_deref())?;
            return self.take_step(|labels, step| {
                labels
                    .album
                    .move_to(&paths_of(items), &folder, &mut step.moves)
            });
        };
        for item in items {
            let is_drawn = |name: &String| sheet.regions.iter().any(|named| named.name == *name);
            let region = item
                .region_name
                .clone()
                .filter(is_drawn)
                .context("that region is no longer drawn")?;
            let key = (self.within(&item.input.path), region);
            match &label {
                Some(label) => sheet.labels.insert(key, label.clone()),
                None => sheet.labels.remove(&key),
            };
        }
        self.take_step(|labels, step| labels.replace_sheet(Some(sheet), step))
    }

    /// A label that differs from a scene's only in case is that scene, unless all of the scene is
    /// being respelled.
    fn spelling_of(&self, label: &str, changed: &[Item]) -> Result<String> {
        let changed: HashSet<_> = changed.iter().map(|item| &item.name).collect();
        let staying = self
            .listed
            .values()
            .filter(|item| !changed.contains(&item.name));
        let mut known = staying.filter_map(|item| item.label.as_deref());
        if let Some(known) = known.find(|known| known.to_lowercase() == label.to_lowercase()) {
            return Ok(known.to_owned());
        }
        check_name(label)?;
        Ok(label.to_owned())
    }

    /// Moves the items' frames out of sight, and out of training.
    pub fn set_aside(&mut self, items: &[Item]) -> Result<()> {
        let frames: HashSet<_> = items
            .iter()
            .map(|item| self.within(&item.input.path))
            .collect();
        self.take_step(|labels, step| {
            if let Some(mut sheet) = labels.sheet.clone() {
                sheet.labels.retain(|(frame, _), _| !frames.contains(frame));
                labels.replace_sheet(Some(sheet), step)?;
            }
            labels
                .album
                .move_to(&paths_of(items), &labels.album.aside()?, &mut step.moves)
        })
    }

    /// With `None`, all of the frame.
    pub fn choose_region(&mut self, region: Option<Region>) -> Result<()> {
        ensure!(self.sheet.is_none(), "remove the named regions first");
        self.take_step(|labels, step| {
            step.region_before = Some(labels.drawn_region.replace(region.unwrap_or(Region::WHOLE)));
            Ok(())
        })
    }

    /// Labels follow a region that is renamed, and go with one that is removed.
    pub fn choose_named_regions(&mut self, drawn: Vec<DrawnRegion>) -> Result<()> {
        let mut sheet = RegionLabels::default();
        for DrawnRegion { mut named, was } in drawn {
            named.name = class_name(&named.name);
            check_name(&named.name)?;
            for item in self.listed.values() {
                let is_its_own =
                    was.as_deref() == Some(item.region_name.as_deref().unwrap_or_default());
                if let Some(label) = item.label.as_ref().filter(|_| is_its_own) {
                    sheet.labels.insert(
                        (self.within(&item.input.path), named.name.clone()),
                        label.clone(),
                    );
                }
            }
            sheet.regions.push(named);
        }
        let sheet = (!sheet.regions.is_empty()).then_some(sheet);
        self.take_step(|labels, step| labels.replace_sheet(sheet, step))
    }

    pub fn can_undo(&self) -> bool {
        !self.history.is_empty()
    }

    pub fn undo(&mut self) -> Result<()> {
        let step = self.history.pop().unwrap_or_default();
        self.album.move_back(&step.moves)?;
        if let Some(sheet) = step.sheet_before {
            self.replace_sheet(sheet, &mut Step::default())?;
        }
        if let Some(region) = step.region_before {
            self.drawn_region = region;
        }
        Ok(())
    }

    /// Whatever part of the change was made can be undone, also if the rest failed.
    fn take_step(&mut self, change: impl FnOnce(&mut Self, &mut Step) -> Result<()>) -> Result<()> {
        let mut step = Step::default();
        let outcome = change(self, &mut step);
        if !step.moves.is_empty() || step.sheet_before.is_some() || step.region_before.is_some() {
            self.history.push(step);
        }
        outcome
    }

    fn replace_sheet(&mut self, sheet: Option<RegionLabels>, step: &mut Step) -> Result<()> {
        let paths = [REGIONS_FILE, LABELS_FILE].map(|name| self.album.folder.join(name));
        for path in &paths {
            ensure!(
                !path.is_symlink(),
                "{} is a link, which may lead out of the folder",
                text_of(path)
            );
        }
        let is_anothers = self.sheet.is_none() && paths[1].exists();
        ensure!(
            !is_anothers,
            "{} is in the way of the regions' labels; rename it",
            text_of(&paths[1])
        );
        match &sheet {
            Some(sheet) => sheet.write(&self.album.folder)?,
            None => {
                for path in paths.iter().filter(|path| path.exists()) {
                    fs::remove_file(path)?;
                }
            }
        }
        step.sheet_before = Some(std::mem::replace(&mut self.sheet, sheet));
        Ok(())
    }

    fn within(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.album.folder)
            .unwrap_or(path)
            .to_owned()
    }
}

/// What the page knows an item by, from its frame's path within the folder and its region's name.
pub fn item_name(frame: &Path, region: Option<&str>) -> String {
    match region {
        Some(region) => format!("{}#{region}", text_of(frame)),
        None => text_of(frame),
    }
}

/// Each frame once.
fn paths_of(items: &[Item]) -> Vec<&Path> {
    let paths: BTreeSet<_> = items.iter().map(|item| item.input.path.as_path()).collect();
    paths.into_iter().collect()
}

/// A name becomes a folder's or a cell of a spreadsheet, where it must stay plain text.
fn check_name(name: &str) -> Result<()> {
    let is_special = |letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter);
    let is_plain = (1..=LONGEST_NAME).contains(&name.len())
        && !name.contains(is_special)
        && !name
            .split(';')
            .any(|part| part.trim_start().starts_with(['=', '+', '-', '@']))
        && name.trim() == name
        && !is_hidden(name.as_ref());
    ensure!(
        is_plain,
        r#"a name has none of / \ : * ? " < > | and starts with none of . = + - @"#
    );
    Ok(())
}
