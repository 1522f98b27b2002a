use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use hdf_core::backbone::{BackboneKind, InputConvention};
use serde_json::json;

use super::options::Global;
use crate::io::Usage;
use crate::io::terminal::{self, note, print, print_json, table, text_of};
use crate::store::{HeadSource, Home, Listing, is_damage, sources};

#[derive(Subcommand)]
pub enum Weights {
    /// Download the Places365 scene backbone, and make it the default for new heads
    Fetch {
        kind: Fetchable,
        /// Replace an installed default, which is kept for its heads
        #[arg(long)]
        force: bool,
    },
    /// Make a built-in backbone the default again; the one that it replaces is kept for its heads
    Reset { kind: KindName },
    /// Show the backbones and the built-in heads
    List,
    /// Install a backbone from a safetensors, .caffemodel or .backbone file, as the default for new
    /// heads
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

/// The object backbone is built in, so there is nothing to fetch for it.
#[derive(Clone, Copy, ValueEnum)]
pub enum Fetchable {
    Scene,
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
    let number = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|number| (0.0..=255.0).contains(number))
    };
    let numbers: Option<Vec<f32>> = text.split(',').map(number).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("give three numbers from 0 to 255, separated by commas")
}

impl Weights {
    pub fn run(self, global: &Global) -> Result<()> {
        let home = Home::locate()?;
        let kind = match self {
            Self::List => {
                let heads: Vec<_> = HeadSource::built_in().map(|head| head.name()).collect();
                return show(&home.backbones().list(), &heads, global);
            }
            Self::Fetch {
                kind: Fetchable::Scene,
                force,
            } => {
                fetch_places365(&home, force, global)?;
                BackboneKind::Scene
            }
            Self::Reset { kind } => {
                let _lock = home.lock()?;
                home.backbones().restore(kind.into())?;
                kind.into()
            }
            Self::Import(import) => import.run(&home)?,
        };
        let mut listings = home.backbones().list();
        listings.retain(|listing| listing.is_default && listing.kind == Some(kind));
        show(&listings, &[], global)
    }
}

fn fetch_places365(home: &Home, force: bool, global: &Global) -> Result<()> {
    const SCENE: BackboneKind = BackboneKind::Scene;
    ensure!(
        !(force && global.offline),
        Usage("--force downloads, which --offline forbids")
    );
    let has_its_own = || match home.backbones().installed(SCENE) {
        Err(error) if is_damage(&error) => Ok(false),
        found => found.map(|found| {
            found.is_some_and(|found| found.id() != hdf_weights::backbone(SCENE).id())
        }),
    };
    if !force && has_its_own()? {
        return Ok(());
    }
    ensure!(
        !global.offline,
        "--offline forbids the download; use `edge-cli weights import scene FILE`"
    );
    // Of two runs at once, one downloads and the other finds the result.
    let _lock = home.lock()?;
    if force || !has_its_own()? {
        let backbone = sources::download_places365().context("cannot fetch the scene backbone")?;
        home.backbones().install(SCENE, &backbone)?;
        note(format_args!(
            "Stored the scene backbone {} in {}",
            backbone.id(),
            text_of(home.data_folder())
        ));
        note(
            "It has no published checksum. New heads use it, unless you pass \
             --scene-backbone built-in",
        );
    }
    Ok(())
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
        let _lock = home.lock()?;
        home.backbones().install(kind, &backbone)?;
        Ok(kind)
    }
}

fn show(listings: &[Listing], heads: &[String], global: &Global) -> Result<()> {
    let mut rows = Vec::new();
    let mut backbones = Vec::new();
    for Listing {
        name,
        kind,
        is_default,
        path,
        backbone,
    } in listings
    {
        let backbone = backbone
            .as_ref()
            .inspect_err(|error| terminal::error(format_args!("{error:#}")))
            .ok();
        let kind = kind.map(|kind| kind.to_string());
        let identity = backbone.map(|found| found.id().to_string());
        let state = if backbone.is_some() {
            "installed"
        } else {
            "unreadable"
        };
        let bytes = backbone.map(|backbone| backbone.to_bytes().len());
        backbones.push(json!({
            "kind": kind,
            "state": state,
            "identity": identity,
            "bytes": bytes,
            "path": path.as_ref().map(text_of),
            "name": name,
            "default": is_default,
        }));
        rows.push([
            kind.map_or("backbone".to_owned(), |kind| format!("{kind} backbone")),
            name.clone(),
            if *is_default { "default" } else { "" }.to_owned(),
            identity.unwrap_or(state.to_owned()),
        ]);
    }
    if global.json {
        print_json(&json!({ "backbones": backbones, "heads": heads }))?;
    } else {
        rows.extend(heads.iter().map(|name| {
            [
                format!("{name} head"),
                "built-in".to_owned(),
                String::new(),
                String::new(),
            ]
        }));
        print(table(4, rows).join("\n"))?;
    }
    Ok(())
}
