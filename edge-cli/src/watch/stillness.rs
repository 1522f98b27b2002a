//! Telling a picture that has changed from the same one with fresh noise.

use std::time::Duration;

use hdf_core::Picture;
use image::RgbImage;

/// A cell this coarse averages sensor and codec noise away, and is still smaller than a door.
const CELLS: usize = 48;
const LEAST_CHANGE: u8 = 8;

/// A thumbnail to compare later frames with.
#[derive(Clone, PartialEq)]
pub struct Likeness(RgbImage);

impl Likeness {
    pub fn of(picture: &Picture) -> Self {
        Self(picture.resized(CELLS, CELLS))
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0.iter()).all(|(a, b)| a.abs_diff(*b) < LEAST_CHANGE)
    }
}

/// A real sensor is never quite still, but a hung camera may go on sending its last picture.
pub struct Freeze {
    after: f64,
    /// With the time that it was first seen.
    picture: Option<(Likeness, f64)>,
}

impl Freeze {
    pub fn new(after: Duration) -> Self {
        Self { after: after.as_secs_f64(), picture: None }
    }

    pub fn is_frozen(&mut self, picture: &Picture, now: f64) -> bool {
        let likeness = Likeness::of(picture);
        let since = self.picture.take().filter(|(last, _)| *last == likeness).map_or(now, |(_, since)| since);
        self.picture = Some((likeness, since));
        now - since >= self.after
    }
}

#[test]
fn noise_is_no_change_and_a_small_object_is_one() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut frame = |object: u32| {
        let pixel = |x, y| [(); 3].map(|()| rng.u8(90..110) + if x < object && y < object { 60 } else { 0 }).into();
        Likeness::of(&Picture::from_rgb(640, 480, RgbImage::from_fn(640, 480, pixel).into_raw()).unwrap())
    };
    let empty = frame(0);
    assert!(empty.matches(&frame(0)));
    assert!(!empty.matches(&frame(12)));
}
