//! A part of a picture, as a user writes it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use hdf_core::picture::Region;

/// Left, top, width and height in the upright frame.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle([Length; 4]);

#[derive(Clone, Copy, Debug)]
enum Length {
    Pixels(f32),
    Percent(f32),
}

impl FromStr for Rectangle {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let length = |text: &str| match text.trim().strip_suffix('%') {
            Some(share) => share
                .parse()
                .ok()
                .filter(|share| (0.0..=100.0).contains(share))
                .map(Length::Percent),
            None => text
                .trim()
                .parse()
                .ok()
                .filter(|pixels| (0.0..=65535.0).contains(pixels))
                .map(Length::Pixels),
        };
        let lengths: Option<Vec<_>> = text.split(',').map(length).collect();
        let lengths = lengths.and_then(|lengths| <[Length; 4]>::try_from(lengths).ok());
        let has_area = |[.., width, height]: &[Length; 4]| width.of(1) > 0.0 && height.of(1) > 0.0;
        // Some tools give shares of 1, which would be taken for a region of one pixel.
        let is_in_shares = |[.., width, height]: &[Length; 4]| {
            let is_share = |length: &Length| matches!(length, Length::Pixels(..=1.0));
            text.contains('.') && is_share(width) && is_share(height)
        };
        lengths
            .filter(|lengths| has_area(lengths) && !is_in_shares(lengths))
            .map(Self)
            .ok_or("give X,Y,WIDTH,HEIGHT in pixels, or each with %")
    }
}

impl Length {
    fn of(self, whole: u32) -> f32 {
        match self {
            Self::Pixels(pixels) => pixels,
            Self::Percent(share) => share * whole as f32 / 100.0,
        }
    }
}

/// Part of a watcher's default name, so a change here renames sensors.
impl fmt::Display for Rectangle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = self.0.map(|length| match length {
            Length::Pixels(pixels) => pixels.to_string(),
            Length::Percent(share) => format!("{share}%"),
        });
        f.write_str(&lengths.join(","))
    }
}

impl Rectangle {
    /// Pixels are those of a picture of this size. The result suits any other.
    pub fn region(self, (width, height): (u32, u32)) -> Result<Region> {
        let shares: [f32; 4] = std::array::from_fn(|at| {
            let whole = [width, height][at % 2];
            self.0[at].of(whole) / whole as f32
        });
        shares.try_into().map_err(|_| {
            anyhow!("the region does not lie within the picture, which is {width}x{height}")
        })
    }
}

#[test]
fn regions_are_in_pixels_or_per_cent_and_must_fit() {
    let frame = image::RgbImage::from_fn(101, 51, |x, y| [x as u8, y as u8, 0].into());
    let frame = hdf_core::Picture::from_rgb(101, 51, frame.into_raw()).unwrap();
    let crop = |text: &str, first_size| {
        let part = frame.within(Some(
            text.parse::<Rectangle>().unwrap().region(first_size).ok()?,
        ));
        Some((
            part.resized(part.size().0 as usize, part.size().1 as usize)[(0, 0)].0,
            part.size(),
        ))
    };
    assert_eq!(
        crop("10, 20, 91, 5", (101, 51)),
        Some(([10, 20, 0], (91, 5)))
    );
    assert_eq!(
        crop("50%,0,50%,100%", (101, 51)),
        Some(([51, 0, 0], (50, 51)))
    );
    assert_eq!(
        crop("10.0,20.2,91.0,5", (101, 51)),
        Some(([10, 20, 0], (91, 5)))
    );
    assert_eq!(crop("10,20,92,5", (101, 51)), None);
    assert_eq!(
        crop("200,100,204,104", (404, 204)),
        Some(([50, 25, 0], (51, 26)))
    );
    assert_eq!(
        crop("403,203,1,1", (404, 204)),
        Some(([100, 50, 0], (1, 1)))
    );
    for text in [
        "1,2,3",
        "1,2,0,4",
        "-1,2,3,4",
        "1,2,3,101%",
        "0.1,0.1,0.5,0.5",
        "0,0,1.0,1.0",
        "1,2,3,NaN%",
    ] {
        assert!(text.parse::<Rectangle>().is_err(), "{text}");
    }
}
