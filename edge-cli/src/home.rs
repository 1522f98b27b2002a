//! `EDGE_CLI_HOME`: the backbones, the feature cache and any default head.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hdf_core::{Backbone, BackboneKind, Deep, FormatError, Head};

use crate::cache::Cache;
use crate::files::{self, Output};
use crate::options::{Global, Streams, Usage};
use crate::sources;
use crate::terminal::{note, text_of};

pub struct Home(PathBuf);

impl Home {
    pub fn locate() -> Result<Self> {
        let chosen = std::env::var_os("EDGE_CLI_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("edge-cli")));
        folder.map(Self).context("this user has no cache folder; set EDGE_CLI_HOME")
    }

    pub fn at(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn cache(&self) -> Cache {
        Cache::new(self.0.join("feature-cache"))
    }

    pub fn backbone_path(&self, kind: BackboneKind) -> PathBuf {
        self.0.join(format!("{kind}.backbone"))
    }

    pub fn default_head_path(&self) -> PathBuf {
        self.0.join("default.head")
    }

    /// A built-in head or a file; with no choice, this home's default or else the first built-in.
    pub fn head(&self, choice: Option<&Path>) -> Result<Head> {
        let default = self.default_head_path();
        let choice = choice.unwrap_or(if default.exists() { &default } else { Path::new(hdf_weights::HEADS[0].0) });
        if let Some(bytes) = built_in_head(choice) {
            return Ok(Head::from_bytes(bytes)?);
        }
        let built_in = hdf_weights::HEADS.map(|(name, _)| name).join(", ");
        ensure!(choice.exists(), "there is no head file {}, and the built-in heads are {built_in}", text_of(choice));
        Head::from_bytes(&files::read(choice)?).with_context(|| text_of(choice))
    }

    pub fn installed(&self, kind: BackboneKind) -> Result<Option<Backbone>> {
        let path = self.backbone_path(kind);
        let open = || Backbone::from_bytes(&files::read(&path)?).with_context(|| text_of(&path));
        path.exists().then(open).transpose()
    }

    pub fn install(&self, kind: BackboneKind, backbone: &Backbone) -> Result<()> {
        files::create_folder(&self.0)?;
        // Heads may depend on the one being replaced, and its source may be gone.
        if let Some(old) = self.installed(kind).ok().flatten().filter(|old| old.id().sha256 != backbone.id().sha256) {
            let aside = self.0.join(format!("{kind}-{:.12}.backbone", old.id()));
            Output::new(&aside)?.write(&old.to_bytes())?;
            note(format_args!("Kept the previous {kind} backbone as {}; import that to go back", text_of(&aside)));
        }
        Output::new(&self.backbone_path(kind))?.write(&backbone.to_bytes())
    }

    /// The installed backbone, downloaded first if it is missing or damaged.
    pub fn backbone(&self, kind: BackboneKind, offline: bool) -> Result<Backbone> {
        let is_damage = |error: &anyhow::Error| {
            matches!(error.downcast_ref(), Some(FormatError::Damaged { .. } | FormatError::WrongKind(_)))
        };
        match self.installed(kind) {
            Ok(Some(backbone)) => return Ok(backbone),
            Ok(None) if offline => bail!(
                "the {kind} backbone is not in {}, and --offline forbids the download; run `edge-cli weights fetch {kind}` or `edge-cli weights import {kind} FILE`",
                text_of(&self.0)
            ),
            Ok(None) => {}
            Err(error) if is_damage(&error) && offline => {
                bail!("{error:#}; run `edge-cli weights fetch {kind}` to replace it")
            }
            Err(error) if is_damage(&error) => note(format_args!("{error:#}; fetching it again")),
            Err(error) => return Err(error),
        }
        // Of two first runs, one downloads and the other finds the result.
        let _lock = self.lock(kind)?;
        self.installed(kind).ok().flatten().map_or_else(|| self.fetch(kind), Ok)
    }

    pub fn fetch(&self, kind: BackboneKind) -> Result<Backbone> {
        let backbone = sources::download(kind).with_context(|| format!("cannot fetch the {kind} backbone"))?;
        self.install(kind, &backbone)?;
        note(format_args!("Stored the {kind} backbone {} in {}", backbone.id(), text_of(&self.0)));
        Ok(backbone)
    }

    fn lock(&self, kind: BackboneKind) -> Result<File> {
        files::create_folder(&self.0)?;
        let path = self.0.join(format!(".{kind}.lock"));
        let lock = File::create(&path).with_context(|| format!("cannot write in {}", text_of(&self.0)))?;
        if lock.try_lock().is_err() {
            note(format_args!("Waiting for another run to fetch the {kind} backbone"));
            lock.lock().with_context(|| format!("cannot lock {}", text_of(&path)))?;
        }
        Ok(lock)
    }

    /// The backbones that `--streams` asks for.
    pub fn chosen_backbones(&self, global: &Global) -> Result<(Vec<BackboneKind>, Vec<Backbone>)> {
        let mut chosen = Vec::new();
        for &kind in global.streams.backbones() {
            match self.backbone(kind, global.offline) {
                Err(error) if kind == BackboneKind::Scene && global.streams == Streams::Auto => {
                    note(format_args!(
                        "Using the object backbone alone (--streams object skips this attempt): {error:#}"
                    ));
                }
                backbone => chosen.push((kind, backbone?)),
            }
        }
        Ok(chosen.into_iter().unzip())
    }

    /// The backbones that a head was trained on.
    pub fn backbones_for(&self, head: &Head, global: &Global) -> Result<Vec<Backbone>> {
        let is_contradicted = |deep: &Deep| global.streams.backbones() != deep.recipe.backbones();
        if global.streams != Streams::Auto && head.method.deep().is_some_and(is_contradicted) {
            bail!(Usage("the head was trained with other streams; leave --streams out"));
        }
        self.matching_backbones(head, global.offline)
    }

    /// The same, whatever `--streams` says.
    pub fn matching_backbones(&self, head: &Head, offline: bool) -> Result<Vec<Backbone>> {
        let Some(deep) = head.method.deep() else { return Ok(Vec::new()) };
        let backbones = deep.needs().map(|(kind, _)| self.backbone(kind, offline)).collect::<Result<Vec<_>>>()?;
        if let Err(error) = deep.accept(&backbones.iter().map(Backbone::id).collect::<Vec<_>>()) {
            bail!(
                "{error}; import the head's own weights, restore the published ones with `edge-cli weights fetch --force`, or train again"
            );
        }
        Ok(backbones)
    }
}

pub fn built_in_head(name: &Path) -> Option<&'static [u8]> {
    hdf_weights::HEADS.iter().find(|(built_in, _)| name.as_os_str() == *built_in).map(|(_, bytes)| *bytes)
}
