//! Standard output on a thread of its own, so that a reader that stalls holds up neither the camera
//! nor a signal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::io::terminal::{note, print};

const QUEUE: usize = 10_000;
const POLL: Duration = Duration::from_millis(5);
/// How long a stopped run waits for its last lines to be read.
const FAREWELL: Duration = Duration::from_millis(500);

pub struct Printer<'a> {
    lines: SyncSender<String>,
    thread: JoinHandle<Result<()>>,
    stop: &'a AtomicBool,
    is_dropping: AtomicBool,
}

impl<'a> Printer<'a> {
    pub fn start(stop: &'a AtomicBool) -> Self {
        let (lines, queue) = sync_channel::<String>(QUEUE);
        Self {
            lines,
            thread: thread::spawn(move || queue.iter().try_for_each(print)),
            stop,
            is_dropping: false.into(),
        }
    }

    /// With the queue full, a file waits for the reader and a live source loses the line.
    pub fn print(&self, mut line: String, is_live: bool) {
        while let Err(TrySendError::Full(refused)) = self.lines.try_send(line) {
            if is_live || self.stop.load(Ordering::Relaxed) {
                if !self.is_dropping.swap(true, Ordering::Relaxed) {
                    note("Standard output is not being read, so events are being left out of it");
                }
                return;
            }
            line = refused;
            thread::sleep(POLL);
        }
        self.is_dropping.store(false, Ordering::Relaxed);
    }

    /// [`Self::finish`] then says why.
    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) -> Result<()> {
        drop(self.lines);
        let start = Instant::now();
        while !self.thread.is_finished() {
            if self.stop.load(Ordering::Relaxed) && start.elapsed() > FAREWELL {
                return Ok(());
            }
            thread::sleep(POLL);
        }
        self.thread.join().expect("printing does not panic")
    }
}
