//! Threads that work on pictures ahead of whoever takes the results, which keep their order.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel, sync_channel};

use anyhow::{Context, Result};

use crate::io::terminal;

/// Each thread holds one full-size picture at a time.
const MOST_DECODERS: usize = 8;

/// How many pictures are decoded at once.
pub fn decoders() -> usize {
    rayon::current_num_threads().min(MOST_DECODERS)
}

/// Hands each input's index and result to `receive`, in order, and returns how many inputs failed.
pub fn run<Input: Sync, T: Send>(
    inputs: &[Input],
    work: impl Fn(&Input) -> Result<T> + Sync,
    mut receive: impl FnMut(usize, Result<T>) -> Result<()>,
) -> Result<usize> {
    const AHEAD: usize = 16;
    let bar = terminal::progress("Reading pictures", inputs.len());
    let mut failed = 0;
    let work_on = |&index: &usize| work(&inputs[index]);
    in_order(
        queue_of(0..inputs.len()),
        AHEAD,
        work_on,
        |index, result| {
            failed += usize::from(result.is_err());
            receive(index, result)?;
            bar.inc(1);
            Ok(())
        },
    )?;
    Ok(failed)
}

/// A queue of tasks that are all known from the start.
pub fn queue_of<T>(tasks: impl IntoIterator<Item = T>) -> Receiver<T> {
    let (sender, queue) = channel();
    for task in tasks {
        sender.send(task).expect("the queue is held here");
    }
    queue
}

/// Does the `work` of each task on other threads, and hands the outcomes to `receive` in order.
///
/// Up to `ahead` outcomes are held, beside those that are being worked on. An outcome never waits
/// for a task that has yet to arrive.
pub fn in_order<Task: Send, Outcome: Send>(
    tasks: Receiver<Task>,
    ahead: usize,
    work: impl Fn(&Task) -> Outcome + Sync,
    mut receive: impl FnMut(Task, Outcome) -> Result<()>,
) -> Result<()> {
    let threads = decoders();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?;
    let work = &work;
    pool.in_place_scope_fifo(|scope| {
        let start = |task| {
            let (sender, result) = sync_channel(1);
            scope.spawn_fifo(move |_| {
                let outcome = work(&task);
                // Whoever wanted it may have stopped.
                let _ = sender.send((task, outcome));
            });
            result
        };
        let mut started = VecDeque::new();
        loop {
            if started.is_empty() {
                let Ok(task) = tasks.recv() else {
                    return Ok(());
                };
                started.push_back(start(task));
            }
            let free_places = ahead + threads - started.len();
            started.extend(tasks.try_iter().take(free_places).map(start));
            let oldest = started.pop_front().expect("one was started above");
            let (task, outcome) = oldest
                .recv()
                .context("a thread that reads pictures has stopped")?;
            receive(task, outcome)?;
        }
    })
}
