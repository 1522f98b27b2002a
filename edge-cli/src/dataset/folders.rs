//! One folder a class, perhaps under one folder a split.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::splits::is_unlabelled;
use super::tree::{Entries, Tree};
use super::{Sample, Split, class_name, list};
use crate::io::search::awaits_a_label;
use crate::io::terminal::{count, note, text_of};

/// MIT-67 publishes these beside its `Images` folder, and Roboflow the last in each split.
const LISTS: [(&str, Option<Split>); 3] = [
    ("TrainImages.txt", Some(Split::Train)),
    ("TestImages.txt", Some(Split::Test)),
    ("_classes.csv", None),
];

/// A lone folder is taken for an archive's wrapping, unless it `is_class`.
pub fn read(tree: &Tree, folder: &Path, is_class: &dyn Fn(&str) -> bool) -> Result<Vec<Sample>> {
    let children = Children::inside_wrapping(tree, folder, &|name| {
        !is_class(name) && Split::within(name).is_none()
    })?;
    let Some(splits) = children.splits()? else {
        children.remark_on_split_names()?;
        return children.into_samples(Split::Train);
    };
    for other in children.folders.iter().filter(|child| {
        !splits
            .iter()
            .any(|(_, found)| found.parent.starts_with(child))
    }) {
        note(format_args!(
            "Passing over {}: it is not a split with class folders",
            text_of(other)
        ));
    }
    let samples = splits
        .into_iter()
        .map(|(split, classes)| classes.into_samples(split));
    Ok(samples.collect::<Result<Vec<_>>>()?.concat())
}

fn name_of(folder: &Path) -> String {
    class_name(&text_of(folder.file_name().unwrap_or_default()))
}

/// What is visible directly inside a folder.
struct Children<'a> {
    tree: &'a Tree,
    parent: PathBuf,
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

impl<'a> Children<'a> {
    fn of(tree: &'a Tree, parent: &Path) -> Result<Self> {
        let Entries { folders, files } = tree.entries(parent)?;
        Ok(Self {
            tree,
            parent: parent.to_owned(),
            folders,
            files,
        })
    }

    /// Steps into a lone folder of folders, as an archive unpacks to, while its name `may_wrap`.
    fn inside_wrapping(
        tree: &'a Tree,
        folder: &Path,
        may_wrap: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let children = Self::of(tree, folder)?;
        match &children.folders[..] {
            [only]
                if children.lists().is_empty()
                    && !only.is_symlink()
                    && may_wrap(&name_of(only)) =>
            {
                Ok(Some(Self::inside_wrapping(tree, only, may_wrap)?)
                    .filter(Self::has_labels)
                    .unwrap_or(children))
            }
            _ => Ok(children),
        }
    }

    fn lists(&self) -> Vec<(PathBuf, Option<Split>)> {
        let is_there = |(list, _): &(PathBuf, _)| {
            list.is_file() || (matches!(self.tree, Tree::Zip { .. }) && self.files.contains(list))
        };
        LISTS
            .iter()
            .map(|&(name, split)| (self.parent.join(name), split))
            .filter(is_there)
            .collect()
    }

    fn has_labels(&self) -> bool {
        !self.folders.is_empty() || !self.lists().is_empty()
    }

    /// A class may be called "train" or "train station" too, but then it has no fellow split, and
    /// other classes beside it.
    fn splits(&self) -> Result<Option<Vec<(Split, Self)>>> {
        let mut found = Vec::new();
        for child in self.folders.iter().filter(|_| self.lists().is_empty()) {
            if let Some((split, other_words)) = Split::within(&name_of(child)) {
                let classes =
                    Self::inside_wrapping(self.tree, child, &|name| name == name_of(child))?;
                found.extend(
                    classes
                        .has_labels()
                        .then_some((other_words, split, classes)),
                );
            }
        }
        let of_training = found
            .iter()
            .filter(|(_, split, _)| *split == Split::Train)
            .map(|(words, ..)| words);
        let Some(wanted) = of_training.min_by_key(|words| words.len()).cloned() else {
            return Ok(None);
        };
        found.retain(|(words, ..)| *words == wanted);
        found.sort_by_key(|(_, split, _)| *split);
        let is_no_class = |name: String| {
            is_unlabelled(&name) || Split::within(&name).is_some_and(|(_, words)| words == wanted)
        };
        let has_fellow = found.iter().any(|(_, split, _)| *split != Split::Train);
        let is_split = has_fellow
            || self
                .folders
                .iter()
                .map(|child| name_of(child))
                .all(is_no_class);
        Ok(is_split.then(|| {
            found
                .into_iter()
                .map(|(_, split, classes)| (split, classes))
                .collect()
        }))
    }

    fn remark_on_split_names(&self) -> Result<()> {
        let names: Vec<_> = self
            .folders
            .iter()
            .filter(|_| self.lists().is_empty())
            .map(|child| name_of(child))
            .collect();
        let alike = |name: &String| {
            let Some((split, words)) = Split::within(name) else {
                return false;
            };
            let is_fellow = |other: &String| {
                Split::within(other).is_some_and(|other| other.0 != split && other.1 == words)
            };
            words.is_empty() || names.iter().any(is_fellow)
        };
        let suspects: Vec<_> = names
            .iter()
            .filter(|name| alike(name))
            .map(String::as_str)
            .collect();
        if suspects.len() > 1 && names.iter().all(|name| alike(name) || is_unlabelled(name)) {
            bail!(
                "the folders in {} look like splits ({}), but train has no class \
                 folders; give the labels with --list, or give one split's folder",
                text_of(&self.parent),
                suspects.join(", ")
            );
        }
        if !suspects.is_empty() {
            note(format_args!(
                "Taking these folders as classes, though their names suggest splits: {}",
                suspects.join(", ")
            ));
        }
        Ok(())
    }

    fn into_samples(self, split: Split) -> Result<Vec<Sample>> {
        let lists = self.lists();
        if let Some((list, _)) = lists.first() {
            ensure!(
                list.is_file(),
                "the labels are in the list {}; unzip the file, and give the folder",
                text_of(list)
            );
            let listed = lists
                .iter()
                .map(|(list, own)| list::read(list, None, own.unwrap_or(split)));
            return Ok(listed.collect::<Result<Vec<_>>>()?.concat());
        }
        let loose = self
            .files
            .iter()
            .filter(|file| self.tree.is_picture(file))
            .count();
        if loose > 0 {
            note(format_args!(
                "Passing over {} outside any class folder in {}",
                count(loose, "picture"),
                text_of(&self.parent)
            ));
        }
        let mut samples = Vec::new();
        for folder in &self.folders {
            let class = name_of(folder);
            let mut pictures = self.tree.pictures_under(folder);
            let unlabelled = pictures
                .extract_if(.., |picture| awaits_a_label(&picture.path))
                .count();
            if unlabelled > 0 {
                note(format_args!(
                    "Passing over {} in {} that nobody has labelled",
                    count(unlabelled, "doubtful frame"),
                    text_of(folder)
                ));
            } else if pictures.is_empty() {
                note(format_args!(
                    "Passing over {}: it has no pictures",
                    text_of(folder)
                ));
            }
            samples.extend(pictures.into_iter().map(|input| Sample {
                input,
                region: None,
                class: class.clone(),
                split,
            }));
        }
        Ok(samples)
    }
}
