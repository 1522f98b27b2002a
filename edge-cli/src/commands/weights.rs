use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand, ValueEnum};
use hdf_core::{Backbone, BackboneKind, InputConvention};
use serde_json::{Value, json};

use super::Outcome;
use crate::home::Home;
use crate::options::{Global, Streams, Usage};
use crate::sources;
use crate::terminal::{self, note, print, print_json, table, text_of};

#[derive(Subcommand)]
pub enum Weights {
    /// Download the backbones that are missing
    Fetch {
        /// Only this one [default: as --streams says]
        kind: Option<KindName>,
        /// Download again, replacing what is installed
        #[arg(long)]
        force: bool,
    },
    /// Show the backbones and the built-in heads
    List,
    /// Install a backbone from a safetensors, .caffemodel or .backbone file
    Import(Import),
}

#[derive(Args)]
pub struct Import {
    kind: KindName,
    file: PathBuf,
    /// How the weights expect their pixels; needed for scene weights in safetensors
    #[arg(long, value_enum)]
    input: Option<ConventionName>,
    /// The input's mean, in place of that convention's: from 0 to 255, in its channel order
    #[arg(long, value_name = "A,B,C", requires = "input", value_parser = three_numbers)]
    mean: Option<[f32; 3]>,
    /// The input's deviation, likewise
    #[arg(long, value_name = "A,B,C", requires = "input", value_parser = three_numbers)]
    deviation: Option<[f32; 3]>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KindName {
    Object,
    Scene,
}

impl From<KindName> for BackboneKind {
    fn from(name: KindName) -> Self {
        match name {
            KindName::Object => Self::Object,
            KindName::Scene => Self::Scene,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum ConventionName {
    /// RGB, with ImageNet's mean and deviation
    Torchvision,
    /// BGR from 0 to 255, less the mean of Places365
    Caffe,
}

fn three_numbers(text: &str) -> Result<[f32; 3], &'static str> {
    let number = |text: &str| text.trim().parse().ok().filter(|number| (0.0..=255.0).contains(number));
    let numbers: Option<Vec<f32>> = text.split(',').map(number).collect();
    numbers.and_then(|numbers| numbers.try_into().ok()).ok_or("give three numbers from 0 to 255, separated by commas")
}

impl Weights {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let home = Home::locate()?;
        let kinds = match self {
            Self::List => return show(&home, &BackboneKind::ALL, true, global),
            Self::Fetch { kind, force } => fetch(&home, kind.map(Into::into), force, global)?,
            Self::Import(import) => vec![import.run(&home)?],
        };
        show(&home, &kinds, false, global)
    }
}

fn fetch(home: &Home, only: Option<BackboneKind>, force: bool, global: &Global) -> Result<Vec<BackboneKind>> {
    if force && global.offline {
        bail!(Usage("--force downloads, which --offline forbids"));
    }
    let kinds = only.map_or(global.streams.backbones().to_vec(), |kind| vec![kind]);
    let scene_is_optional = only.is_none() && global.streams == Streams::Auto;
    for &kind in &kinds {
        match if force { home.fetch(kind) } else { home.backbone(kind, global.offline) } {
            Err(error) if kind == BackboneKind::Scene && scene_is_optional => note(format_args!("{error:#}")),
            result => drop(result?),
        }
    }
    Ok(kinds)
}

impl Import {
    fn run(self, home: &Home) -> Result<BackboneKind> {
        let stated = self.input.map(|name| {
            let base = match name {
                ConventionName::Torchvision => InputConvention::TORCHVISION,
                ConventionName::Caffe => InputConvention::PLACES_CAFFE,
            };
            InputConvention {
                mean: self.mean.unwrap_or(base.mean),
                deviation: self.deviation.unwrap_or(base.deviation),
                ..base
            }
        });
        let kind = self.kind.into();
        let backbone = sources::import(kind, &self.file, stated)
            .with_context(|| format!("cannot import {}", text_of(&self.file)))?;
        home.install(kind, &backbone)?;
        Ok(kind)
    }
}

fn show(home: &Home, kinds: &[BackboneKind], with_heads: bool, global: &Global) -> Result<Outcome> {
    let mut failed = false;
    let (mut rows, mut backbones) = (Vec::new(), Vec::<Value>::new());
    for &kind in kinds {
        let (path, found) = (home.backbone_path(kind), home.installed(kind));
        let (state, id) = match &found {
            Ok(Some(backbone)) => ("installed", Some(Backbone::id(backbone).to_string())),
            Ok(None) => ("missing", None),
            Err(error) => {
                terminal::error(format_args!("{error:#}"));
                failed = true;
                ("unreadable", None)
            }
        };
        let bytes = path.metadata().ok().map(|file| file.len());
        let size = bytes.map_or(String::new(), |bytes| format!("{:.1} MB", bytes as f64 / 1e6));
        backbones.push(
            json!({ "kind": kind.to_string(), "state": state, "identity": id, "bytes": bytes, "path": text_of(&path) }),
        );
        rows.push([format!("{kind} backbone"), state.to_owned(), size, id.unwrap_or_default()]);
    }
    let heads = hdf_weights::HEADS.iter().filter(|_| with_heads);
    if global.json {
        print_json(&json!({ "backbones": backbones, "heads": heads.map(|(name, _)| name).collect::<Vec<_>>() }))?;
    } else {
        rows.extend(
            heads.map(|(name, _)| [format!("{name} head"), "built in".to_owned(), String::new(), String::new()]),
        );
        print(table(4, rows).join("\n"))?;
    }
    Ok(Outcome::unless(failed))
}
