//! Where a data set's folders are: on the disk, or in a zip file such as the page saves a lesson
//! in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use crate::io::files::LARGEST_FILE;
use crate::io::inputs::Input;
use crate::io::lock;
use crate::io::search::{has_picture_ending, is_hidden, is_picture, pictures_under};
use crate::io::terminal::text_of;

pub enum Tree {
    Disk,
    /// Its paths start with the zip file's own.
    Zip {
        archive: Arc<Mutex<ZipArchive<BufReader<File>>>>,
        index_by_path: BTreeMap<PathBuf, usize>,
    },
}

/// What is visible directly inside a folder.
pub struct Entries {
    /// In order.
    pub folders: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
}

impl Tree {
    pub fn of_zip(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", text_of(path)))?;
        let archive = ZipArchive::new(BufReader::new(file));
        let archive = archive
            .with_context(|| format!("{} is not a zip file, or is cut short", text_of(path)))?;
        let mut index_by_path = BTreeMap::new();
        for (index, name) in archive.file_names().enumerate() {
            // Some programs on Windows write its own separator.
            let name = name?.replace('\\', "/");
            let mut parts = Path::new(&name)
                .components()
                .filter(|part| matches!(part, Component::Normal(_)));
            let inside: PathBuf = parts.clone().collect();
            if !name.ends_with('/') && !parts.any(|part| is_hidden(part.as_os_str())) {
                index_by_path.insert(path.join(inside), index);
            }
        }
        Ok(Self::Zip {
            archive: Arc::new(Mutex::new(archive)),
            index_by_path,
        })
    }

    pub fn entries(&self, parent: &Path) -> Result<Entries> {
        let Self::Zip { index_by_path, .. } = self else {
            return entries_on_disk(parent);
        };
        let mut folders = BTreeSet::new();
        let mut files = Vec::new();
        for (path, _) in under(index_by_path, parent) {
            match path
                .ancestors()
                .find(|ancestor| ancestor.parent() == Some(parent))
            {
                Some(child) if child == path => files.push(path.clone()),
                child => folders.extend(child.map(Path::to_owned)),
            }
        }
        Ok(Entries {
            folders: folders.into_iter().collect(),
            files,
        })
    }

    pub fn is_picture(&self, file: &Path) -> bool {
        match self {
            Self::Disk => file.is_file() && is_picture(file),
            Self::Zip { .. } => has_picture_ending(file),
        }
    }

    /// At any depth, by name.
    pub fn pictures_under(&self, folder: &Path) -> Vec<Input> {
        let Self::Zip {
            archive,
            index_by_path,
        } = self
        else {
            return pictures_under(folder, &[]);
        };
        let input = |(path, &index): (&PathBuf, &usize)| {
            let archive = Arc::clone(archive);
            Input::packed(path.clone(), move || unpack(&mut lock(&archive), index))
        };
        under(index_by_path, folder)
            .filter(|(path, _)| self.is_picture(path))
            .map(input)
            .collect()
    }
}

fn entries_on_disk(parent: &Path) -> Result<Entries> {
    let entries = parent
        .read_dir()
        .and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let entries = entries.with_context(|| format!("cannot read {}", text_of(parent)))?;
    let visible = entries
        .iter()
        .filter(|entry| !is_hidden(&entry.file_name()))
        .map(|entry| entry.path());
    let (mut folders, files): (Vec<_>, _) = visible.partition(|path| path.is_dir());
    // A link back up would make every picture a member of one more class.
    let here = parent.canonicalize()?;
    folders.retain(|folder| {
        !folder
            .canonicalize()
            .is_ok_and(|target| here.starts_with(target))
    });
    folders.sort();
    Ok(Entries { folders, files })
}

fn under<'a>(
    files: &'a BTreeMap<PathBuf, usize>,
    folder: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a usize)> {
    files
        .range(folder.to_owned()..)
        .take_while(move |(path, _)| path.starts_with(folder))
}

fn unpack(archive: &mut ZipArchive<BufReader<File>>, index: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    archive
        .by_index(index)?
        .take(LARGEST_FILE + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST_FILE,
        "it is over the limit of {} MiB in a zip",
        LARGEST_FILE >> 20
    );
    Ok(bytes)
}
