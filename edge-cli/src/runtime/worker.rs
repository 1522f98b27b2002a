//! The one owner of an engine. Files, HTTP, cameras and training all give it their jobs, and it
//! runs them in batches.
//!
//! Jobs are served in the order that they arrive. Each caller keeps only a few in the queue, so
//! none can starve another.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow};
use hdf_core::head::Method;
use hdf_core::job::{Findings, Job};
use hdf_core::{Network, Tagger, Ticket};
use tokio::sync::oneshot;

use super::{DeviceChoice, Runtime};
use crate::io::lock;

/// This many views in a batch is enough for the deep layers' weights to be seldom read, and few
/// enough for results to flow steadily.
pub const BATCH_VIEWS: usize = 24;

const STOPPED: &str = "the engine has stopped";

/// Threads may share it. Dropping it waits for the batch in hand.
pub struct Worker {
    runtime: Runtime,
    /// Every backbone that has been added.
    network: Arc<Mutex<Network>>,
    // The queue is declared first so that it closes first, which ends the thread.
    queue: Sender<Order>,
    _thread: JoinOnDrop,
}

/// Jobs that go into one batch together.
struct Order {
    jobs: Vec<Job>,
    /// Where the engine should start, if it has not yet.
    device: DeviceChoice,
    reply: Reply,
}

type Reply = oneshot::Sender<Result<Vec<Findings>>>;

/// The findings of some jobs, once they have been run.
#[must_use]
pub struct Receipt(oneshot::Receiver<Result<Vec<Findings>>>);

impl Receipt {
    pub fn wait(self) -> Result<Vec<Findings>> {
        self.0.blocking_recv().context(STOPPED)?
    }

    /// Like [`Receipt::wait`], for asynchronous code.
    pub async fn arrival(self) -> Result<Vec<Findings>> {
        self.0.await.context(STOPPED)?
    }
}

impl Worker {
    pub(super) fn spawn(
        runtime: Runtime,
        start: impl FnMut(&Network, DeviceChoice) -> Result<Tagger> + Send + 'static,
    ) -> Self {
        let network = Arc::<Mutex<Network>>::default();
        let (queue, orders) = channel();
        let engine = LazyEngine {
            network: Arc::clone(&network),
            start: Box::new(start),
            started: None,
        };
        let thread = thread::spawn(move || {
            serve(
                Queue {
                    orders,
                    waiting: VecDeque::new(),
                },
                engine,
            )
        });
        Self {
            runtime,
            network,
            queue,
            _thread: JoinOnDrop(Some(thread)),
        }
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Finds the backbones that a method needs, so that its jobs can be run from now on.
    pub fn add(&self, method: &Method) -> Result<()> {
        let Some(deep) = method.deep() else {
            return Ok(());
        };
        let mut network = lock(&self.network);
        if deep.backbones().iter().all(|&id| network.holds(id)) {
            return Ok(());
        }
        for backbone in self.runtime.home.backbones().needed_by(deep)? {
            network.add(backbone);
        }
        Ok(())
    }

    /// Starts the engine now for the methods that have been added, and not at their first job.
    pub fn start_engine(&self) -> Result<()> {
        if !lock(&self.network).backbones().is_empty() {
            self.enqueue(Vec::new(), self.runtime.device).wait()?;
        }
        Ok(())
    }

    /// Queues jobs whose methods have been [added](Self::add). They go to the engine together.
    pub fn submit(&self, jobs: Vec<Job>) -> Receipt {
        self.submit_on(self.runtime.device, jobs)
    }

    /// Like [`Worker::submit`], for a caller that knows its work to be too short for a GPU to be
    /// worth starting.
    pub fn submit_on(&self, device: DeviceChoice, jobs: Vec<Job>) -> Receipt {
        if jobs.iter().any(Job::needs_engine) {
            return self.enqueue(jobs, device);
        }
        let (reply, receipt) = oneshot::channel();
        send(
            reply,
            Ok(jobs.into_iter().filter_map(Job::into_findings).collect()),
        );
        Receipt(receipt)
    }

    /// Runs one job, and waits for it.
    pub fn run(&self, job: Job) -> Result<Findings> {
        Ok(self.submit(vec![job]).wait()?.remove(0))
    }

    fn enqueue(&self, jobs: Vec<Job>, device: DeviceChoice) -> Receipt {
        let (reply, receipt) = oneshot::channel();
        // If the thread is gone, the order is dropped and its receipt says so.
        let _ = self.queue.send(Order {
            jobs,
            device,
            reply,
        });
        Receipt(receipt)
    }
}

fn send(reply: Reply, outcome: Result<Vec<Findings>>) {
    // A caller that has failed meanwhile no longer listens.
    let _ = reply.send(outcome);
}

/// The worker's thread, until its queue is closed.
fn serve(mut queue: Queue, mut engine: LazyEngine) {
    let mut next = None;
    loop {
        let Some(batch) = next
            .take()
            .or_else(|| Some(Batch::start(queue.next_batch()?, &mut engine)))
        else {
            return;
        };
        // A GPU goes straight on to a batch that is already submitted. One that is not full may yet
        // grow, so it waits.
        next = queue
            .full_batch()
            .map(|orders| Batch::start(orders, &mut engine));
        batch.finish();
    }
}

struct Queue {
    orders: Receiver<Order>,
    waiting: VecDeque<Order>,
}

impl Queue {
    /// Waits for at least one order, and gives `None` once no more can come.
    fn next_batch(&mut self) -> Option<Vec<Order>> {
        self.take_in_arrivals();
        while self.waiting.is_empty() {
            self.waiting.push_back(self.orders.recv().ok()?);
            self.take_in_arrivals();
        }
        let orders = self.orders_that_fit();
        Some(self.waiting.drain(..orders).collect())
    }

    /// Gives a batch only if more is waiting than fits in one.
    fn full_batch(&mut self) -> Option<Vec<Order>> {
        self.take_in_arrivals();
        let orders = self.orders_that_fit();
        (orders < self.waiting.len()).then(|| self.waiting.drain(..orders).collect())
    }

    fn take_in_arrivals(&mut self) {
        self.waiting.extend(self.orders.try_iter());
        self.waiting.retain(|order| !order.reply.is_closed());
    }

    /// The first order fits however large it is.
    fn orders_that_fit(&self) -> usize {
        let mut views = 0;
        for (place, order) in self.waiting.iter().enumerate() {
            views += order.jobs.iter().map(Job::views).sum::<usize>();
            if views > BATCH_VIEWS && place > 0 {
                return place;
            }
        }
        self.waiting.len()
    }
}

/// Orders that have gone to the engine.
struct Batch {
    /// Each with the number of its jobs.
    replies: Vec<(Reply, usize)>,
    ticket: Result<Ticket<'static, Vec<Findings>>>,
}

impl Batch {
    fn start(orders: Vec<Order>, engine: &mut LazyEngine) -> Self {
        let device = orders
            .first()
            .map_or(DeviceChoice::Cpu, |order| order.device);
        let mut replies = Vec::new();
        let mut jobs = Vec::new();
        for order in orders {
            replies.push((order.reply, order.jobs.len()));
            jobs.extend(order.jobs);
        }
        let ticket = engine.on(device).map(|tagger| tagger.run(jobs));
        Self { replies, ticket }
    }

    fn finish(self) {
        let mut outcome = self.ticket.and_then(|ticket| Ok(ticket.wait()?));
        for (reply, jobs) in self.replies {
            match &mut outcome {
                Ok(findings) => send(reply, Ok(findings.drain(..jobs).collect())),
                Err(error) => send(reply, Err(anyhow!("{error:#}"))),
            }
        }
    }
}

type Start = dyn FnMut(&Network, DeviceChoice) -> Result<Tagger> + Send;

/// An engine that starts when it is needed, and again when it is no longer enough.
struct LazyEngine {
    network: Arc<Mutex<Network>>,
    start: Box<Start>,
    started: Option<Started>,
}

struct Started {
    tagger: Tagger,
    backbones: usize,
    device: DeviceChoice,
}

impl LazyEngine {
    fn on(&mut self, device: DeviceChoice) -> Result<&Tagger> {
        let network = lock(&self.network).clone();
        let backbones = network.backbones().len();
        let is_enough = |started: &Started| {
            // Short work may have been left to the CPU before this longer work came.
            let is_too_slow = started.device == DeviceChoice::Cpu && device != DeviceChoice::Cpu;
            started.backbones == backbones && !is_too_slow
        };
        let started = match self.started.take().filter(is_enough) {
            Some(started) => started,
            None => Started {
                tagger: (self.start)(&network, device)?,
                backbones,
                device,
            },
        };
        Ok(&self.started.insert(started).tagger)
    }
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            // A panic there has been shown, and has failed every receipt.
            let _ = thread.join();
        }
    }
}
