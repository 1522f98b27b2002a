//! What is judged of a frame as a whole: whether it is blank, whether the camera has hung, and how
//! far it has moved.

use std::time::Duration;

use crate::Frame;
use crate::landmarks::{Edges, Landmarks, Location, Shift};
use crate::picture::Thumbnail;

/// A camera that has shifted by more than this share of its frame sees its regions from elsewhere,
/// or not at all.
const LARGEST_SHIFT: f32 = 0.1;
/// Finding the landmarks takes a few milliseconds, so it is done no more often than this.
const LOCATING_INTERVAL: Duration = Duration::from_secs(1);

/// A real camera is never quite still, but one that has hung may repeat its last picture.
#[derive(Default)]
pub struct Freeze {
    /// The picture, and the time that it was first seen.
    still: Option<(Thumbnail, Duration)>,
}

impl Freeze {
    /// Takes in a frame, and says for how long the picture has been exactly the same.
    pub fn frozen_for(&mut self, frame: &Thumbnail, now: Duration) -> Duration {
        // A camera that is dark or dazzled is still too, and may have been taught as a scene.
        match &self.still {
            Some((still, since)) if still.is_same_between_captions(frame) && !frame.is_blank() => {
                now.saturating_sub(*since)
            }
            _ => {
                self.still = Some((frame.clone(), now));
                Duration::ZERO
            }
        }
    }
}

/// Where the camera points, against where it pointed when the head was taught.
#[derive(Default)]
pub struct Aim {
    /// What the regions are moved by.
    pub shift: Shift,
    /// Whether the camera has moved too far to be followed.
    pub is_lost: bool,
    /// The frame that the landmarks were last looked for in, and its time.
    located: Option<(Thumbnail, Duration)>,
}

impl Aim {
    pub fn follow(
        &mut self,
        landmarks: &Landmarks,
        frame: Frame,
        thumbnail: &Thumbnail,
        now: Duration,
    ) {
        if let Some((last, time)) = &self.located {
            let is_recent = now.saturating_sub(*time) < LOCATING_INTERVAL;
            if is_recent || last.matches(thumbnail) {
                return;
            }
        }
        self.located = Some((thumbnail.clone(), now));
        match landmarks.locate(&Edges::of(frame), self.shift) {
            Location::Found(shift) if shift.size() > LARGEST_SHIFT => self.is_lost = true,
            Location::Found(shift) => {
                self.is_lost = false;
                // Regions that trembled with each small error would never be still.
                if shift.size() < Shift::SMALLEST {
                    self.shift = Shift::default();
                } else if shift.distance_to(self.shift) >= Shift::SMALLEST {
                    self.shift = shift;
                }
            }
            Location::Elsewhere => self.is_lost = true,
            Location::Unclear => {}
        }
    }
}
