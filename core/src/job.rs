//! One picture's way to the engine. A job runs nothing: [`Tagger::run`](crate::Tagger::run) does
//! that.
//!
//! Every interface makes its jobs here, so this is the only place that crops a picture to its
//! region and checks whether it is blank.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use crate::backbone::BackboneId;
use crate::engine::{Readout, Reply, Request, Taps};
pub use crate::features::Readings;
use crate::findings::Description;
pub use crate::findings::Findings;
use crate::head::Method;
use crate::picture::{Frame, Region, Thumbnail, variation};
pub use crate::recipe::BackboneViews;
use crate::views::{ViewGroup, Views};
#[cfg(feature = "weight-free")]
use crate::weight_free::Canvas;
use crate::{Error, Head, Picture, Result};

/// The views of one picture that the backbones have yet to see, and what is known of the rest.
pub struct Job(pub(crate) State);

pub(crate) enum State {
    Finished(Findings),
    Waiting(Waiting),
}

/// A job that needs an engine.
pub(crate) struct Waiting {
    pub side: usize,
    pub readout: Readout,
    views: Views,
    wanted: Vec<(BackboneViews, BackboneId)>,
    readings: Readings,
    region: Option<Region>,
    is_blank: bool,
}

/// What a job looks at in its picture.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Part {
    /// With none, all of the picture.
    pub region: Option<Region>,
    /// In place of the region as it is, the copy with this number. Copies are out of place
    /// and in other light, and [a camera's head](Head::train_for_camera) learns from them too.
    pub copy: Option<u8>,
}

impl From<Option<Region>> for Part {
    fn from(region: Option<Region>) -> Self {
        Self { region, copy: None }
    }
}

/// The parts of one picture that are wanted, and what is known of it already, such as from a cache.
#[derive(Default)]
pub struct Known {
    /// What [`Findings::is_blank`] gave.
    pub is_blank: Option<bool>,
    /// Each part, with any of what [`Readings::means`] gave for it with the same backbones and the
    /// same side.
    pub parts: Vec<(Part, Means)>,
}

/// The mean taps of some groups of views.
pub type Means = BTreeMap<BackboneViews, Taps>;

impl Job {
    /// For what a head says of a picture. The head's region is cut out here.
    pub fn for_head<'a>(head: &Head, picture: impl Into<Frame<'a>>) -> Self {
        Self::new(head.method(), head.region(), picture)
    }

    /// For a method's features of a part of a picture, such as an optional region.
    pub fn new<'a>(method: &Method, part: impl Into<Part>, picture: impl Into<Frame<'a>>) -> Self {
        let frame = picture.into();
        let is_blank = Thumbnail::of(frame).is_blank();
        Self::knowing(method, part.into(), Means::new(), is_blank, frame)
    }

    /// A job for each part, for what is not `known` yet. `decode` is called only if there is any
    /// such thing.
    pub fn resume<P: Borrow<Picture>, E>(
        method: &Method,
        mut known: Known,
        decode: impl FnOnce() -> std::result::Result<P, E>,
    ) -> std::result::Result<Vec<Self>, E> {
        for (_, means) in &mut known.parts {
            means.retain(|_, taps| taps.is_sound(Readout::Averages));
        }
        let passes = method.deep().map(|deep| deep.passes());
        let is_complete = |means: &Means| {
            passes
                .as_ref()
                .is_some_and(|passes| passes.iter().all(|(views, _)| means.contains_key(views)))
        };
        let mut jobs = Vec::new();
        if let Some(is_blank) = known.is_blank
            && known.parts.iter().all(|(_, means)| is_complete(means))
        {
            for (Part { region, .. }, means) in known.parts {
                let description = Description::Readings(Readings {
                    means,
                    ..Readings::default()
                });
                jobs.push(Self(State::Finished(Findings {
                    region,
                    is_blank,
                    description,
                })));
            }
            return Ok(jobs);
        }
        let picture = decode()?;
        let frame = Frame::from(picture.borrow());
        let is_blank = known
            .is_blank
            .unwrap_or_else(|| Thumbnail::of(frame).is_blank());
        for (part, means) in known.parts {
            jobs.push(Self::knowing(method, part, means, is_blank, frame));
        }
        Ok(jobs)
    }

    /// `is_blank` is of the whole frame, since a small region can be plain in a picture that is
    /// perfectly good.
    pub(crate) fn knowing(
        method: &Method,
        part: Part,
        means: Means,
        is_blank: bool,
        frame: Frame,
    ) -> Self {
        /// No method reads more detail than a copy of this size has.
        const LONGEST_COPY: usize = 1024;
        let region = part.region;
        let longest = method
            .deep()
            .map_or(LONGEST_COPY, |deep| 2 * deep.recipe().side);
        let copy = part
            .copy
            .map(|number| variation::copy_of(frame, region, number, longest));
        let crop = copy
            .as_ref()
            .map_or_else(|| frame.within(region), |copy| copy.within(None));
        let finished = |description| {
            Self(State::Finished(Findings {
                region,
                is_blank,
                description,
            }))
        };
        match method {
            #[cfg(feature = "weight-free")]
            Method::WeightFree(encoder) => {
                finished(Description::Encoded(encoder.encode(&Canvas::of(crop))))
            }
            Method::Deep(deep) => {
                let mut wanted = deep.passes();
                wanted.retain(|(views, _)| !means.contains_key(views));
                let readings = Readings {
                    means,
                    ..Readings::default()
                };
                if wanted.is_empty() {
                    return finished(Description::Readings(readings));
                }
                let is_wanted =
                    |group: &ViewGroup| wanted.iter().any(|(views, _)| views.group == *group);
                let groups: Vec<_> = ViewGroup::ALL.into_iter().filter(is_wanted).collect();
                Self(State::Waiting(Waiting {
                    side: deep.recipe().side,
                    readout: Readout::Averages,
                    views: deep.recipe().cut(crop, &groups),
                    wanted,
                    readings,
                    region,
                    is_blank,
                }))
            }
        }
    }

    /// Asks for the backbones' whole maps, from which a prediction's evidence is drawn.
    pub fn with_maps(mut self) -> Self {
        if let State::Waiting(waiting) = &mut self.0 {
            waiting.readout = Readout::Maps;
        }
        self
    }

    /// How many views an engine has yet to see.
    pub fn views(&self) -> usize {
        match &self.0 {
            State::Finished(_) => 0,
            State::Waiting(waiting) => waiting.views.values().map(Vec::len).sum(),
        }
    }

    /// Whether any view is still wanted.
    pub fn needs_engine(&self) -> bool {
        self.views() > 0
    }

    /// The findings, if the job needs no engine.
    pub fn into_findings(self) -> Option<Findings> {
        match self.0 {
            State::Finished(findings) => Some(findings),
            State::Waiting(_) => None,
        }
    }
}

impl Waiting {
    /// One request for all these jobs, so that the deep layers' weights are read once.
    pub fn request(jobs: &[Self], readout: Readout) -> Request {
        let mut views = Vec::new();
        let mut backbones = Vec::new();
        for job in jobs {
            views.extend(job.views.values().flatten().cloned());
            for (_, backbone) in &job.wanted {
                if !backbones.contains(backbone) {
                    backbones.push(*backbone);
                }
            }
        }
        Request {
            views,
            backbones,
            readout,
        }
    }

    /// Takes in the reply to that request.
    pub fn absorb(jobs: Vec<Self>, asked: &Request, reply: Reply) -> Result<Vec<Findings>> {
        let is_sound = |view: &Vec<Taps>| {
            view.len() == asked.backbones.len()
                && view.iter().all(|taps| taps.is_sound(asked.readout))
        };
        if reply.len() != asked.views.len() || !reply.iter().all(is_sound) {
            return Err(Error::Taps);
        }
        let mut rest = &reply[..];
        Ok(jobs
            .into_iter()
            .map(|job| job.finish(&asked.backbones, &mut rest))
            .collect())
    }

    /// Takes its own views' taps from the front of `reply`.
    fn finish(mut self, backbones: &[BackboneId], reply: &mut &[Vec<Taps>]) -> Findings {
        for &group in self.views.keys() {
            let seen = reply
                .split_off(..group.count())
                .expect("the reply has every view");
            for &(views, backbone) in self.wanted.iter().filter(|(views, _)| views.group == group) {
                let place = backbones
                    .iter()
                    .position(|&id| id == backbone)
                    .expect("the request names it");
                let taps: Vec<_> = seen.iter().map(|view| view[place].clone()).collect();
                self.readings.means.insert(views, Taps::mean(&taps));
                if self.readout == Readout::Maps {
                    self.readings.maps.insert(views, taps);
                }
            }
        }
        Findings {
            region: self.region,
            is_blank: self.is_blank,
            description: Description::Readings(self.readings),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tagger;
    use crate::backbone::BackboneKind;
    use crate::engine::Engine;
    use crate::recipe::{Preset, Recipe, Tap};
    use crate::testing::{FakeEngine, fake_pair};

    fn flat(colour: [u8; 3]) -> Picture {
        Picture::from_rgb(8, 8, colour.repeat(64)).unwrap()
    }

    fn recipe(preset: Preset) -> Recipe {
        Recipe::preset(preset, &BackboneKind::ALL)
    }

    fn method(preset: Preset) -> Method {
        Method::Deep(fake_pair(recipe(preset)))
    }

    fn run(jobs: Vec<Job>) -> Vec<Readings> {
        let found = Tagger::with_engine(Box::new(FakeEngine))
            .run(jobs)
            .wait()
            .unwrap();
        found
            .iter()
            .map(|findings| findings.readings().unwrap().clone())
            .collect()
    }

    fn waiting(job: Job) -> Waiting {
        let State::Waiting(waiting) = job.0 else {
            panic!("the job is finished")
        };
        waiting
    }

    #[test]
    fn streams_come_as_op_ow_sp_sw_and_parts_are_averaged_evenly() {
        let job = || Job::new(&method(Preset::Paper), None, &flat([200, 0, 0]));
        let raw = run(vec![job()])[0].raw(&recipe(Preset::Paper)).unwrap();
        let request = Waiting::request(&[waiting(job())], Readout::Averages);
        let views = FakeEngine.submit(request).wait().unwrap();
        let red = views[1..]
            .iter()
            .map(|taps| taps[0][Tap::Pool5][0])
            .sum::<f32>()
            / 20.0;
        assert!(red < 190.0);
        for (stream, expected) in [red, 200.0, red + 100.0, 300.0].into_iter().enumerate() {
            assert!((raw[stream * 512] - expected).abs() < 1e-3);
        }
    }

    #[test]
    fn only_what_is_not_known_is_run_and_jobs_share_a_request() {
        let picture = flat([1, 2, 3]);
        let fresh = |preset| run(vec![Job::new(&method(preset), None, &picture)]).remove(0);
        assert!(fresh(Preset::Balanced).raw(&recipe(Preset::Paper)).is_err());
        let known = |preset| Known {
            is_blank: Some(true),
            parts: vec![(Part::default(), fresh(preset).means)],
        };
        let resume = |preset, known| {
            Job::resume(&method(preset), known, || Ok::<_, ()>(&picture))
                .unwrap()
                .remove(0)
        };

        let never_decoded = || Err::<Picture, _>("it is not decoded");
        let all_known = Job::resume(&method(Preset::Fast), known(Preset::Fast), never_decoded)
            .unwrap()
            .remove(0);
        let shapes = || resume(Preset::Paper, known(Preset::Balanced));
        let scene = || {
            let mut of_object = known(Preset::Fast);
            of_object.parts[0]
                .1
                .retain(|views, _| views.kind == BackboneKind::Object);
            resume(Preset::Fast, of_object)
        };
        assert_eq!(
            [scene().views(), all_known.views(), shapes().views()],
            [1, 0, 16]
        );
        let alone = Waiting::request(&[waiting(scene())], Readout::Averages);
        assert_eq!(alone.backbones.len(), 1);
        let shared = Waiting::request(&[waiting(scene()), waiting(shapes())], Readout::Averages);
        assert_eq!((shared.views.len(), shared.backbones.len()), (17, 2));

        let resumed = run(vec![scene(), all_known, shapes()]);
        for (resumed, preset) in resumed
            .iter()
            .zip([Preset::Fast, Preset::Fast, Preset::Paper])
        {
            assert_eq!(resumed.means(), fresh(preset).means());
        }
    }

    #[test]
    fn a_plain_region_of_a_good_picture_is_not_blank() {
        let picture = crate::testing::street(1, (0, 0), 1.0);
        let speck = Region::try_from([0.5, 0.5, 0.001, 0.001]).ok();
        assert!(!waiting(Job::new(&method(Preset::Fast), speck, &picture)).is_blank);
        assert!(waiting(Job::new(&method(Preset::Fast), speck, &flat([9; 3]))).is_blank);
    }

    #[test]
    fn jobs_of_several_sides_keep_their_order() {
        let job = |(side, red)| {
            let method = Method::Deep(fake_pair(Recipe {
                side,
                ..recipe(Preset::Fast)
            }));
            Job::new(&method, None, &flat([red, 0, 0]))
        };
        let readings = run([(64, 1), (32, 2), (64, 3)].map(job).into());
        let reds = readings
            .iter()
            .map(|readings| readings.raw(&recipe(Preset::Fast)).unwrap()[0]);
        assert!(reds.eq([1.0, 2.0, 3.0]));
    }

    #[test]
    fn a_reply_of_another_shape_is_refused() {
        let faults: [fn(&mut Reply); 4] = [
            |reply| drop(reply.pop()),
            |reply| drop(reply[2].pop()),
            |reply| reply[0][1][Tap::Pool4].clear(),
            |reply| reply[4][0][Tap::Pool5][7] = f32::NAN,
        ];
        for fault in faults {
            for readout in [Readout::Averages, Readout::Maps] {
                let jobs = vec![waiting(Job::new(
                    &method(Preset::Balanced),
                    None,
                    &flat([9; 3]),
                ))];
                let request = Waiting::request(&jobs, readout);
                let mut reply = FakeEngine.submit(request.clone()).wait().unwrap();
                fault(&mut reply);
                assert!(matches!(
                    Waiting::absorb(jobs, &request, reply),
                    Err(Error::Taps)
                ));
            }
        }
    }
}
