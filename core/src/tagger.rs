//! The one way from jobs to an engine.

use std::collections::BTreeMap;

use crate::engine::{CpuEngine, Engine};
use crate::job::{Findings, Job, State, Waiting};
use crate::{Backbone, Frame, Head, Network, Prediction, Result, Ticket};

/// One engine, for any head whose backbones it holds: a picture in, a prediction out. Threads may
/// share it.
pub struct Tagger {
    engine: Box<dyn Engine>,
}

impl Tagger {
    /// Runs these backbones on the CPU. A weight-free head uses none of them.
    pub fn new(backbones: impl IntoIterator<Item = Backbone>) -> Self {
        Self::with_engine(Box::new(CpuEngine::new(&Network::new(backbones))))
    }

    /// Runs on any engine, such as a GPU's.
    pub fn with_engine(engine: Box<dyn Engine>) -> Self {
        Self { engine }
    }

    /// The engine itself, for views that no job has cut.
    pub fn engine(&self) -> &dyn Engine {
        &*self.engine
    }

    /// Scores each of the head's classes, from the head's region of the picture.
    pub fn tag<'h, 'p>(
        &self,
        head: &'h Head,
        picture: impl Into<Frame<'p>>,
    ) -> Ticket<'h, Prediction<'h>> {
        self.run_one(Job::for_head(head, picture), |findings| {
            findings.predict(head)
        })
    }

    /// Like [`Tagger::tag`], with the prediction's [evidence](Prediction::evidence) if the head
    /// [has any](Head::has_evidence). It takes no further pass.
    pub fn explain<'h, 'p>(
        &self,
        head: &'h Head,
        picture: impl Into<Frame<'p>>,
    ) -> Ticket<'h, Prediction<'h>> {
        self.run_one(Job::for_head(head, picture).with_maps(), |findings| {
            findings.predict(head)
        })
    }

    /// The vector that the head reads, from the head's region of the picture. [`Head::retrain`]
    /// learns from these.
    pub fn features<'h, 'p>(
        &self,
        head: &'h Head,
        picture: impl Into<Frame<'p>>,
    ) -> Ticket<'h, Vec<f32>> {
        self.run_one(Job::for_head(head, picture), |findings| {
            findings.features(head.method())
        })
    }

    /// Finishes any number of jobs, and gives their findings in the same order.
    ///
    /// Every other method comes through here. Jobs with the same input side and readout go to the
    /// engine together.
    pub fn run(&self, jobs: Vec<Job>) -> Ticket<'static, Vec<Findings>> {
        let mut found = BTreeMap::new();
        let mut batches = BTreeMap::<_, Batch>::new();
        for (place, Job(state)) in jobs.into_iter().enumerate() {
            match state {
                State::Finished(findings) => {
                    found.insert(place, findings);
                }
                State::Waiting(job) => {
                    let batch = batches.entry((job.side, job.readout)).or_default();
                    batch.places.push(place);
                    batch.jobs.push(job);
                }
            }
        }

        let mut submitted = Vec::new();
        for ((_, readout), batch) in batches {
            let request = Waiting::request(&batch.jobs, readout);
            let reply = self.engine.submit(request.clone());
            submitted.push((batch, request, reply));
        }
        Ticket::new(async move {
            for (batch, request, reply) in submitted {
                let findings = Waiting::absorb(batch.jobs, &request, reply.await?)?;
                found.extend(batch.places.into_iter().zip(findings));
            }
            Ok(found.into_values().collect())
        })
    }

    fn run_one<'a, T>(
        &self,
        job: Job,
        read: impl FnOnce(&Findings) -> Result<T> + Send + 'a,
    ) -> Ticket<'a, T> {
        let found = self.run(vec![job]);
        Ticket::new(async move { read(&found.await?[0]) })
    }
}

/// Jobs that can share a request, and their places among all the jobs.
#[derive(Default)]
struct Batch {
    places: Vec<usize>,
    jobs: Vec<Waiting>,
}
