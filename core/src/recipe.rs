//! Everything that decides a feature vector. Head files store these types, and postcard writes a
//! variant as its position: add variants at the end only.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::backbone::{Backbone, BackboneKind, block_shapes};
use crate::picture::{Crop, Region};
pub use crate::taps::Tap;
use crate::views::{View, ViewGroup, Views};
use crate::{Error, Result};

/// A backbone's reading of the whole picture, or its mean reading of the parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    /// OP.
    ObjectParts,
    /// OW.
    ObjectWhole,
    /// SP.
    SceneParts,
    /// SW.
    SceneWhole,
}

impl Stream {
    /// OP, OW, SP, SW: the order in a feature vector.
    pub const ALL: [Self; 4] = [
        Self::ObjectParts,
        Self::ObjectWhole,
        Self::SceneParts,
        Self::SceneWhole,
    ];

    /// Whose reading it is.
    pub fn backbone(self) -> BackboneKind {
        match self {
            Self::ObjectParts | Self::ObjectWhole => BackboneKind::Object,
            Self::SceneParts | Self::SceneWhole => BackboneKind::Scene,
        }
    }

    /// Whether it is of the whole picture.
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
    /// For a recipe with only the whole picture.
    None,
    /// Its four quarters.
    Quadrants,
    /// Four parts from each of the five slicings, the quadrants first.
    Twenty,
}

impl Parts {
    pub(crate) fn groups(self) -> &'static [ViewGroup] {
        match self {
            Self::None => &[],
            Self::Quadrants => &[ViewGroup::Quadrants],
            Self::Twenty => &[ViewGroup::Quadrants, ViewGroup::Shapes],
        }
    }

    pub(crate) fn count(self) -> usize {
        self.groups().iter().map(|group| group.count()).sum()
    }
}

/// One group of a picture's views, and the backbone that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackboneViews {
    /// The backbone's part in the recipe.
    pub kind: BackboneKind,
    /// The views that it reads.
    pub group: ViewGroup,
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
    /// End to end, scaled to length 1.
    Concat,
    /// The largest at each place.
    Max,
    /// The mean at each place.
    Mean,
    /// The smallest at each place.
    Min,
}

/// A named recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// The whole picture: one pass.
    Fast,
    /// The whole and its quadrants: five passes.
    Balanced,
    /// The whole and twenty slices, at pool5 only.
    Paper,
}

/// Which views the backbones see, and how their taps become one vector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// In the order of [`Stream::ALL`].
    pub streams: Vec<Stream>,
    /// What the part streams see.
    pub parts: Parts,
    /// Width and height of every view, in pixels.
    pub side: usize,
    /// Shallowest first.
    pub taps: Vec<Tap>,
    /// Applied to each tap of each stream.
    pub encoding: Encoding,
    /// Applied across the streams.
    pub aggregation: Aggregation,
    /// Whether colour is taken out of the views, for a head that learned from grey pictures.
    pub grey: bool,
    /// Taps that the scene streams leave out, since the object streams have the same numbers.
    pub shared_taps: Vec<Tap>,
}

impl Recipe {
    /// The side that the backbones were trained at.
    pub const DEFAULT_SIDE: usize = 224;
    /// Five poolings leave nothing of a view under 32.
    pub const SIDES: RangeInclusive<usize> = 32..=512;

    /// With the streams of these backbones.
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
            shared_taps: Vec::new(),
        }
    }

    /// The same recipe, but counting once the taps that come from blocks which these backbones
    /// share.
    pub fn counting_shared_taps_once(mut self, backbones: &[Backbone]) -> Self {
        if let ([object, scene], true) = (backbones, self.can_share_taps()) {
            let shared = block_shapes()
                .take(object.shared_blocks(scene))
                .flatten()
                .filter_map(|shape| shape.tap);
            self.shared_taps = shared.filter(|tap| self.taps.contains(tap)).collect();
        }
        self
    }

    /// Each scene stream must stand beside the object stream of the same views.
    fn can_share_taps(&self) -> bool {
        let has = |stream| self.streams.contains(&stream);
        self.aggregation == Aggregation::Concat
            && (has(Stream::ObjectParts) || !has(Stream::SceneParts))
            && (has(Stream::ObjectWhole) || !has(Stream::SceneWhole))
    }

    /// The runs of numbers before aggregation, in order.
    pub(crate) fn segments(&self) -> impl Iterator<Item = (Stream, Tap)> + '_ {
        let all = self
            .streams
            .iter()
            .flat_map(|&stream| self.taps.iter().map(move |&tap| (stream, tap)));
        all.filter(|(stream, tap)| {
            stream.backbone() == BackboneKind::Object || !self.shared_taps.contains(tap)
        })
    }

    /// The backbones that the streams need, object before scene.
    pub fn backbones(&self) -> Vec<BackboneKind> {
        let mut kinds: Vec<_> = self
            .streams
            .iter()
            .map(|stream| stream.backbone())
            .collect();
        kinds.dedup();
        kinds
    }

    /// The views that a stream averages.
    pub(crate) fn groups_of(&self, stream: Stream) -> &'static [ViewGroup] {
        if stream.is_whole() {
            &[ViewGroup::Whole]
        } else {
            self.parts.groups()
        }
    }

    /// Which backbone must see which views.
    pub(crate) fn backbone_views(&self) -> Vec<BackboneViews> {
        let mut all = Vec::new();
        for &stream in &self.streams {
            for &group in self.groups_of(stream) {
                all.push(BackboneViews {
                    kind: stream.backbone(),
                    group,
                });
            }
        }
        all
    }

    /// The views that any of its streams needs.
    pub fn groups(&self) -> Vec<ViewGroup> {
        let is_needed = |group: &ViewGroup| {
            self.streams
                .iter()
                .any(|&stream| self.groups_of(stream).contains(group))
        };
        ViewGroup::ALL.into_iter().filter(is_needed).collect()
    }

    /// Some of a picture's views, as this recipe has them.
    pub fn cut<'a>(&self, picture: impl Into<Crop<'a>>, groups: &[ViewGroup]) -> Views {
        let picture = picture.into();
        let resize = |width, height| {
            let mut sheet = picture.resized(width, height);
            if self.grey {
                for pixel in sheet.pixels_mut() {
                    pixel.0 = [grey_of(pixel.0); 3];
                }
            }
            sheet
        };
        View::cut_from(resize, groups, self.side)
    }

    /// The pixels that each side of a picture needs, for the views of this region of it to be as
    /// from its full size.
    pub fn detail(&self, region: Option<Region>) -> u32 {
        // Two and a half times what the slices are resized to, whatever the preset, since presets
        // share cached views.
        let [.., width, height] = region.map_or([1.0; 4], Into::into);
        (5.0 * self.side as f32 / width.min(height)) as u32
    }

    /// The views of one picture.
    pub fn views(&self) -> usize {
        self.groups().into_iter().map(ViewGroup::count).sum()
    }

    /// Length of the features before encoding and aggregation.
    pub fn raw_len(&self) -> usize {
        self.segments().map(|(_, tap)| tap.channels()).sum()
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

    /// Refuses a recipe whose fields disagree or are out of range.
    pub fn check(&self) -> Result<()> {
        let has_part_stream = self.streams.iter().any(|stream| !stream.is_whole());
        let fault = if !Self::SIDES.contains(&self.side) {
            format!(
                "the input side must be from {} to {}",
                Self::SIDES.start(),
                Self::SIDES.end()
            )
        } else if self.streams.is_empty() || !self.streams.is_sorted_by(|a, b| a < b) {
            "it needs one or more distinct streams, in the order OP, OW, SP, SW".to_owned()
        } else if self.taps.is_empty() || !self.taps.is_sorted_by(|a, b| a < b) {
            "it needs one or more distinct taps, shallowest first".to_owned()
        } else if has_part_stream == (self.parts == Parts::None) {
            "part streams and part views go together".to_owned()
        } else if !self
            .shared_taps
            .iter()
            .all(|tap| self.taps.contains(tap) && self.can_share_taps())
        {
            "a shared tap must be one of its taps, concatenated with an object stream of \
             the same views"
                .to_owned()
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
        let names = |taps: &[Tap]| {
            taps.iter()
                .map(|tap| format!("{tap:?}"))
                .collect::<Vec<_>>()
                .join("+")
                .to_lowercase()
        };
        let aggregation = format!("{:?}", self.aggregation).to_lowercase();
        write!(
            f,
            "Streams {}, {} parts, side {}, ",
            streams.join("+"),
            self.parts.count(),
            self.side
        )?;
        write!(f, "taps {}", names(&self.taps))?;
        if !self.shared_taps.is_empty() {
            write!(f, " ({} shared)", names(&self.shared_taps))?;
        }
        write!(f, ", encoding {encoding}, aggregation {aggregation}")?;
        f.write_str(if self.grey { ", grey" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_have_the_documented_sizes() {
        for (preset, views, features) in [
            (Preset::Paper, 21, 2048),
            (Preset::Balanced, 5, 5120),
            (Preset::Fast, 1, 2560),
        ] {
            let recipe = Recipe::preset(preset, &BackboneKind::ALL);
            recipe.check().unwrap();
            assert_eq!((recipe.views(), recipe.feature_len()), (views, features));
            assert_eq!(
                Recipe::preset(preset, &[BackboneKind::Object]).feature_len(),
                features / 2
            );
        }
    }

    #[test]
    fn only_taps_from_shared_blocks_are_counted_once() {
        let [base, last_differs, third_differs, other_input] = crate::testing::family();
        let length = |recipe: &Recipe, scene: &Backbone| {
            let recipe = recipe
                .clone()
                .counting_shared_taps_once(&[base.clone(), scene.clone()]);
            recipe.check().map(|()| recipe.feature_len()).unwrap()
        };
        let fast = Recipe::preset(Preset::Fast, &BackboneKind::ALL);
        assert_eq!(
            [&last_differs, &third_differs, &other_input].map(|scene| length(&fast, scene)),
            [1792, 2560, 2560]
        );
        assert_eq!(
            length(
                &Recipe::preset(Preset::Paper, &BackboneKind::ALL),
                &last_differs
            ),
            2048
        );
        assert_eq!(
            length(
                &Recipe {
                    aggregation: Aggregation::Max,
                    ..fast
                },
                &last_differs
            ),
            1280
        );
    }

    #[test]
    fn senseless_recipes_are_refused() {
        let faults: [fn(&mut Recipe); 9] = [
            |recipe| recipe.side = 31,
            |recipe| recipe.side = 513,
            |recipe| recipe.streams.reverse(),
            |recipe| recipe.taps.clear(),
            |recipe| recipe.taps.push(Tap::Pool5),
            |recipe| recipe.parts = Parts::None,
            |recipe| (recipe.shared_taps, recipe.taps) = (vec![Tap::Pool3], vec![Tap::Pool5]),
            |recipe| {
                (recipe.shared_taps, recipe.aggregation) = (vec![Tap::Pool3], Aggregation::Max)
            },
            |recipe| {
                (recipe.shared_taps, recipe.streams) = (vec![Tap::Pool3], Stream::ALL[1..].to_vec())
            },
        ];
        for fault in faults {
            let mut recipe = Recipe::preset(Preset::Balanced, &BackboneKind::ALL);
            fault(&mut recipe);
            assert!(recipe.check().is_err(), "{recipe:?}");
        }
    }
}
