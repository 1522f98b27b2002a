//! How long a live source may be silent before it counts as stalled.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_secs(10);
/// While a source's pace is unknown. It is also the longest gap that a camera can leave between
/// frames.
const LONGEST: Duration = Duration::from_secs(60);
/// Its first frames may come in a burst.
const FRAMES_TO_TELL: u64 = 5;

#[derive(Default)]
pub struct Cadence {
    /// The longest of late, between frames of one connection.
    gap: Duration,
    frames: u64,
}

impl Cadence {
    /// Takes in `frames` more, and gives the time by which the next is due.
    pub fn deadline(&mut self, previous: Option<Instant>, latest: Instant, frames: u64) -> Instant {
        if let Some(previous) = previous {
            self.gap = self.gap.mul_f32(0.9).max(latest - previous);
            self.frames += frames;
        }
        latest
            + if self.frames < FRAMES_TO_TELL {
                LONGEST
            } else {
                (3 * self.gap).clamp(SHORTEST, LONGEST)
            }
    }
}

#[test]
fn a_slow_camera_gets_longer_than_a_fast_one() {
    let patience_after = |gaps: &[f32]| {
        let mut cadence = Cadence::default();
        let mut now = Instant::now();
        let mut deadline = cadence.deadline(None, now, 1);
        for &gap in gaps {
            let previous = now;
            now += Duration::from_secs_f32(gap);
            assert!(now < deadline);
            deadline = cadence.deadline(Some(previous), now, 1);
        }
        (deadline - now).as_secs()
    };
    assert_eq!(
        [&[0.0, 0.0, 15.0][..], &[15.0; 9], &[0.03; 9]].map(patience_after),
        [60, 45, 10]
    );
}
