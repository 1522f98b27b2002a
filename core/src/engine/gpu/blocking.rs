//! A trunk for callers that block, which can start a batch while they wait for the one before.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::kernels::Convolution;
use super::kernels::winograd::Winograd;
use super::trunk::Trunk;
use super::{NO_OVERFLOW, guarded};
use crate::{BackboneId, Engine, Readout, Result, Taps, View};

type Outcome = Result<Option<Vec<Taps>>>;

pub struct Blocking<L> {
    trunk: Trunk<L>,
    queued: VecDeque<(Vec<View>, Started)>,
}

impl<L: Convolution + 'static> Blocking<L> {
    pub fn new(trunk: Trunk<L>) -> Self {
        Self { trunk, queued: VecDeque::new() }
    }

    /// A failure is left for [`Self::read`] to meet again and report.
    pub fn start(&mut self, views: &[&View]) {
        if let Ok(started) = guarded(|| Ok(Started::new(self.trunk.start(views, Readout::Averages)?))) {
            self.queued.push_back((views.iter().copied().cloned().collect(), started));
        }
    }

    /// No taps once a value has overflowed.
    pub fn read(&mut self, views: &[&View], readout: Readout) -> Outcome {
        let is_wanted =
            |(queued, _): &(Vec<View>, _)| readout == Readout::Averages && queued.iter().eq(views.iter().copied());
        let queued = self.queued.iter().position(is_wanted).and_then(|at| self.queued.drain(..=at).next_back());
        match queued {
            Some((_, mut started)) => started.wait().expect("nothing has waited for it"),
            None => guarded(|| pollster::block_on(self.trunk.start(views, readout)?)),
        }
    }
}

impl Engine for Blocking<Winograd> {
    fn backbone(&self) -> BackboneId {
        self.trunk.id
    }

    fn queue(&mut self, views: &[&View]) {
        self.start(views);
    }

    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        Ok(self.read(views, readout)?.expect(NO_OVERFLOW))
    }
}

/// A batch whose read is on the device's queue, ahead of any later batch.
struct Started(Option<Pin<Box<dyn Future<Output = Outcome>>>>);

impl Started {
    fn new(read: impl Future<Output = Outcome> + 'static) -> Self {
        let mut read = Box::pin(read);
        Self(Some(match read.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => Box::pin(std::future::ready(outcome)),
            Poll::Pending => read,
        }))
    }

    fn wait(&mut self) -> Option<Outcome> {
        self.0.take().map(|read| guarded(|| pollster::block_on(read)))
    }
}

impl Drop for Started {
    /// CubeCL would reuse an abandoned read's buffer while it is still mapped.
    fn drop(&mut self) {
        self.wait();
    }
}
