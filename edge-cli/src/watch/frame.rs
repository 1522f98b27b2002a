//! One frame of a source, with its time.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use hdf_core::Picture;
use hdf_core::sensor::Shift;
use image::RgbImage;

pub struct Frame {
    pub picture: Picture,
    /// Counted from 0: in a file, or over all that a live source has sent.
    pub number: u64,
    /// Seconds into a file, or Unix time.
    pub time: f64,
    /// On a clock that never jumps.
    pub elapsed: Duration,
    pub arrived: Instant,
    /// Frames that came and went since the one before.
    pub dropped: u64,
    pub is_live: bool,
    pub knock: Knock,
}

/// How far the camera has shifted since its head was taught.
#[derive(Default)]
pub struct Knock {
    shift: Shift,
    /// Few frames are kept, so this is made only when it is asked for.
    steadied: OnceCell<Picture>,
}

impl Knock {
    pub fn of(shift: Shift) -> Self {
        Self {
            shift,
            steadied: OnceCell::new(),
        }
    }
}

impl Frame {
    /// The picture with the camera's shift undone. Frames are kept like this, so that a region
    /// shows the same place in those from before a knock and those from after it.
    pub fn steadied(&self) -> &Picture {
        let Knock { shift, steadied } = &self.knock;
        if *shift == Shift::default() {
            return &self.picture;
        }
        steadied.get_or_init(|| shifted_back(&self.picture, *shift))
    }
}

/// What the camera no longer sees is black.
fn shifted_back(picture: &Picture, shift: Shift) -> Picture {
    let (width, height) = picture.size();
    let left = -(shift.across * width as f32).round() as i64;
    let top = -(shift.down * height as f32).round() as i64;
    let pixels = picture.resized(width as usize, height as usize);
    let mut steadied = RgbImage::new(width, height);
    image::imageops::replace(&mut steadied, &pixels, left, top);
    Picture::from_rgb(width, height, steadied.into_raw()).expect("it has the picture's size")
}
