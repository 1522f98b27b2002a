//! One folder a class, perhaps under one folder a split.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Sample, Split, class_name};
use crate::io::inputs::{is_hidden, is_picture, pictures_under};
use crate::io::terminal::{count, note, text_of};

pub fn read(folder: &Path) -> Result<Vec<Sample>> {
    let children = Children::of(folder)?;
    // A class may be called "train" too, but then it holds pictures and not folders of them.
    let mut splits = Vec::new();
    for child in &children.folders {
        if let Some(split) = split_named(child) {
            let classes = Children::of(child)?;
            splits.extend((!classes.folders.is_empty()).then_some((classes, split)));
        }
    }
    let has_train = splits.iter().any(|(_, split)| *split == Split::Train);
    if !(has_train && (splits.len() > 1 || children.folders.iter().all(|child| split_named(child).is_some()))) {
        return Ok(children.into_samples(Split::Train));
    }
    for other in children.folders.iter().filter(|child| !splits.iter().any(|(classes, _)| classes.parent == **child)) {
        note(format_args!("Passing over {}: it is not a split with class folders", text_of(other)));
    }
    splits.sort_by_key(|(_, split)| *split);
    Ok(splits.into_iter().flat_map(|(classes, split)| classes.into_samples(split)).collect())
}

/// Steps into the lone folder that an archive unpacks to.
pub fn unwrap_single_folders(folder: &Path) -> Result<PathBuf> {
    let has_list = super::MIT67_LISTS.iter().any(|(name, _)| folder.join(name).is_file());
    match &Children::of(folder)?.folders[..] {
        [only] if !has_list && !only.is_symlink() && !Children::of(only)?.folders.is_empty() => {
            unwrap_single_folders(only)
        }
        _ => Ok(folder.to_owned()),
    }
}

fn split_named(folder: &Path) -> Option<Split> {
    match folder.file_name()?.to_str()?.to_lowercase().as_str() {
        "train" | "training" => Some(Split::Train),
        "val" | "valid" | "validation" => Some(Split::Validation),
        "test" | "testing" => Some(Split::Test),
        _ => None,
    }
}

/// What is visible directly inside a folder.
struct Children {
    parent: PathBuf,
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

impl Children {
    fn of(parent: &Path) -> Result<Self> {
        let entries = parent.read_dir().and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let entries = entries.with_context(|| format!("cannot read {}", text_of(parent)))?;
        let visible = entries.iter().filter(|entry| !is_hidden(&entry.file_name())).map(|entry| entry.path());
        let (mut folders, files): (Vec<_>, _) = visible.partition(|path| path.is_dir());
        // A link back up would make every picture a member of one more class.
        let here = parent.canonicalize()?;
        folders.retain(|folder| !folder.canonicalize().is_ok_and(|target| here.starts_with(target)));
        folders.sort();
        Ok(Self { parent: parent.to_owned(), folders, files })
    }

    fn into_samples(self, split: Split) -> Vec<Sample> {
        let loose = self.files.iter().filter(|file| file.is_file() && is_picture(file)).count();
        if loose > 0 {
            note(format_args!(
                "Passing over {} outside any class folder in {}",
                count(loose, "picture"),
                text_of(&self.parent)
            ));
        }
        let mut samples = Vec::new();
        for folder in &self.folders {
            let (pictures, class) =
                (pictures_under(folder), class_name(&text_of(folder.file_name().unwrap_or_default())));
            if pictures.is_empty() {
                note(format_args!("Passing over {}: it has no pictures", text_of(folder)));
            }
            samples.extend(pictures.into_iter().map(|input| Sample { input, class: class.clone(), split }));
        }
        samples
    }
}
