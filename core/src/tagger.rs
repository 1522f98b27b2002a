use std::collections::BTreeMap;

use crate::engine::{CpuEngine, Engine, Readout};
use crate::head::{Evidence, Method};
use crate::job::{Job, Readings};
#[cfg(feature = "weight-free")]
use crate::weight_free::Canvas;
use crate::{Backbone, Head, Network, Picture, Prediction, Ticket};

/// One engine, for any head whose backbones it holds: a picture in, a prediction out. Threads may share it.
pub struct Tagger {
    engine: Box<dyn Engine>,
}

impl Tagger {
    /// On the CPU. A weight-free head needs no backbones.
    pub fn new(backbones: impl IntoIterator<Item = Backbone>) -> Self {
        Self::with_engine(Box::new(CpuEngine::new(&Network::new(backbones))))
    }

    /// On any engine, such as a GPU's.
    pub fn with_engine(engine: Box<dyn Engine>) -> Self {
        Self { engine }
    }

    /// For views that no job has cut.
    pub fn engine(&self) -> &dyn Engine {
        &*self.engine
    }

    /// A score for each of the head's classes, from the head's region of the picture.
    pub fn tag<'a>(&self, head: &'a Head, picture: &Picture) -> Ticket<'a, Prediction<'a>> {
        let picture = picture.within(head.region());
        let (features, is_blank) = (self.features(head.method(), &picture), picture.is_blank());
        Ticket::new(async move { Ok(head.predict(&features.await?)?.with_blank(is_blank)) })
    }

    /// The same from the same passes, with its [evidence](Prediction::evidence) if the head [has any](Head::has_evidence).
    pub fn explain<'a>(&self, head: &'a Head, picture: &Picture) -> Ticket<'a, Prediction<'a>> {
        let Some((deep, linear)) = head.deep_and_linear() else { return self.tag(head, picture) };
        let picture = picture.within(head.region());
        let (readings, is_blank) = (self.submit(vec![Job::new(deep, &picture)], Readout::Maps), picture.is_blank());
        Ticket::new(async move {
            let readings = &readings.await?[0];
            let prediction = head.predict(&readings.features(deep.recipe())?)?.with_blank(is_blank);
            let evidence = Evidence::new(deep.recipe(), linear.weights_of(prediction.class()), readings)?;
            Ok(prediction.with_evidence(evidence))
        })
    }

    /// The vector that a head with this method reads.
    pub fn features<'a>(&self, method: &'a Method, picture: &Picture) -> Ticket<'a, Vec<f32>> {
        match method {
            Method::Deep(deep) => {
                let readings = self.run(vec![Job::new(deep, picture)]);
                Ticket::new(async move { readings.await?[0].features(deep.recipe()) })
            }
            #[cfg(feature = "weight-free")]
            Method::WeightFree(encoder) => Ticket::new(std::future::ready(Ok(encoder.encode(&Canvas::of(picture))))),
        }
    }

    /// The readings of many pictures, from one request to the engine for each input side among them.
    pub fn run(&self, jobs: Vec<Job>) -> Ticket<'static, Vec<Readings>> {
        let mut by_side = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        jobs.into_iter().enumerate().for_each(|(at, job)| by_side.entry(job.side).or_default().extend([(at, job)]));
        let submit = |(places, jobs)| (places, self.submit(jobs, Readout::Averages));
        let batches: Vec<_> = by_side.into_values().map(submit).collect();
        Ticket::new(async move {
            let mut readings = BTreeMap::new();
            for (places, batch) in batches {
                readings.extend(places.into_iter().zip(batch.await?));
            }
            Ok(readings.into_values().collect())
        })
    }

    fn submit(&self, jobs: Vec<Job>, readout: Readout) -> Ticket<'static, Vec<Readings>> {
        let request = Job::request(&jobs, readout);
        let reply = (!request.views.is_empty()).then(|| self.engine.submit(request.clone()));
        Ticket::new(async move {
            let reply = if let Some(reply) = reply { reply.await? } else { Vec::new() };
            Job::absorb(jobs, &request, reply)
        })
    }
}
