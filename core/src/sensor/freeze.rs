//! Noticing a camera that has hung. A real one is never quite still, but a hung one may repeat its last picture.

use std::time::Duration;

use crate::picture::Thumbnail;

#[derive(Default)]
pub struct Freeze {
    /// The region that the sensor looks at, as the last frame showed it.
    region: Option<Thumbnail>,
    /// The whole of the last frame, if its region had not changed.
    whole: Option<Thumbnail>,
    last_change: Duration,
}

impl Freeze {
    /// Takes in a frame, and says for how long the picture has been exactly the same.
    ///
    /// Shrinking the `whole` frame takes time, so that is done only when its region has not changed.
    pub fn frozen_for(&mut self, region: &Thumbnail, whole: impl FnOnce() -> Thumbnail, now: Duration) -> Duration {
        if self.region.as_ref() != Some(region) {
            *self = Self { region: Some(region.clone()), whole: None, last_change: now };
            return Duration::ZERO;
        }
        let whole = whole();
        let has_changed = self.whole.as_ref().is_some_and(|last| *last != whole);
        if has_changed {
            self.last_change = now;
        }
        // A camera that is dark or dazzled is still too, and may have been taught as a scene.
        let is_blank = whole.is_blank();
        self.whole = Some(whole);
        if is_blank { Duration::ZERO } else { now.saturating_sub(self.last_change) }
    }
}
