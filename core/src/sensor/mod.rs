//! A head that follows a camera: frames and their times go in, and changes of scene come out.
//!
//! A sensor skips frames that have not changed, smooths the scores, and reports a change only once it has held. It
//! reads no clock, so a recording gives the same events at any speed.

mod freeze;
mod scene;
mod settings;
mod tracker;

use std::time::Duration;

use self::freeze::Freeze;
pub use self::scene::{Event, Reason, Scene};
pub use self::settings::{Hold, Settings};
use self::tracker::{Reading, Tracker};
use crate::head::Evidence;
use crate::job::{Findings, Job, Known};
use crate::picture::{Frame, Region, Thumbnail};
use crate::{Head, Result, Tag, Tagger, Ticket};

/// Even a still picture is tagged this often, for changes that are too fine for a thumbnail.
const RETAG_INTERVAL: Duration = Duration::from_secs(10);

/// Turns one camera's frames into events. The `sensor` example of `hdf-weights` runs one.
pub struct Sensor {
    head: Head,
    /// In place of the head's own.
    region: Option<Region>,
    frozen_after: Option<Duration>,
    freeze: Freeze,
    tracker: Tracker,
    last_tagged: Option<TaggedFrame>,
}

struct TaggedFrame {
    thumbnail: Thumbnail,
    time: Duration,
    reading: Reading,
}

/// What one frame brought.
#[derive(Clone, Debug)]
pub struct Update {
    /// The change of scene that this frame confirmed, if it did.
    pub event: Option<Event>,
    /// What this frame shows when it is taken alone, with no smoothing.
    pub scene: Scene,
    /// Where the evidence for that lies, if the frame's job was run [with its maps](Job::with_maps).
    pub evidence: Option<Evidence>,
}

/// How far [`Sensor::begin`] got with a frame.
pub enum Step {
    /// The frame had not changed, so it needed no engine.
    Done(Update),
    /// The job must be run, and its findings given to [`Sensor::finish`] with the pending frame.
    Run(Job, PendingFrame),
}

/// A frame whose job is being run.
pub struct PendingFrame {
    thumbnail: Thumbnail,
    time: Duration,
    is_frozen: bool,
}

impl Sensor {
    /// A sensor that has seen nothing yet.
    pub fn new(head: Head, settings: Settings) -> Self {
        Self {
            tracker: Tracker::new(head.classes(), settings),
            head,
            region: None,
            frozen_after: settings.frozen_after,
            freeze: Freeze::default(),
            last_tagged: None,
        }
    }

    /// Takes in the next frame. Its `time` may count from any moment, on a clock that never goes back.
    ///
    /// Give it the whole frame, since the sensor cuts out its own region. The frame's memory is free again as soon as
    /// this returns, before the ticket is waited for.
    pub fn observe<'f>(&mut self, tagger: &Tagger, frame: impl Into<Frame<'f>>, time: Duration) -> Ticket<'_, Update> {
        match self.begin(frame, time) {
            Step::Done(update) => Ticket::new(std::future::ready(Ok(update))),
            Step::Run(job, pending) => {
                let found = tagger.run(vec![job]);
                Ticket::new(async move { self.finish(pending, &found.await?[0]) })
            }
        }
    }

    /// The first half of [`Sensor::observe`], for a caller that runs the jobs of several sensors as one batch.
    pub fn begin<'f>(&mut self, frame: impl Into<Frame<'f>>, time: Duration) -> Step {
        let frame = frame.into();
        let thumbnail = Thumbnail::of(frame.within(self.region()));
        let is_frozen = self.is_frozen(frame, &thumbnail, time);
        if let Some(reading) = self.reusable_reading(&thumbnail, time) {
            return Step::Done(self.track(reading.clone(), is_frozen, time));
        }
        let known = Known { is_blank: Some(thumbnail.is_blank()), ..Known::default() };
        let job = Job::knowing(self.head.method(), self.region(), known, frame);
        Step::Run(job, PendingFrame { thumbnail, time, is_frozen })
    }

    /// The second half of [`Sensor::observe`].
    pub fn finish(&mut self, frame: PendingFrame, findings: &Findings) -> Result<Update> {
        let prediction = findings.predict(&self.head)?;
        let reading = Reading { scores: prediction.scores().to_vec(), doubt: prediction.doubt().map(Reason::from) };
        self.last_tagged = Some(TaggedFrame { thumbnail: frame.thumbnail, time: frame.time, reading: reading.clone() });
        let evidence = prediction.evidence().cloned();
        Ok(Update { evidence, ..self.track(reading, frame.is_frozen, frame.time) })
    }

    fn is_frozen(&mut self, frame: Frame, thumbnail: &Thumbnail, now: Duration) -> bool {
        let Some(limit) = self.frozen_after else {
            return false;
        };
        let has_region = self.region().is_some();
        let whole = || if has_region { Thumbnail::of(frame) } else { thumbnail.clone() };
        let frozen_for = self.freeze.frozen_for(thumbnail, whole, now);
        !frozen_for.is_zero() && frozen_for >= limit
    }

    /// Returns the last reading if the picture has not changed since, and the reading is still recent.
    fn reusable_reading(&self, thumbnail: &Thumbnail, now: Duration) -> Option<&Reading> {
        let last = self.last_tagged.as_ref()?;
        let is_recent = now.saturating_sub(last.time) < RETAG_INTERVAL;
        let is_unchanged = last.thumbnail.matches(thumbnail);
        (is_recent && is_unchanged).then_some(&last.reading)
    }

    fn track(&mut self, mut reading: Reading, is_frozen: bool, time: Duration) -> Update {
        if is_frozen {
            reading.doubt = Some(Reason::Frozen);
        }
        let scene = self.tracker.scene_in(&reading);
        Update { event: self.tracker.update(reading, time), scene, evidence: None }
    }

    /// The head in use.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Goes on with another head. If that finds the scene that was last reported, there is no event.
    pub fn replace_head(&mut self, head: Head) {
        self.head = head;
        self.restart();
    }

    /// The part of each frame that the sensor looks at, if not all of it.
    pub fn region(&self) -> Option<Region> {
        self.region.or(self.head.region())
    }

    /// Looks at this part of each frame from now on, in place of the region of this or any later head.
    pub fn look_at(&mut self, region: Region) {
        self.region = Some(region);
        self.restart();
    }

    /// Forgets the recent frames, as it should after a gap. It still knows what it last reported.
    pub fn restart(&mut self) {
        self.tracker.restart(self.head.classes());
        self.last_tagged = None;
    }

    /// What the recent frames show. It may not have held for long enough to be reported.
    pub fn latest(&self) -> Option<&Event> {
        self.tracker.candidate()
    }

    /// Every label with its score smoothed over the recent frames, likeliest first.
    pub fn tags(&self) -> Vec<Tag> {
        Tag::ranked(self.head.classes(), self.tracker.smoothed_scores().unwrap_or_default())
    }

    /// The scene that was last reported, as the latest frame shows it. After a restart, that must first hold again.
    pub fn confirmed(&self) -> Option<&Event> {
        self.tracker.confirmation()
    }

    /// Call this at the end of a recording. If that was too short for any scene to hold, it reports what was shown.
    pub fn end(&mut self) -> Option<Event> {
        self.tracker.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Picture;
    use crate::backbone::BackboneKind;
    use crate::head::tests::with_weights;
    use crate::recipe::{Preset, Recipe};
    use crate::testing::{FakeEngine, fake_pair};

    fn sensor(settings: Settings) -> Sensor {
        let recipe = Recipe::preset(Preset::Fast, &BackboneKind::ALL);
        let weights = vec![1.0; recipe.feature_len()];
        Sensor::new(with_weights(fake_pair(recipe), &weights), settings)
    }

    /// A picture with a grey left half and a grey right half.
    fn halves(left: u8, right: u8) -> Picture {
        let row = [[left; 3 * 48], [right; 3 * 48]].concat();
        Picture::from_rgb(96, 4, row.repeat(4)).unwrap()
    }

    #[test]
    fn still_frames_are_skipped_until_they_are_due_again() {
        let tagger = Tagger::with_engine(Box::new(FakeEngine));
        let mut sensor = sensor(Settings::default());
        let frames = [(0, 0), (2, 1), (100, 2), (100, 3), (100, 12), (200, 13)];
        let tagged = frames.map(|(grey, seconds)| {
            let Step::Run(job, pending) = sensor.begin(&halves(grey, grey), Duration::from_secs(seconds)) else {
                return false;
            };
            let found = tagger.run(vec![job]).wait().unwrap();
            sensor.finish(pending, &found[0]).is_ok()
        });
        assert_eq!(tagged, [true, false, true, false, true, true]);
    }

    #[test]
    fn a_camera_is_frozen_only_while_all_of_its_frame_is_still() {
        let tagger = Tagger::with_engine(Box::new(FakeEngine));
        let mut sensor = sensor(Settings { frozen_after: Some(Duration::from_secs(3)), ..Settings::default() });
        sensor.look_at([0.0, 0.0, 0.25, 1.0].try_into().unwrap());
        let right_halves = [200, 201, 202, 203, 203, 203, 203, 204];
        let mut frozen = Vec::new();
        for (right, seconds) in right_halves.into_iter().zip(0..) {
            let update = sensor.observe(&tagger, &halves(10, right), Duration::from_secs(seconds)).wait().unwrap();
            frozen.push(update.scene == Scene::Unknown(Reason::Frozen));
        }
        assert_eq!(frozen, [false, false, false, false, false, false, true, false]);
    }
}
