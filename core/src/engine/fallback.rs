//! An engine that hands its work to another, for good, when it fails.

use std::sync::{Arc, Mutex, PoisonError};

use super::{CpuEngine, Engine, Reply, Request};
use crate::{Error, Network, Result, Ticket};

/// The GPU's engine, or the CPU's from the moment that the GPU fails, be that at its start. No
/// request is lost. `report` is told the cause, once.
pub fn with_cpu_fallback(
    network: &Network,
    gpu: Result<Box<dyn Engine>>,
    report: impl Fn(&Error) + Send + Sync + 'static,
) -> Box<dyn Engine> {
    let network = network.clone();
    let on_cpu = move |error: &Error| -> Box<dyn Engine> {
        report(error);
        Box::new(CpuEngine::new(&network))
    };
    match gpu {
        Ok(gpu) => Box::new(Fallback::new(
            gpu,
            |error| matches!(error, Error::Gpu(_)),
            move |error| Ok(on_cpu(error)),
        )),
        Err(error) => on_cpu(&error),
    }
}

type Start = dyn Fn(&Error) -> Result<Box<dyn Engine>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Fallback {
    current: Arc<Mutex<Current>>,
    is_curable: fn(&Error) -> bool,
    start_second: Arc<Start>,
}

#[derive(Clone)]
enum Current {
    First(Arc<dyn Engine>),
    Second(Arc<dyn Engine>),
}

impl Fallback {
    pub fn new(
        first: Box<dyn Engine>,
        is_curable: fn(&Error) -> bool,
        start_second: impl Fn(&Error) -> Result<Box<dyn Engine>> + Send + Sync + 'static,
    ) -> Self {
        let current = Arc::new(Mutex::new(Current::First(first.into())));
        Self {
            current,
            is_curable,
            start_second: Arc::new(start_second),
        }
    }

    fn second(&self, cause: &Error) -> Result<Arc<dyn Engine>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let second = match &*current {
            Current::First(_) => (self.start_second)(cause)?.into(),
            Current::Second(second) => Arc::clone(second),
        };
        *current = Current::Second(Arc::clone(&second));
        Ok(second)
    }
}

impl Engine for Fallback {
    fn submit(&self, request: Request) -> Ticket<'static, Reply> {
        let current = self
            .current
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let first_try = match current {
            Current::First(first) => first.submit(request.clone()),
            Current::Second(second) => return second.submit(request),
        };
        let fallback = self.clone();
        Ticket::new(async move {
            match first_try.await {
                Err(error) if (fallback.is_curable)(&error) => {
                    fallback.second(&error)?.submit(request).await
                }
                outcome => outcome,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::engine::Readout;
    use crate::testing::{family, random_views};

    /// Answers its first request with nothing, refuses its second, and is then lost.
    struct FailingGpu(Arc<AtomicUsize>);

    impl Engine for FailingGpu {
        fn submit(&self, _: Request) -> Ticket<'static, Reply> {
            Ticket::new(std::future::ready(match self.0.fetch_add(1, Relaxed) {
                0 => Ok(Vec::new()),
                1 => Err(Error::Recipe("no fault of the device".to_owned())),
                _ => Err(Error::Gpu("the device was lost".to_owned())),
            }))
        }
    }

    #[test]
    fn a_lost_gpu_costs_no_request_and_is_reported_once() {
        let [backbone, ..] = family();
        let views = random_views(&mut fastrand::Rng::with_seed(0), 32)[..1].to_vec();
        let request = Request {
            views,
            backbones: vec![backbone.id()],
            readout: Readout::Averages,
        };
        let network = Network::new([backbone]);
        let expected = CpuEngine::new(&network)
            .submit(request.clone())
            .wait()
            .unwrap();

        let [calls, reports] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let start = |gpu| {
            let reports = Arc::clone(&reports);
            with_cpu_fallback(&network, gpu, move |_| _ = reports.fetch_add(1, Relaxed))
        };
        let engine = start(Ok(Box::new(FailingGpu(Arc::clone(&calls)))));
        let [sound, refused, lost, queued] = [(); 4]
            .map(|()| engine.submit(request.clone()))
            .map(Ticket::wait);
        assert!(sound.unwrap().is_empty() && matches!(refused, Err(Error::Recipe(_))));
        for reply in [lost, queued, engine.submit(request.clone()).wait()] {
            assert_eq!(reply.unwrap(), expected);
        }
        assert_eq!([&calls, &reports].map(|count| count.load(Relaxed)), [4, 1]);

        assert_eq!(
            start(Err(Error::Gpu("no kernel works".to_owned())))
                .submit(request)
                .wait()
                .unwrap(),
            expected
        );
        assert_eq!(reports.load(Relaxed), 2);
    }
}
