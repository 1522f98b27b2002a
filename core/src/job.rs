//! One picture's way from views to readings. A job runs nothing: a [`Tagger`](crate::Tagger) takes it to an engine.

use std::borrow::Borrow;

use crate::backbone::{BackboneId, BackboneKind};
use crate::engine::{Readout, Reply, Request, Taps};
pub use crate::features::{Readings, Sighting};
use crate::head::Deep;
use crate::views::{ViewGroup, Views};
use crate::{Error, Picture, Result};

/// The views of one picture that the backbones have yet to see, and what is known of the rest.
pub struct Job {
    pub(crate) side: usize,
    views: Views,
    wanted: Vec<(Sighting, BackboneId)>,
    readings: Readings,
}

impl Job {
    /// For all the views of a recipe.
    pub fn new(deep: &Deep, picture: &Picture) -> Self {
        let Ok(job) = Self::resume(deep, |_, _| None, || Ok::<_, std::convert::Infallible>(picture));
        job
    }

    /// For the views that `recall` has no mean taps of. The picture is asked for only if there are any.
    pub fn resume<P: Borrow<Picture>, E>(
        deep: &Deep,
        mut recall: impl FnMut(Sighting, BackboneId) -> Option<Taps>,
        picture: impl FnOnce() -> std::result::Result<P, E>,
    ) -> std::result::Result<Self, E> {
        let mut job =
            Self { side: deep.recipe().side, views: Views::new(), wanted: Vec::new(), readings: Readings::default() };
        for (kind, backbone) in deep.needs() {
            for sighting in deep.recipe().sightings().filter(|sighting| sighting.0 == kind) {
                match recall(sighting, backbone).filter(|taps| taps.is_sound(Readout::Averages)) {
                    Some(taps) => _ = job.readings.means.insert(sighting, taps),
                    None => job.wanted.push((sighting, backbone)),
                }
            }
        }
        if job.needs_engine() {
            let groups: Vec<_> = ViewGroup::ALL.into_iter().filter(|&group| job.wanting(group).count() > 0).collect();
            job.views = deep.recipe().cut(picture()?.borrow(), &groups);
        }
        Ok(job)
    }

    /// Whether any view is still wanted.
    pub fn needs_engine(&self) -> bool {
        !self.wanted.is_empty()
    }

    fn wanting(&self, group: ViewGroup) -> impl Iterator<Item = (BackboneKind, BackboneId)> {
        self.wanted.iter().filter(move |((_, of), _)| *of == group).map(|&((kind, _), backbone)| (kind, backbone))
    }

    /// One request for all the jobs, so that the deep layers' weights are read once.
    pub(crate) fn request(jobs: &[Self], readout: Readout) -> Request {
        let mut backbones = Vec::new();
        for &(_, backbone) in jobs.iter().flat_map(|job| &job.wanted) {
            if !backbones.contains(&backbone) {
                backbones.push(backbone);
            }
        }
        Request {
            views: jobs.iter().flat_map(|job| job.views.values().flatten()).cloned().collect(),
            backbones,
            readout,
        }
    }

    /// Takes in the reply to that request.
    pub(crate) fn absorb(jobs: Vec<Self>, asked: &Request, reply: Reply) -> Result<Vec<Readings>> {
        let is_sound = |view: &Vec<Taps>| {
            view.len() == asked.backbones.len() && view.iter().all(|taps| taps.is_sound(asked.readout))
        };
        if reply.len() != asked.views.len() || !reply.iter().all(is_sound) {
            return Err(Error::Taps);
        }
        let mut reply = reply.into_iter();
        let finish = |mut job: Self| {
            let mut readings = std::mem::take(&mut job.readings);
            for &group in job.views.keys() {
                let seen: Vec<_> = reply.by_ref().take(group.count()).collect();
                for (kind, backbone) in job.wanting(group) {
                    let at = asked.backbones.iter().position(|&id| id == backbone).expect("the request names it");
                    let views: Vec<_> = seen.iter().map(|view| view[at].clone()).collect();
                    readings.means.insert((kind, group), Taps::mean(&views));
                    if asked.readout == Readout::Maps {
                        readings.maps.insert((kind, group), views);
                    }
                }
            }
            readings
        };
        Ok(jobs.into_iter().map(finish).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tagger;
    use crate::engine::Engine;
    use crate::recipe::{Preset, Recipe, Tap};
    use crate::testing::{FakeEngine, fake_pair};

    fn flat(colour: [u8; 3]) -> Picture {
        Picture::from_rgb(8, 8, colour.repeat(64)).unwrap()
    }

    fn of(preset: Preset) -> Deep {
        fake_pair(Recipe::preset(preset, &BackboneKind::ALL))
    }

    fn run(jobs: Vec<Job>) -> Vec<Readings> {
        Tagger::with_engine(Box::new(FakeEngine)).run(jobs).wait().unwrap()
    }

    #[test]
    fn streams_come_as_op_ow_sp_sw_and_parts_are_averaged_evenly() {
        let (deep, picture) = (of(Preset::Paper), flat([200, 0, 0]));
        let raw = run(vec![Job::new(&deep, &picture)])[0].raw(deep.recipe()).unwrap();
        let views = FakeEngine.submit(Job::request(&[Job::new(&deep, &picture)], Readout::Averages)).wait().unwrap();
        let red = views[1..].iter().map(|taps| taps[0][Tap::Pool5][0]).sum::<f32>() / 20.0;
        assert!(red < 190.0);
        for (stream, expected) in [red, 200.0, red + 100.0, 300.0].into_iter().enumerate() {
            assert!((raw[stream * 512] - expected).abs() < 1e-3);
        }
    }

    #[test]
    fn only_what_is_not_recalled_is_run_and_jobs_share_a_request() {
        let (paper, picture) = (of(Preset::Paper), flat([1, 2, 3]));
        let known = run(vec![Job::new(&of(Preset::Balanced), &picture)]).remove(0);
        assert!(known.raw(paper.recipe()).is_err());
        let recall = |sighting, _| known.means().get(&sighting).cloned();
        let all_known = Job::resume(&of(Preset::Fast), recall, || Err::<Picture, _>("it is not decoded")).unwrap();
        let shapes = Job::resume(&paper, recall, || Ok::<_, ()>(&picture)).unwrap();
        let of_object = |sighting: Sighting, id| recall(sighting, id).filter(|_| sighting.0 == BackboneKind::Object);
        let scene = Job::resume(&of(Preset::Fast), of_object, || Ok::<_, ()>(&picture)).unwrap();

        let jobs = vec![scene, all_known, shapes];
        let sizes =
            |jobs| Some(Job::request(jobs, Readout::Averages)).map(|asked| (asked.views.len(), asked.backbones.len()));
        assert_eq!([&jobs[..1], &jobs[1..2], &jobs].map(sizes), [(1, 1), (0, 0), (17, 2)].map(Some));
        let fresh = run(vec![Job::new(&of(Preset::Fast), &picture), Job::new(&paper, &picture)]);
        for (resumed, fresh) in run(jobs).iter().zip([0, 0, 1].map(|at| &fresh[at])) {
            assert_eq!(resumed.means(), fresh.means());
        }
    }

    #[test]
    fn jobs_of_several_sides_keep_their_order() {
        let job = |(side, red)| {
            Job::new(&fake_pair(Recipe { side, ..of(Preset::Fast).recipe().clone() }), &flat([red, 0, 0]))
        };
        let readings = run([(64, 1), (32, 2), (64, 3)].map(job).into());
        let reds = readings.iter().map(|readings| readings.raw(of(Preset::Fast).recipe()).unwrap()[0]);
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
        for (fault, readout) in
            faults.into_iter().flat_map(|fault| [(fault, Readout::Averages), (fault, Readout::Maps)])
        {
            let jobs = vec![Job::new(&of(Preset::Balanced), &flat([9; 3]))];
            let request = Job::request(&jobs, readout);
            let mut reply = FakeEngine.submit(request.clone()).wait().unwrap();
            fault(&mut reply);
            assert!(matches!(Job::absorb(jobs, &request, reply), Err(Error::Taps)));
        }
    }
}
