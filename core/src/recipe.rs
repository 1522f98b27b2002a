//! Everything that decides a feature vector. Head files store these types, and postcard writes a
//! variant as its position: add variants at the end only.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{BackboneKind, Error, Picture, Result, View, ViewGroup, Views};

/// A backbone's reading of the whole picture, or its mean reading of the parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    ObjectParts,
    ObjectWhole,
    SceneParts,
    SceneWhole,
}

impl Stream {
    /// OP, OW, SP, SW: the order in a feature vector.
    pub const ALL: [Self; 4] = [Self::ObjectParts, Self::ObjectWhole, Self::SceneParts, Self::SceneWhole];

    pub fn backbone(self) -> BackboneKind {
        match self {
            Self::ObjectParts | Self::ObjectWhole => BackboneKind::Object,
            Self::SceneParts | Self::SceneWhole => BackboneKind::Scene,
        }
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::ObjectWhole | Self::SceneWhole)
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["OP", "OW", "SP", "SW"][*self as usize])
    }
}

/// The views that the part streams average.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parts {
    None,
    Quadrants,
    /// Four parts from each of the five slicings, the quadrants first.
    Twenty,
}

impl Parts {
    pub fn groups(self) -> &'static [ViewGroup] {
        match self {
            Self::None => &[],
            Self::Quadrants => &[ViewGroup::Quadrants],
            Self::Twenty => &[ViewGroup::Quadrants, ViewGroup::Shapes],
        }
    }

    pub fn count(self) -> usize {
        self.groups().iter().map(|group| group.count()).sum()
    }
}

/// A pooling layer whose global average is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tap {
    Pool3,
    Pool4,
    Pool5,
}

impl Tap {
    pub const ALL: [Self; 3] = [Self::Pool3, Self::Pool4, Self::Pool5];

    pub fn channels(self) -> usize {
        match self {
            Self::Pool3 => 256,
            Self::Pool4 | Self::Pool5 => 512,
        }
    }
}

/// What is done to each tap of each stream before they are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    /// Zero what is below the tap's own mean, then scale to length 1.
    AboveMean,
    /// Scale to length 1.
    L2,
}

/// How the encoded streams become one vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregation {
    Concat,
    Max,
    Mean,
    Min,
}

/// A named recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    Fast,
    Balanced,
    Paper,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// In the order of [`Stream::ALL`].
    pub streams: Vec<Stream>,
    pub parts: Parts,
    /// Width and height of every view, in pixels.
    pub side: usize,
    /// Shallowest first.
    pub taps: Vec<Tap>,
    pub encoding: Encoding,
    pub aggregation: Aggregation,
    /// Whether colour is taken out of the views, for a head that learned from grey pictures.
    pub grey: bool,
}

impl Recipe {
    /// The side that the backbones were trained at.
    pub const DEFAULT_SIDE: usize = 224;
    /// Five poolings leave nothing of a view under 32.
    pub const SIDES: RangeInclusive<usize> = 32..=512;

    pub fn preset(preset: Preset, backbones: &[BackboneKind]) -> Self {
        let (parts, taps) = match preset {
            Preset::Fast => (Parts::None, Tap::ALL.to_vec()),
            Preset::Balanced => (Parts::Quadrants, Tap::ALL.to_vec()),
            Preset::Paper => (Parts::Twenty, vec![Tap::Pool5]),
        };
        let streams = Stream::ALL
            .into_iter()
            .filter(|stream| backbones.contains(&stream.backbone()))
            .filter(|stream| stream.is_whole() || parts != Parts::None)
            .collect();
        Self {
            streams,
            parts,
            side: Self::DEFAULT_SIDE,
            taps,
            encoding: Encoding::AboveMean,
            aggregation: Aggregation::Concat,
            grey: false,
        }
    }

    /// The backbones that the streams need, object before scene.
    pub fn backbones(&self) -> Vec<BackboneKind> {
        let mut kinds: Vec<_> = self.streams.iter().map(|stream| stream.backbone()).collect();
        kinds.dedup();
        kinds
    }

    /// The views that a stream averages.
    pub(crate) fn groups_of(&self, stream: Stream) -> &'static [ViewGroup] {
        if stream.is_whole() { &[ViewGroup::Whole] } else { self.parts.groups() }
    }

    /// Which backbone must see which views.
    pub fn sightings(&self) -> impl Iterator<Item = (BackboneKind, ViewGroup)> + '_ {
        let of_stream = |&stream: &Stream| self.groups_of(stream).iter().map(move |&group| (stream.backbone(), group));
        self.streams.iter().flat_map(of_stream)
    }

    /// The views that any of its streams needs.
    pub fn groups(&self) -> Vec<ViewGroup> {
        ViewGroup::ALL.into_iter().filter(|&group| self.sightings().any(|(_, seen)| seen == group)).collect()
    }

    /// Some of a picture's views, as this recipe has them.
    pub fn cut(&self, picture: &Picture, groups: &[ViewGroup]) -> Views {
        let resize = |width, height| {
            let mut sheet = picture.resized(width, height);
            if self.grey {
                sheet.pixels_mut().for_each(|pixel| pixel.0 = [grey_of(pixel.0); 3]);
            }
            sheet
        };
        View::cut_from(resize, groups, self.side)
    }

    /// Trunk passes a picture, over all backbones.
    pub fn passes(&self) -> usize {
        self.sightings().map(|(_, group)| group.count()).sum()
    }

    /// Length of the features before encoding and aggregation.
    pub fn raw_len(&self) -> usize {
        self.streams.len() * self.stream_len()
    }

    /// Length of the vector that a head reads.
    pub fn feature_len(&self) -> usize {
        match self.aggregation {
            Aggregation::Concat => self.raw_len(),
            Aggregation::Max | Aggregation::Mean | Aggregation::Min => self.stream_len(),
        }
    }

    pub(crate) fn stream_len(&self) -> usize {
        self.taps.iter().map(|tap| tap.channels()).sum()
    }

    pub fn check(&self) -> Result<()> {
        let has_part_stream = self.streams.iter().any(|stream| !stream.is_whole());
        let fault = if !Self::SIDES.contains(&self.side) {
            format!("the input side must be from {} to {}", Self::SIDES.start(), Self::SIDES.end())
        } else if self.streams.is_empty() || !self.streams.is_sorted_by(|a, b| a < b) {
            "it needs one or more distinct streams, in the order OP, OW, SP, SW".to_owned()
        } else if self.taps.is_empty() || !self.taps.is_sorted_by(|a, b| a < b) {
            "it needs one or more distinct taps, shallowest first".to_owned()
        } else if has_part_stream == (self.parts == Parts::None) {
            "part streams and part views go together".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Recipe(fault))
    }
}

/// By Rec. 601's weights, as JPEG has them. A grey pixel stays as it is.
fn grey_of([red, green, blue]: [u8; 3]) -> u8 {
    ((299 * u32::from(red) + 587 * u32::from(green) + 114 * u32::from(blue) + 500) / 1000) as u8
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let streams: Vec<_> = self.streams.iter().map(Stream::to_string).collect();
        let encoding = match self.encoding {
            Encoding::AboveMean => "above-mean",
            Encoding::L2 => "l2",
        };
        let taps: Vec<_> = self.taps.iter().map(|tap| format!("{tap:?}").to_lowercase()).collect();
        let aggregation = format!("{:?}", self.aggregation).to_lowercase();
        write!(f, "Streams {}, {} parts, side {}, ", streams.join("+"), self.parts.count(), self.side)?;
        write!(f, "taps {}, encoding {encoding}, aggregation {aggregation}", taps.join("+"))?;
        f.write_str(if self.grey { ", grey" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_have_the_documented_sizes() {
        for (preset, views, features) in
            [(Preset::Paper, 21, 2048), (Preset::Balanced, 5, 5120), (Preset::Fast, 1, 2560)]
        {
            let recipe = Recipe::preset(preset, &BackboneKind::ALL);
            recipe.check().unwrap();
            assert_eq!((recipe.passes(), recipe.feature_len()), (2 * views, features));
            assert_eq!(Recipe::preset(preset, &[BackboneKind::Object]).feature_len(), features / 2);
        }
    }

    #[test]
    fn senseless_recipes_are_refused() {
        let faults: [fn(&mut Recipe); 6] = [
            |recipe| recipe.side = 31,
            |recipe| recipe.side = 513,
            |recipe| recipe.streams.reverse(),
            |recipe| recipe.taps.clear(),
            |recipe| recipe.taps.push(Tap::Pool5),
            |recipe| recipe.parts = Parts::None,
        ];
        for fault in faults {
            let mut recipe = Recipe::preset(Preset::Balanced, &BackboneKind::ALL);
            fault(&mut recipe);
            assert!(recipe.check().is_err(), "{recipe:?}");
        }
    }
}
