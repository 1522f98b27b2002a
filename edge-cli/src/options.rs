//! Options that several commands share.

use std::num::NonZero;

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

pub fn side_parser() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(*Recipe::SIDES.start() as u64..=*Recipe::SIDES.end() as u64)
}

#[derive(Args)]
#[command(next_help_heading = "Recipe")]
pub struct RecipeOptions {
    /// The views and taps [default: balanced; for protocol, paper]
    #[arg(long, value_enum)]
    preset: Option<PresetName>,
    /// Width and height of each view, from 32 to 512
    #[arg(long, value_name = "PIXELS", default_value_t = Recipe::DEFAULT_SIDE, value_parser = side_parser())]
    side: usize,
    /// Pooling layers to read in place of the preset's
    #[arg(long, value_enum, value_delimiter = ',')]
    taps: Vec<TapName>,
    /// What is done to each tap before the streams are joined
    #[arg(long, value_enum, default_value_t = EncodingName::AboveMean)]
    encoding: EncodingName,
    /// How the streams are joined
    #[arg(long, value_enum, default_value_t = AggregationName::Concat)]
    aggregation: AggregationName,
}

impl RecipeOptions {
    pub fn recipe(&self, default: Preset, backbones: &[BackboneKind]) -> Recipe {
        let mut recipe = Recipe::preset(self.preset.map_or(default, Preset::from), backbones);
        recipe.side = self.side;
        if !self.taps.is_empty() {
            recipe.taps = self.taps.iter().map(|&name| Tap::ALL[name as usize]).collect();
            recipe.taps.sort();
            recipe.taps.dedup();
        }
        recipe.encoding = match self.encoding {
            EncodingName::AboveMean => Encoding::AboveMean,
            EncodingName::L2 => Encoding::L2,
        };
        recipe.aggregation = match self.aggregation {
            AggregationName::Concat => Aggregation::Concat,
            AggregationName::Max => Aggregation::Max,
            AggregationName::Mean => Aggregation::Mean,
            AggregationName::Min => Aggregation::Min,
        };
        recipe
    }
}
