//! What tells one backbone from another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The part that a backbone plays in a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BackboneKind {
    /// Trained to recognise things.
    Object,
    /// Trained to recognise places.
    Scene,
}

impl BackboneKind {
    /// In the order of a feature vector.
    pub const ALL: [Self; 2] = [Self::Object, Self::Scene];
}

impl fmt::Display for BackboneKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Object => "object",
            Self::Scene => "scene",
        })
    }
}

/// What decides a backbone's features. The quantiser is left out, so that a better one keeps every
/// head working.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackboneId {
    /// Of the float tensors that it came from. This is what `Display` shows.
    pub sha256: [u8; 32],
    /// The same tensors give other features under another convention.
    pub input: InputConvention,
}

impl fmt::Display for BackboneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.sha256))
    }
}

/// How 8-bit pixels become a trunk's input: `(value - mean) / deviation`, in the trunk's own
/// channel order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputConvention {
    /// Whether the order is BGR, and not RGB.
    pub blue_first: bool,
    /// From 0 to 255.
    pub mean: [f32; 3],
    /// On the same scale.
    pub deviation: [f32; 3],
}

impl InputConvention {
    /// RGB, with ImageNet's mean and deviation.
    pub const TORCHVISION: Self = Self {
        blue_first: false,
        mean: [0.485 * 255.0, 0.456 * 255.0, 0.406 * 255.0],
        deviation: [0.229 * 255.0, 0.224 * 255.0, 0.225 * 255.0],
    };

    /// BGR from 0 to 255, less the mean of Places365.
    pub const PLACES_CAFFE: Self = Self {
        blue_first: true,
        mean: [104.051, 112.514, 116.676],
        deviation: [1.0; 3],
    };

    /// The colour outside a slice, as RGB.
    pub fn fill(&self) -> [u8; 3] {
        self.reorder(self.mean.map(|mean| mean.round() as u8))
    }

    /// The view as the trunk reads it, row by row.
    #[cfg(any(test, all(feature = "gpu", not(target_family = "wasm"))))]
    pub(crate) fn normalise<'a>(
        &'a self,
        view: &'a crate::views::View,
    ) -> impl Iterator<Item = [f32; 3]> + 'a {
        view.pixels()
            .map(|colour| colour.map_or([0.0; 3], |colour| self.normalise_colour(colour)))
    }

    #[inline(always)]
    pub(crate) fn normalise_colour(&self, colour: [u8; 3]) -> [f32; 3] {
        let colour = self.reorder(colour);
        std::array::from_fn(|at| {
            (f32::from(colour[at]) - self.mean[at]) * self.deviation[at].recip()
        })
    }

    fn reorder(&self, [first, green, last]: [u8; 3]) -> [u8; 3] {
        if self.blue_first {
            [last, green, first]
        } else {
            [first, green, last]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Picture;
    use crate::views::{View, ViewGroup};

    #[test]
    fn conventions_order_channels_and_zero_the_fill() {
        let picture = Picture::from_rgb(1, 1, vec![200, 100, 0]).unwrap();
        let top_triangle = &View::cut(&picture, &[ViewGroup::Shapes], 8)[&ViewGroup::Shapes][0];
        let pixels: Vec<_> = InputConvention::PLACES_CAFFE
            .normalise(top_triangle)
            .collect();
        assert_eq!(
            [pixels[4], pixels[63]],
            [[-104.051, 100.0 - 112.514, 200.0 - 116.676], [0.0; 3]]
        );
        assert_eq!(InputConvention::PLACES_CAFFE.fill(), [117, 113, 104]);
        assert_eq!(InputConvention::TORCHVISION.fill(), [124, 116, 104]);
    }
}
