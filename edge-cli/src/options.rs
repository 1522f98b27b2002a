//! Options that several commands share.

use std::num::NonZero;
use std::ops::RangeInclusive;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use hdf_core::{Aggregation, BackboneKind, Encoding, Preset, Recipe, Tap};

use crate::device::DeviceChoice;

/// Wrong usage that the parser cannot see. It ends the program with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub &'static str);

#[derive(Args)]
#[command(next_help_heading = "General options")]
pub struct Global {
    /// Where the trunks run
    #[arg(long, global = true, value_enum, default_value_t = DeviceChoice::Auto)]
    pub device: DeviceChoice,
    /// Which backbones to use; a head brings its own choice
    #[arg(long, global = true, value_enum, default_value_t = Streams::Auto)]
    pub streams: Streams,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Make no network call, except to addresses given to watch
    #[arg(long, global = true)]
    pub offline: bool,
    /// Neither read nor fill the feature cache
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// CPU threads [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZero<u8>>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Streams {
    /// Both, or the object backbone alone if the scene one can't be had
    Auto,
    /// Both, or fail
    Both,
    Object,
    Scene,
}

impl Streams {
    pub fn backbones(self) -> &'static [BackboneKind] {
        match self {
            Self::Auto | Self::Both => &BackboneKind::ALL,
            Self::Object => &[BackboneKind::Object],
            Self::Scene => &[BackboneKind::Scene],
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PresetName {
    /// The whole picture: 1 pass a backbone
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

pub fn probability(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("give a number from 0 to 1")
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
        (recipe.side, recipe.grey) = (self.side.unwrap_or(recipe.side), self.grey);
        if !self.taps.is_empty() {
            recipe.taps = self.taps.iter().map(|&name| Tap::ALL[name as usize]).collect();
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
