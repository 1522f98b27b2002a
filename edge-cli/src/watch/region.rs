use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use image::{GenericImageView, RgbImage};

/// Left, top, width and height in the upright frame.
#[derive(Clone, Copy, Debug)]
pub struct Region([Length; 4]);

#[derive(Clone, Copy, Debug)]
enum Length {
    Pixels(u16),
    Percent(f32),
}

impl FromStr for Region {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let length = |text: &str| match text.trim().strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Length::Percent),
            None => text.trim().parse().ok().map(Length::Pixels),
        };
        let lengths: Option<Vec<_>> = text.split(',').map(length).collect();
        let lengths = lengths.and_then(|lengths| <[Length; 4]>::try_from(lengths).ok());
        let has_area = |[.., width, height]: &[Length; 4]| width.of(1) > 0.0 && height.of(1) > 0.0;
        lengths.filter(has_area).map(Self).ok_or("give X,Y,WIDTH,HEIGHT in pixels, or each with %")
    }
}

impl Length {
    fn of(self, whole: u32) -> f32 {
        match self {
            Self::Pixels(pixels) => pixels.into(),
            Self::Percent(share) => share * whole as f32 / 100.0,
        }
    }
}

/// Part of a watcher's default name, so a change here renames sensors.
impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = self.0.map(|length| match length {
            Length::Pixels(pixels) => pixels.to_string(),
            Length::Percent(share) => format!("{share}%"),
        });
        f.write_str(&lengths.join(","))
    }
}

impl Region {
    /// Pixels are those of a frame of `first_size`, so that a camera that comes back at another size shows the same part.
    pub fn crop(self, frame: &RgbImage, first_size: (u32, u32)) -> Result<RgbImage> {
        let (Self([left, top, across, down]), (width, height)) = (self, frame.dimensions());
        let span = |start: Length, length: Length, first: u32, whole: u32| {
            let scaled = |at: f32| at * (whole as f32 / first as f32);
            let [start, end] =
                [start.of(first), start.of(first) + length.of(first)].map(|at| scaled(at).round() as u32);
            if whole < first { start.min(whole - 1)..end.max(start + 1).min(whole) } else { start..end }
        };
        let (columns, rows) = (span(left, across, first_size.0, width), span(top, down, first_size.1, height));
        ensure!(
            columns.end <= width && rows.end <= height && !columns.is_empty() && !rows.is_empty(),
            "--region does not lie within the frame, which is {width}x{height}"
        );
        Ok(frame.view(columns.start, rows.start, columns.len() as u32, rows.len() as u32).to_image())
    }
}

#[test]
fn regions_are_in_pixels_or_per_cent_and_must_fit() {
    let frame = RgbImage::from_fn(101, 51, |x, y| [x as u8, y as u8, 0].into());
    let crop = |text: &str| {
        text.parse::<Region>().unwrap().crop(&frame, (101, 51)).map(|part| (part[(0, 0)].0, part.dimensions()))
    };
    assert_eq!(crop("10, 20, 91, 5").unwrap(), ([10, 20, 0], (91, 5)));
    assert_eq!(crop("50%,0,50%,100%").unwrap(), ([51, 0, 0], (50, 51)));
    assert!(crop("10,20,92,5").is_err() && crop("0,0,0.1%,5").is_err());
    let shrunk = |text: &str| text.parse::<Region>().unwrap().crop(&frame, (404, 204)).unwrap();
    assert_eq!((shrunk("200,100,204,104")[(0, 0)].0, shrunk("200,100,204,104").dimensions()), ([50, 25, 0], (51, 26)));
    assert_eq!(shrunk("403,203,1,1").dimensions(), (1, 1));
    for text in ["1,2,3", "1,2,0,4", "-1,2,3,4", "1,2,3,101%", "0.1,0.1,0.5,0.5", "1,2,3,NaN%"] {
        assert!(text.parse::<Region>().is_err(), "{text}");
    }
}
