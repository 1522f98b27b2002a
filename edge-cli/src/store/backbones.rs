//! Backbones by identity: the built-in pair, and every `.backbone` file in a folder.
//!
//! A file's name matters only for new recipes, which take `object.backbone` and `scene.backbone` if
//! they are there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hdf_core::backbone::{BackboneId, BackboneKind};
use hdf_core::head::Deep;
use hdf_core::{Backbone, FormatError};

use crate::io::files;
use crate::io::output::{Output, keep_copy};
use crate::io::terminal::{note, text_of};

const BUILT_IN: &str = "built-in";
/// Fewer digits of an identity could be a mistyped name.
const SHORTEST_PREFIX: usize = 6;

pub struct Backbones<'a> {
    folder: &'a Path,
}

/// One that is built in or installed.
pub struct Listing {
    /// What `--scene-backbone` takes.
    pub name: String,
    /// As far as the file's name says.
    pub kind: Option<BackboneKind>,
    pub is_default: bool,
    /// A built-in one has none.
    pub path: Option<PathBuf>,
    pub backbone: Result<Backbone>,
}

impl<'a> Backbones<'a> {
    pub(super) fn new(folder: &'a Path) -> Self {
        Self { folder }
    }

    pub fn default_path(&self, kind: BackboneKind) -> PathBuf {
        self.folder.join(format!("{kind}.backbone"))
    }

    /// The folder's own default of this kind, if it has one.
    pub fn installed(&self, kind: BackboneKind) -> Result<Option<Backbone>> {
        let path = self.default_path(kind);
        files::is_present(&path).then(|| open(&path)).transpose()
    }

    /// What a new recipe takes.
    pub fn default(&self, kind: BackboneKind) -> Result<Backbone> {
        match self.installed(kind) {
            Ok(installed) => Ok(installed.unwrap_or_else(|| hdf_weights::backbone(kind))),
            Err(error) => bail!(
                "{error:#}; import it again, or go back to the built-in one with \
                 `edge-cli weights reset {kind}`"
            ),
        }
    }

    /// By a name that [`Self::list`] gives, or by the start of its identity.
    pub fn named(&self, kind: BackboneKind, name: &str) -> Result<Backbone> {
        if name == BUILT_IN {
            return Ok(hdf_weights::backbone(kind));
        }
        if let Some(path) = self.files().iter().find(|path| name_of(path) == name) {
            return open(path);
        }
        let built_in = hdf_weights::pair().map(|backbone| backbone.id());
        let mut known = built_in.into_iter().chain(
            self.files()
                .into_iter()
                .filter_map(|path| claimed_id(&path).ok()),
        );
        let fits = |id: &BackboneId| {
            name.len() >= SHORTEST_PREFIX && id.to_string().starts_with(&name.to_lowercase())
        };
        match known.find(fits) {
            Some(id) if !known.any(|other| other != id && fits(&other)) => self.find(kind, id),
            Some(_) => bail!(
                "several backbones start with {name}; give a name from `edge-cli weights list`"
            ),
            None => bail!(
                "there is no backbone {name:?}; `edge-cli weights list` shows their \
                 names and identities"
            ),
        }
    }

    /// Those that a head was trained on, whichever are the defaults.
    pub fn needed_by(&self, deep: &Deep) -> Result<Vec<Backbone>> {
        deep.needs().map(|(kind, id)| self.find(kind, id)).collect()
    }

    fn find(&self, kind: BackboneKind, id: BackboneId) -> Result<Backbone> {
        if let Some(backbone) = built_in(id) {
            return Ok(backbone);
        }
        let mut causes = String::new();
        for path in self.files() {
            match claimed_id(&path) {
                Ok(other) if other == id => match open(&path) {
                    Ok(backbone) => return Ok(backbone),
                    Err(error) => causes += &format!(" ({error:#})"),
                },
                Ok(other) if other.sha256 == id.sha256 => {
                    causes += &format!(
                        " ({} has its weights, with another input convention)",
                        text_of(&path)
                    );
                }
                Ok(_) => {}
                Err(error) => causes += &format!(" ({error:#})"),
            }
        }
        bail!(
            "the head was trained on the {kind} backbone {id:.12}, which is neither \
             built in nor in {}{causes}; add it with `edge-cli weights import {kind} \
             FILE`, or train again",
            text_of(self.folder)
        )
    }

    /// The defaults, object before scene, and then the others. Each is listed once.
    pub fn list(&self) -> Vec<Listing> {
        let of_file = |path: PathBuf| {
            let name = name_of(&path);
            let kind = BackboneKind::ALL
                .into_iter()
                .find(|kind| name.split('-').next() == Some(&kind.to_string()));
            let is_default = kind.is_some_and(|kind| self.default_path(kind) == path);
            Listing {
                name,
                kind,
                is_default,
                backbone: open(&path),
                path: Some(path),
            }
        };
        let of_built_in = |kind| {
            let is_default = !files::is_present(&self.default_path(kind));
            let backbone = Ok(hdf_weights::backbone(kind));
            Listing {
                name: BUILT_IN.to_owned(),
                kind: Some(kind),
                is_default,
                path: None,
                backbone,
            }
        };
        let mut all: Vec<_> = BackboneKind::ALL
            .map(of_built_in)
            .into_iter()
            .chain(self.files().into_iter().map(of_file))
            .collect();
        all.sort_by_key(|listing| (!listing.is_default, listing.kind));
        let mut seen = Vec::new();
        all.retain(|listing| {
            let id = listing.backbone.as_ref().ok().map(Backbone::id);
            let is_new = id.is_none_or(|id| !seen.contains(&id));
            seen.extend(id);
            is_new || listing.is_default
        });
        all
    }

    /// Makes it the default of its kind.
    pub fn install(&self, kind: BackboneKind, backbone: &Backbone) -> Result<()> {
        files::create_folder(self.folder)?;
        self.keep_default(kind, backbone.id())?;
        Output::new(&self.default_path(kind))?.write(&backbone.to_bytes())
    }

    /// Leaves the defaults as they are. Heads find it by its identity.
    pub fn add(&self, kind: BackboneKind, backbone: &Backbone) -> Result<PathBuf> {
        let wanted = format!("{kind}-{:.12}", backbone.id());
        let path_of = |name: &str| self.folder.join(format!("{name}.backbone"));
        let is_free = |path: &PathBuf| {
            !files::is_present(path) || claimed_id(path).is_ok_and(|id| id == backbone.id())
        };
        let path = files::first_free(
            path_of(&wanted),
            |number| path_of(&format!("{wanted}-{number}")),
            is_free,
        );
        Output::new(&path)?.write(&backbone.to_bytes())?;
        Ok(path)
    }

    /// Makes the built-in one the default again.
    pub fn restore(&self, kind: BackboneKind) -> Result<()> {
        let path = self.default_path(kind);
        if files::is_present(&path) {
            self.keep_default(kind, hdf_weights::backbone(kind).id())?;
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", text_of(&path)))?;
        }
        Ok(())
    }

    /// Heads may depend on the one being replaced, and its source may be gone.
    fn keep_default(&self, kind: BackboneKind, successor: BackboneId) -> Result<()> {
        let path = self.default_path(kind);
        let label = match self.installed(kind) {
            Ok(Some(old)) if old.id() != successor && built_in(old.id()).is_none() => {
                format!("{:.12}", old.id())
            }
            Err(error) if path.exists() && !is_damage(&error) => "unread".to_owned(),
            _ => return Ok(()),
        };
        let copy = keep_copy(&path, &path, &label)?;
        note(format_args!(
            "Kept the previous {kind} backbone as {}, where its heads will find it",
            text_of(&copy)
        ));
        Ok(())
    }

    fn files(&self) -> Vec<PathBuf> {
        let paths = self
            .folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut paths: Vec<_> = paths
            .filter(|path| path.extension() == Some("backbone".as_ref()))
            .collect();
        paths.sort();
        paths
    }
}

/// Nothing can be got from such a file, unlike one of a newer format.
pub fn is_damage(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(FormatError::Damaged { .. } | FormatError::WrongKind(_))
    )
}

fn built_in(id: BackboneId) -> Option<Backbone> {
    hdf_weights::pair()
        .into_iter()
        .find(|backbone| backbone.id() == id)
}

fn name_of(path: &Path) -> String {
    text_of(path.file_stem().unwrap_or_default())
}

fn claimed_id(path: &Path) -> Result<BackboneId> {
    BackboneId::of_file(&files::read_start(path, BackboneId::HEADER_LEN)?)
        .with_context(|| text_of(path))
}

/// A copy of a built-in one, as `export` writes, need not be read.
fn open(path: &Path) -> Result<Backbone> {
    let read = || Backbone::from_bytes(&files::read(path)?).with_context(|| text_of(path));
    built_in(claimed_id(path)?).map_or_else(read, Ok)
}
