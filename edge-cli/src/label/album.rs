//! A folder of frames, in which a label is a subfolder. Files are only ever renamed, and links are not followed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::io::files::{self, folder_of};
use crate::io::inputs::Input;
use crate::io::search::{awaits_a_label, has_picture_ending, is_hidden, is_marked_unlabelled};
use crate::io::terminal::text_of;

/// In bytes, and within what any file system allows.
const LONGEST_NAME: usize = 200;

pub struct Album {
    folder: PathBuf,
    /// By name, as last listed. The page can ask for no other file.
    listed: BTreeMap<String, Frame>,
    /// In the order of the page's number keys. A scene that is emptied keeps its place, so that no other key changes.
    scenes: Vec<String>,
    /// For each step, where its files were and are.
    history: Vec<Vec<[PathBuf; 2]>>,
}

#[derive(Clone)]
pub struct Frame {
    /// Its path within the folder, as text.
    pub name: String,
    pub path: PathBuf,
    pub label: Option<String>,
}

impl Frame {
    pub fn input(&self) -> Input {
        Input::file(self.path.clone())
    }
}

impl Album {
    pub fn open(folder: &Path) -> Result<Self> {
        folder.read_dir().with_context(|| format!("cannot read {}", text_of(folder)))?;
        Ok(Self { folder: folder.to_owned(), listed: BTreeMap::new(), scenes: Vec::new(), history: Vec::new() })
    }

    /// Lists them anew, since `watch` may be collecting more.
    pub fn frames(&mut self) -> Vec<Frame> {
        let walk =
            WalkDir::new(&self.folder).min_depth(1).into_iter().filter_entry(|entry| !is_hidden(entry.file_name()));
        let pictures = walk.flatten().filter(|entry| entry.file_type().is_file() && has_picture_ending(entry.path()));
        let frame = |entry: walkdir::DirEntry| {
            let within = entry.path().strip_prefix(&self.folder).ok()?;
            let has_label = entry.depth() > 1 && !awaits_a_label(entry.path());
            let label = within.iter().next().filter(|_| has_label).map(text_of);
            Some((text_of(within), Frame { name: text_of(within), path: entry.path().to_owned(), label }))
        };
        let listed = pictures.filter_map(frame).collect();
        let before = self.labels();
        self.listed = listed;
        self.place_new_scenes(&before);
        self.listed.values().cloned().collect()
    }

    fn labels(&self) -> BTreeSet<String> {
        self.listed.values().filter_map(|frame| frame.label.clone()).collect()
    }

    fn place_new_scenes(&mut self, before: &BTreeSet<String>) {
        let now = self.labels();
        let mut new: Vec<_> = now.iter().filter(|label| !self.scenes.contains(label)).collect();
        // The oldest comes first, as it did when an earlier run saw them made.
        new.sort_by_cached_key(|label| self.folder.join(label).metadata().and_then(|folder| folder.created()).ok());
        for label in new {
            // One that appears just as another goes is that scene under a new name.
            match self.scenes.iter_mut().find(|scene| before.contains(*scene) && !now.contains(*scene)) {
                Some(renamed) => renamed.clone_from(label),
                None => self.scenes.push(label.clone()),
            }
        }
    }

    /// For each number key, the scene that it gives, if that still has frames.
    pub fn scenes(&self) -> Vec<Option<String>> {
        let labels = self.labels();
        self.scenes.iter().map(|scene| labels.get(scene).cloned()).collect()
    }

    pub fn find(&self, name: &str) -> Result<Frame> {
        self.listed.get(name).cloned().with_context(|| format!("there is no frame {name}"))
    }

    pub fn relabel(&mut self, names: &[String], label: Option<&str>) -> Result<()> {
        self.frames();
        let target = label.map_or(Ok(self.folder.clone()), |label| self.folder_for(label, names))?;
        // One may have been replaced by a newer frame meanwhile.
        let found =
            names.iter().filter_map(|name| self.listed.get(name)).filter(|frame| folder_of(&frame.path) != target);
        let mut step = Vec::new();
        let outcome = { found }.try_for_each(|frame| {
            let wanted = target.join(frame.path.file_name().unwrap_or_default());
            rename(&frame.path, &wanted).map(|now| step.push([frame.path.clone(), now]))
        });
        self.history.extend((!step.is_empty()).then_some(step));
        outcome
    }

    fn folder_for(&self, label: &str, moved: &[String]) -> Result<PathBuf> {
        // One that differs only in case is the same scene. If all of that scene is moved, it is being respelled.
        let moved: HashSet<_> = moved.iter().collect();
        let staying = self.listed.values().filter(|frame| !moved.contains(&frame.name));
        let mut known = staying.filter_map(|frame| frame.label.as_deref());
        let known = known.find(|known| known.to_lowercase() == label.to_lowercase());
        let is_special = |letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter);
        let is_plain = (1..=LONGEST_NAME).contains(&label.len())
            && !label.contains(is_special)
            && label.trim() == label
            && !is_hidden(label.as_ref());
        ensure!(
            known.is_some() || is_plain,
            r#"a scene's name is a folder's, so it has none of / \ : * ? " < > | and no dot first"#
        );
        let folder = self.folder.join(known.unwrap_or(label));
        ensure!(!folder.symlink_metadata().is_ok_and(|found| !found.is_dir()), "{label} is taken by a file or a link");
        ensure!(!is_marked_unlabelled(&folder), "{label} is the folder of doubtful frames; choose another name");
        Ok(folder)
    }

    pub fn can_undo(&self) -> bool {
        !self.history.is_empty()
    }

    pub fn undo(&mut self) -> Result<()> {
        let step = self.history.pop().unwrap_or_default();
        step.iter().rev().filter(|[_, now]| now.is_file()).try_for_each(|[before, now]| rename(now, before).map(drop))
    }
}

/// To `wanted`, or with a number before its name if that is taken.
fn rename(from: &Path, wanted: &Path) -> Result<PathBuf> {
    let name = text_of(wanted.file_name().unwrap_or_default());
    let numbered = |number| wanted.with_file_name(format!("{number}-{name}"));
    // On a disk that ignores case, a respelled scene's folder is still the same folder.
    if same_file::is_same_file(folder_of(from), folder_of(wanted)).unwrap_or(false) {
        fs::rename(folder_of(from), folder_of(wanted)).with_context(|| format!("cannot rename {}", text_of(from)))?;
        return Ok(wanted.to_owned());
    }
    let to = files::first_free(wanted.to_owned(), numbered, |to| !files::is_present(to));
    files::create_folder(folder_of(&to))?;
    fs::rename(from, &to).with_context(|| format!("cannot move {}", text_of(from)))?;
    // This fails unless it was the last of its scene.
    let _ = fs::remove_dir(folder_of(from));
    Ok(to)
}
