use std::fmt;
use std::ops::Range;

use image::metadata::Orientation;
use serde::{Deserialize, Serialize};

/// A rectangle of an upright picture, in shares of its sides, so that it suits any resolution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[f32; 4]", into = "[f32; 4]")]
pub struct Region([f32; 4]);

/// From left, top, width and height.
impl TryFrom<[f32; 4]> for Region {
    type Error = &'static str;

    fn try_from(shares @ [left, top, width, height]: [f32; 4]) -> Result<Self, Self::Error> {
        let fits =
            |start: f32, length: f32| start >= 0.0 && length > 0.0 && start + length <= 1.0 + 1e-6;
        (fits(left, width) && fits(top, height))
            .then_some(Self(shares))
            .ok_or("the region is not within the picture")
    }
}

impl From<Region> for [f32; 4] {
    fn from(region: Region) -> Self {
        region.0
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .map(|share| format!("{}%", (share * 1e4).round() / 100.0))
                .join(","),
        )
    }
}

/// One of several regions that a head looks at in each picture, such as a parking bay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedRegion {
    /// What the user calls it.
    pub name: String,
    /// Where it lies.
    pub region: Region,
}

impl Region {
    /// All of a picture.
    pub const WHOLE: Self = Self([0.0, 0.0, 1.0, 1.0]);

    /// Whether it leaves nothing out.
    pub fn is_whole(self) -> bool {
        self == Self::WHOLE
    }

    /// The region moved right and down by these shares of the picture's sides, as far as the
    /// picture allows.
    pub(crate) fn moved(self, across: f32, down: f32) -> Self {
        let [left, top, width, height] = self.0;
        let inside = |start: f32, length: f32| start.min(1.0 - length).max(0.0);
        Self([
            inside(left + across, width),
            inside(top + down, height),
            width,
            height,
        ])
    }

    /// The region grown about its centre, as far as the picture allows.
    pub(crate) fn zoomed(self, factor: f32) -> Self {
        let [left, top, width, height] = self.0;
        let new_width = (width * factor).min(1.0);
        let new_height = (height * factor).min(1.0);
        Self([left, top, new_width, new_height])
            .moved((width - new_width) / 2.0, (height - new_height) / 2.0)
    }

    /// The share of the region that would still be in the picture if it were moved so.
    pub(crate) fn share_in_sight(self, across: f32, down: f32) -> f32 {
        let [left, top, width, height] = self.0;
        let in_sight = |start: f32, length: f32| {
            ((start + length).min(1.0) - start.max(0.0)).max(0.0) / length
        };
        in_sight(left + across, width) * in_sight(top + down, height)
    }

    /// Its columns and rows among the stored pixels of a picture of this upright size. Neither is
    /// empty.
    pub(super) fn in_stored(
        self,
        (width, height): (u32, u32),
        orientation: Orientation,
    ) -> [Range<u32>; 2] {
        let span = |start: f32, length: f32, whole: u32, is_reversed: bool| {
            let [start, end] =
                [start, start + length].map(|share| (share * whole as f32).round() as u32);
            let end = end.max(start + 1).min(whole);
            let start = start.min(whole - 1);
            if is_reversed {
                whole - end..whole - start
            } else {
                start..end
            }
        };
        let Self([left, top, across, down]) = self;
        let exif = orientation.to_exif();
        let xs = span(left, across, width, matches!(exif, 2 | 3 | 6 | 7));
        let ys = span(top, down, height, matches!(exif, 3 | 4 | 7 | 8));
        if exif >= 5 { [ys, xs] } else { [xs, ys] }
    }
}
