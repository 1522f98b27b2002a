//! Options that several commands share.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use hdf_core::backbone::BackboneKind;
use hdf_core::head::Deep;
use hdf_core::recipe::{Aggregation, Encoding, Preset, Recipe, Tap};
use hdf_core::{Backbone, Head};

use crate::io::Usage;
use crate::io::search::Exclusion;
use crate::io::terminal::{note, print, print_json};
use crate::runtime::{DeviceChoice, Runtime};
use crate::store::{HeadSource, Home};

#[derive(Args)]
#[command(next_help_heading = "General options")]
pub struct Global {
    /// Where the trunks run
    #[arg(long, global = true, value_enum, default_value_t = DeviceName::Auto)]
    device: DeviceName,
    /// Which backbones to use; a head brings its own choice
    #[arg(long, global = true, value_enum, default_value_t = Streams::Auto)]
    streams: Streams,
    /// Which scene backbone: built-in, or a name or identity from `weights list` [default: the last
    /// one imported or fetched, else built-in]
    #[arg(long, global = true, value_name = "NAME")]
    scene_backbone: Option<String>,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Make no network call, except to addresses given to watch
    #[arg(long, global = true)]
    pub offline: bool,
    /// Neither read nor fill the feature cache
    #[arg(long, global = true)]
    no_cache: bool,
    /// CPU threads [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZero<u8>>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    /// A hardware GPU if it is faster than the CPU, unless there are only a few pictures
    Auto,
    /// Any GPU adapter, a software one too
    Gpu,
    /// The first CUDA device, in a build with the cuda feature
    Cuda,
    Cpu,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Streams {
    /// Both, or whichever a head was trained on
    Auto,
    Both,
    Object,
    Scene,
}

impl Global {
    pub fn runtime(&self) -> Result<Runtime> {
        let device = match self.device {
            DeviceName::Auto => DeviceChoice::Auto,
            DeviceName::Gpu => DeviceChoice::Gpu,
            DeviceName::Cuda => DeviceChoice::Cuda,
            DeviceName::Cpu => DeviceChoice::Cpu,
        };
        Ok(Runtime {
            home: Home::locate()?,
            device,
            uses_cache: !self.no_cache,
        })
    }

    /// Prints a server's address.
    pub fn announce(&self, url: &str, advice: &str) -> Result<()> {
        if self.json {
            print_json(&serde_json::json!({ "url": url }))
        } else {
            print(url)
        }?;
        note(format_args!("{advice}. Ctrl-C stops the server"));
        Ok(())
    }

    pub fn names_backbones(&self) -> bool {
        self.streams != Streams::Auto || self.scene_backbone.is_some()
    }

    /// What `--streams` asks for.
    pub fn kinds(&self) -> &'static [BackboneKind] {
        match self.streams {
            Streams::Auto | Streams::Both => &BackboneKind::ALL,
            Streams::Object => &[BackboneKind::Object],
            Streams::Scene => &[BackboneKind::Scene],
        }
    }

    /// For a new recipe.
    pub fn backbone(&self, kind: BackboneKind, home: &Home) -> Result<Backbone> {
        match &self.scene_backbone {
            Some(name) if kind == BackboneKind::Scene => home.backbones().named(kind, name),
            _ => home.backbones().default(kind),
        }
    }

    /// One for each of [`Self::kinds`].
    pub fn backbones(&self, home: &Home) -> Result<Vec<Backbone>> {
        let is_used = self.scene_backbone.is_none() || self.kinds().contains(&BackboneKind::Scene);
        ensure!(
            is_used,
            Usage("--streams object has no use for --scene-backbone")
        );
        self.kinds()
            .iter()
            .map(|&kind| self.backbone(kind, home))
            .collect()
    }

    pub fn head(&self, choice: Option<&Path>, home: &Home) -> Result<Head> {
        self.agreeing(home.head(choice, HeadSource::DEFAULT)?.open()?, home)
    }

    /// A head brings its own backbones, so an option that names others is a mistake.
    pub fn agreeing(&self, head: Head, home: &Home) -> Result<Head> {
        let Some(deep) = head.method().deep() else {
            return Ok(head);
        };
        ensure!(
            self.streams == Streams::Auto || self.kinds() == deep.recipe().backbones(),
            Usage("the head was trained with other streams; leave --streams out")
        );
        if self.scene_backbone.is_some() {
            let chosen = (
                BackboneKind::Scene,
                self.backbone(BackboneKind::Scene, home)?.id(),
            );
            ensure!(
                deep.needs().any(|needed| needed == chosen),
                Usage(
                    "the head was not trained on that scene backbone; leave --scene-backbone out"
                )
            );
        }
        Ok(head)
    }
}

/// For the commands that search folders.
#[derive(Args)]
pub struct Excluding {
    /// Leave out files and folders of this name or path, such as Exports or '*-small.jpg'; it can
    /// be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<Exclusion>,
}

/// For the commands that write where the user says.
#[derive(Args)]
pub struct Replacing {
    /// Replace a file even if edge-cli did not write it
    #[arg(long)]
    pub force: bool,
}

pub fn on_backbones(recipe: Recipe, backbones: &[Backbone]) -> Result<Deep> {
    Ok(Deep::new(
        recipe,
        backbones.iter().map(Backbone::id).collect(),
    )?)
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PresetName {
    /// The whole picture: 1 pass
    Fast,
    /// The whole and its quadrants: 5 passes
    Balanced,
    /// The whole and 20 slices, pool5 only: 21 passes
    Paper,
}

impl From<PresetName> for Preset {
    fn from(name: PresetName) -> Self {
        match name {
            PresetName::Fast => Self::Fast,
            PresetName::Balanced => Self::Balanced,
            PresetName::Paper => Self::Paper,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum TapName {
    Pool3,
    Pool4,
    Pool5,
}

#[derive(Clone, Copy, ValueEnum)]
enum EncodingName {
    AboveMean,
    L2,
}

#[derive(Clone, Copy, ValueEnum)]
enum AggregationName {
    Concat,
    Max,
    Mean,
    Min,
}

pub fn within(range: RangeInclusive<usize>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(*range.start() as u64..=*range.end() as u64)
}

/// For the commands that have only HDF.
#[derive(Args)]
pub struct RecipeOptions {
    /// The views and taps
    #[arg(long, value_enum, default_value_t = PresetName::Balanced)]
    preset: PresetName,
    #[command(flatten)]
    changes: RecipeChanges,
}

impl RecipeOptions {
    pub fn recipe(&self, backbones: &[BackboneKind]) -> Recipe {
        self.changes.recipe(self.preset.into(), backbones)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Recipe")]
pub struct RecipeChanges {
    /// Width and height of each view, from 32 to 512 [default: 224]
    #[arg(long, value_name = "PIXELS", value_parser = within(Recipe::SIDES))]
    side: Option<usize>,
    /// Pooling layers to read in place of the preset's
    #[arg(long, value_enum, value_delimiter = ',')]
    taps: Vec<TapName>,
    /// What is done to each tap before the streams are joined [default: above-mean]
    #[arg(long, value_enum)]
    encoding: Option<EncodingName>,
    /// How the streams are joined [default: concat]
    #[arg(long, value_enum)]
    aggregation: Option<AggregationName>,
    /// Take the colour out, now and whenever the head is used
    #[arg(long)]
    grey: bool,
}

impl RecipeChanges {
    pub fn any(&self) -> bool {
        self.side.is_some()
            || !self.taps.is_empty()
            || self.encoding.is_some()
            || self.aggregation.is_some()
            || self.grey
    }

    pub fn recipe(&self, preset: Preset, backbones: &[BackboneKind]) -> Recipe {
        let mut recipe = Recipe::preset(preset, backbones);
        recipe.side = self.side.unwrap_or(recipe.side);
        recipe.grey = self.grey;
        if !self.taps.is_empty() {
            recipe.taps = self
                .taps
                .iter()
                .map(|&name| Tap::ALL[name as usize])
                .collect();
            recipe.taps.sort();
            recipe.taps.dedup();
        }
        recipe.encoding = match self.encoding.unwrap_or(EncodingName::AboveMean) {
            EncodingName::AboveMean => Encoding::AboveMean,
            EncodingName::L2 => Encoding::L2,
        };
        recipe.aggregation = match self.aggregation.unwrap_or(AggregationName::Concat) {
            AggregationName::Concat => Aggregation::Concat,
            AggregationName::Max => Aggregation::Max,
            AggregationName::Mean => Aggregation::Mean,
            AggregationName::Min => Aggregation::Min,
        };
        recipe
    }
}
