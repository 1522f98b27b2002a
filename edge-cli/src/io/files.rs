//! Reading whole files within a limit, and writing them all or not at all.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use image::{ImageFormat, RgbImage};
use tempfile::NamedTempFile;

use crate::io::terminal::text_of;

/// For heads, backbones and lists.
pub const LARGEST_FILE: u64 = 256 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
        if size <= LARGEST_FILE {
            bytes.reserve_exact(size as usize);
            file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        }
        ensure!(size.max(bytes.len() as u64) <= LARGEST_FILE, "it is over the limit of {} MiB", LARGEST_FILE >> 20);
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", text_of(path)))
}

/// A file to be written later, checked before the long work that fills it.
pub struct Output(PathBuf);

impl Output {
    pub fn new(path: &Path) -> Result<Self> {
        // Through any link, so that the link survives.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let check = || {
            let names_a_file = !text_of(path).ends_with(std::path::is_separator);
            ensure!(names_a_file && (target.is_file() || !target.exists()), "it is not a plain file");
            beside(&target).map(drop)
        };
        check().with_context(|| format!("cannot write {}", text_of(path)))?;
        Ok(Self(target))
    }

    /// Refuses to replace any of the files that the result is made from.
    pub fn sparing<'a>(self, sources: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let replaces = |source: &Path| fs::canonicalize(source).is_ok_and(|source| source == self.0);
        ensure!(
            !(self.0.exists() && sources.into_iter().any(replaces)),
            "{} is an input too; choose another name",
            text_of(&self.0)
        );
        Ok(self)
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.0)
    }

    pub fn write_with(&self, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        let write = || {
            let draft = beside(&self.0)?;
            let mut writer = BufWriter::new(draft.as_file());
            fill(&mut writer)?;
            writer.flush()?;
            drop(writer);
            if let Ok(old) = fs::metadata(&self.0) {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.as_file().sync_all()?;
            anyhow::Ok(draft.persist(&self.0).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", text_of(&self.0)))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_with(|writer| Ok(writer.write_all(bytes)?))
    }

    /// In the format that the name's ending asks for, or else as PNG.
    pub fn write_image(&self, image: &RgbImage) -> Result<()> {
        self.write_with(|writer| {
            Ok(image.write_to(writer, ImageFormat::from_path(&self.0).unwrap_or(ImageFormat::Png))?)
        })
    }
}

/// A hidden temporary file that can be renamed to `target`.
pub fn beside(target: &Path) -> Result<NamedTempFile> {
    // Opened as any new file is, and not for its owner alone: a service may run as another user.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    Ok(tempfile::Builder::new().make_in(folder_of(target), create)?)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", text_of(path)))
}

/// Unlike `Path::exists`, it counts a dead link and a folder that may not be searched, so that reading then says why.
pub fn is_present(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Copies a file that is about to be lost to `STEM-LABEL.ENDING` beside `path`, with a number if that name is taken.
pub fn keep_copy(source: &Path, path: &Path, label: &str) -> Result<PathBuf> {
    let bytes = read(source)?;
    let [stem, ending] = [path.file_stem(), path.extension()].map(|part| text_of(part.unwrap_or_default()));
    let labels = std::iter::once(label.to_owned()).chain((2..).map(|number| format!("{label}-{number}")));
    let mut names = labels.map(|label| path.with_file_name(format!("{stem}-{label}.{ending}")));
    let is_free = |name: &PathBuf| name.symlink_metadata().is_err() || read(name).is_ok_and(|other| other == bytes);
    let copy = names.find(is_free).expect("the numbers do not end");
    Output::new(&copy)?.write(&bytes).map(|()| copy)
}
