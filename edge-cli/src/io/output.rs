//! Writing a file in place of nothing, or of one that edge-cli wrote of the same kind.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hdf_core::{FormatError, Head};
use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, RgbImage};
use sha2::{Digest, Sha256};

use super::attributes;
use super::draft::Draft;
use super::files::{first_free, folder_of, read, read_start};
use super::terminal::{note, text_of};

/// What a user can name a file for.
#[derive(Clone, Copy)]
pub enum Kind {
    Head,
    HeatMap,
    Slices,
    Report,
    ManPage,
    Config,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Head => "head",
            Self::HeatMap => "heat map",
            Self::Slices => "sheet of slices",
            Self::Report => "report",
            Self::ManPage => "man page",
            Self::Config => "config",
        }
    }

    /// It ends the file, where readers pass over it and an editor that saves the picture again
    /// drops it.
    fn mark(self) -> Option<String> {
        match self {
            Self::HeatMap | Self::Slices | Self::Report => {
                Some(format!("<!-- edge-cli {} -->\n", self.noun()))
            }
            Self::Config => Some("\n# Exported by edge-cli.\n".to_owned()),
            Self::Head | Self::ManPage => None,
        }
    }

    fn is_in(self, path: &Path) -> Result<bool> {
        if let Some(mark) = self.mark() {
            let mut file = File::open(path)?;
            let mut end = Vec::new();
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(mark.len() as u64),
            ))?;
            return Ok(file.read_to_end(&mut end).map(|_| end == mark.as_bytes())?);
        }
        let start = read_start(path, 256)?;
        Ok(match self {
            Self::Head => !matches!(Head::from_bytes(&start), Err(FormatError::WrongKind(_))),
            _ => String::from_utf8_lossy(&start).contains("\n.TH edge-cli"),
        })
    }
}

/// A file to be written later, checked before the long work that fills it.
pub struct Output {
    /// As the user spelled it.
    name: String,
    target: PathBuf,
    kind: Option<Kind>,
    /// Of the file that it is made from, if that may be private.
    source: Option<fs::Metadata>,
}

impl Output {
    /// For a name that edge-cli chose, in a folder of its own. It replaces any plain file that is
    /// not read-only.
    pub fn new(path: &Path) -> Result<Self> {
        let name = text_of(path);
        let resolve = || {
            let file_name = path
                .file_name()
                .filter(|_| !name.ends_with(std::path::is_separator));
            let in_folder = folder_of(path)
                .canonicalize()?
                .join(file_name.context("it is not a plain file")?);
            // Through any link, so that the link survives.
            let target = in_folder.canonicalize().unwrap_or(in_folder);
            ensure!(
                target.is_file() || !target.exists(),
                "it is not a plain file"
            );
            ensure!(
                !target
                    .metadata()
                    .is_ok_and(|old| old.permissions().readonly()),
                "it is read-only"
            );
            Ok(Draft::beside(&target, None).map(|_| target)?)
        };
        let target = resolve().with_context(|| format!("cannot write {name}"))?;
        Ok(Self {
            name,
            target,
            kind: None,
            source: None,
        })
    }

    /// For a name that the user chose.
    pub fn of(self, kind: Kind, force: bool) -> Result<Self> {
        self.check(kind.noun(), force, |path| kind.is_in(path))?;
        Ok(Self {
            kind: Some(kind),
            ..self
        })
    }

    /// Refuses to replace anything that `is_ours` does not recognise as an earlier `noun`.
    pub fn check(
        &self,
        noun: &str,
        force: bool,
        is_ours: impl FnOnce(&Path) -> Result<bool>,
    ) -> Result<()> {
        let is_vacant = self
            .target
            .metadata()
            .map_or(true, |found| found.len() == 0);
        ensure!(
            force || is_vacant || is_ours(&self.target).unwrap_or(false),
            "{} is not a {noun} that edge-cli wrote; choose another name, or replace it \
             with --force",
            self.name
        );
        Ok(())
    }

    /// Refuses to replace any of the files that the result is made from, by force or not.
    pub fn sparing<'a>(self, sources: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let replaces =
            |source: &Path| fs::canonicalize(source).is_ok_and(|source| source == self.target);
        ensure!(
            !(self.target.exists() && sources.into_iter().any(replaces)),
            "{} is an input too; choose another name",
            self.name
        );
        Ok(self)
    }

    /// It will be no more open to others than `source`, which it is made from. If it is new, it
    /// gets that file's owner too.
    pub fn private_like(self, source: &Path) -> Result<Self> {
        Ok(Self {
            source: Some(source.metadata()?),
            ..self
        })
    }

    /// With every link and `..` resolved.
    pub fn path(&self) -> &Path {
        &self.target
    }

    /// All but the rename.
    pub fn draft(&self, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<Draft> {
        let write = || {
            let draft = self.empty_draft()?;
            let mut writer = BufWriter::new(&draft.file);
            fill(&mut writer)?;
            if let Some(mark) = self.kind.and_then(Kind::mark) {
                writer.seek(SeekFrom::End(0))?;
                writer.write_all(mark.as_bytes())?;
            }
            writer.flush()?;
            drop(writer);
            draft.file.sync_all()?;
            anyhow::Ok(draft)
        };
        write().with_context(|| format!("cannot write {}", self.name))
    }

    /// With the owner and the attributes of the file that it replaces.
    fn empty_draft(&self) -> Result<Draft> {
        let old = fs::metadata(&self.target).ok();
        let permissions = attributes::permissions(old.as_ref(), self.source.as_ref());
        let mut draft = Draft::beside(&self.target, permissions.clone())?;
        let Some((old, permissions)) = old.zip(permissions) else {
            if let Some(source) = &self.source {
                attributes::take_owner(&draft.file, source);
            }
            return Ok(draft);
        };
        let has_attributes = attributes::take_extended(&draft.file, &self.target);
        // An access list brings permissions of its own.
        draft.file.set_permissions(permissions.clone())?;
        if !(has_attributes && attributes::take_owner(&draft.file, &old)) {
            draft.write_in_place()?;
            let becomes_more_private =
                Some(&permissions) != attributes::permissions(Some(&old), None).as_ref();
            if becomes_more_private {
                fs::set_permissions(&self.target, permissions)?;
            }
        }
        Ok(draft)
    }

    fn commit(&self, draft: Draft) -> Result<()> {
        Draft::commit(&[draft]).with_context(|| format!("cannot write {}", self.name))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let draft = self.draft(|writer| Ok(writer.write_all(bytes)?))?;
        // The pictures that a head was trained on may be gone, and a config may have been edited.
        let is_there =
            |kind: &Kind| self.kind.is_some() && kind.is_in(&self.target).unwrap_or(false);
        if let Some(kind) = [Kind::Head, Kind::Config].into_iter().find(is_there) {
            let old = read(&self.target)?;
            if old != [bytes, kind.mark().unwrap_or_default().as_bytes()].concat() {
                let copy = keep_copy(
                    &self.target,
                    &self.target,
                    &hex::encode(Sha256::digest(old))[..8],
                )?;
                note(format_args!(
                    "Kept the previous {} as {}",
                    kind.noun(),
                    text_of(copy)
                ));
            }
        }
        self.commit(draft)
    }

    /// In the format that the name's ending asks for, or else as PNG.
    pub fn write_image(&self, image: &RgbImage) -> Result<()> {
        let format = ImageFormat::from_path(&self.target).unwrap_or(ImageFormat::Png);
        self.commit(self.draft(|writer| Ok(image.write_to(writer, format)?))?)
    }
}

/// Copies a file that is about to be lost to `STEM-LABEL.ENDING` beside `path`, with a number if
/// that name is taken.
pub fn keep_copy(source: &Path, path: &Path, label: &str) -> Result<PathBuf> {
    let bytes = read(source)?;
    let [stem, ending] =
        [path.file_stem(), path.extension()].map(|part| text_of(part.unwrap_or_default()));
    let named = |label: &str| path.with_file_name(format!("{stem}-{label}.{ending}"));
    let is_free = |name: &PathBuf| {
        name.symlink_metadata().is_err() || read(name).is_ok_and(|other| other == bytes)
    };
    let copy = first_free(
        named(label),
        |number| named(&format!("{label}-{number}")),
        is_free,
    );
    Output::new(&copy)?.private_like(source)?.write(&bytes)?;
    Ok(copy)
}

pub fn jpeg(image: &RgbImage, quality: u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(image)?;
    Ok(bytes)
}
