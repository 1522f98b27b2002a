//! Telling a snapshot from a stream, since an HTTP camera's address does not show which it gives.
//!
//! A snapshot may hold further pictures, such as a preview, and one that stops part-way still
//! decodes. So a run's first frame is held back until the run has either ended or gone on.

use std::time::{Duration, Instant};

use super::decoder::Decoded;

/// A run that gives more is a stream.
const MOST_PICTURES: u64 = 4;
/// And so is one that is still going this long after its first frame.
const SETTLING: Duration = Duration::from_secs(1);
/// Where snapshots have come before, a busy machine is likelier than a stream.
const SETTLING_AFTER_SNAPSHOTS: Duration = Duration::from_secs(5);
/// A camera that has given snapshots is lost after this many failures in a row, or this long
/// without a picture.
const MOST_FAILURES: u32 = 3;
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// What ffmpeg says of a picture that stops part-way. It says other things of many whole ones.
const CUT_SHORT: [&str; 5] = [
    "ends prematurely",
    "overread",
    "error y=",
    "Input/output error",
    "partial file",
];

/// The frames of a run that may yet prove to be a snapshot.
#[derive(Default)]
pub struct Undecided {
    first: Option<Decoded>,
    newest: Option<Decoded>,
}

impl Undecided {
    pub fn hold(&mut self, frame: Decoded) {
        if self.first.is_none() {
            self.first = Some(frame);
        } else {
            self.newest = Some(frame);
        }
    }

    /// The newest frame, once the run has shown itself to be a stream.
    pub fn stream_frame(&mut self, snapshots: &Snapshots) -> Option<Decoded> {
        let settling = if snapshots.last_success.is_some() {
            SETTLING_AFTER_SNAPSHOTS
        } else {
            SETTLING
        };
        let goes_on = self.first.as_ref()?.arrived.elapsed() > settling;
        let has_many = self
            .newest
            .as_ref()
            .is_some_and(|frame| frame.index >= MOST_PICTURES);
        if goes_on || has_many {
            self.newest.take().or_else(|| self.first.take())
        } else {
            None
        }
    }

    /// The scene, if the run has ended as a whole snapshot does.
    pub fn into_snapshot(self, succeeded: bool, complaints: &str) -> Option<Decoded> {
        let is_whole = succeeded && !CUT_SHORT.iter().any(|words| complaints.contains(words));
        self.first.filter(|_| is_whole)
    }
}

/// How a camera's snapshots have gone of late.
#[derive(Default)]
pub struct Snapshots {
    last_success: Option<Instant>,
    failures: u32,
}

impl Snapshots {
    pub fn succeed(&mut self) {
        *self = Self {
            last_success: Some(Instant::now()),
            failures: 0,
        };
    }

    /// Counts a failed request, and says whether it may be a passing one.
    pub fn forgive(&mut self) -> bool {
        self.failures = self.failures.saturating_add(1);
        let last_success = self.last_success.filter(|_| self.failures < MOST_FAILURES);
        last_success.is_some_and(|time| self.failures == 1 || time.elapsed() < LONGEST_SILENCE)
    }
}
