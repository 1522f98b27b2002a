//! Threads that work on pictures ahead of whoever takes the results, which keep their order.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel, sync_channel};

use anyhow::Result;
use hdf_core::weight_free::Canvas;

use crate::io::inputs::Input;
use crate::io::terminal;

/// Each holds one full-size picture at a time.
const MOST_DECODERS: usize = 8;

pub fn canvas(input: &Input) -> Result<Canvas> {
    Ok(Canvas::of(&*input.picture()?))
}

/// Hands each input's index and result to `receive`, in order, and returns how many inputs failed.
pub fn run<T: Send>(
    inputs: &[Input],
    work: impl Fn(&Input) -> Result<T> + Sync,
    mut receive: impl FnMut(usize, Result<T>) -> Result<()>,
) -> Result<usize> {
    const WAITING: usize = 16;
    let (bar, mut failed) = (terminal::progress("Reading pictures", inputs.len()), 0);
    ahead(
        queue_of(0..inputs.len()),
        WAITING,
        |&index| work(&inputs[index]),
        |results| {
            while let Some((index, result)) = results.wait() {
                failed += usize::from(result.is_err());
                receive(index, result)?;
                bar.inc(1);
            }
            Ok(failed)
        },
    )
}

/// Tasks that are all known from the start.
pub fn queue_of<T>(tasks: impl IntoIterator<Item = T>) -> Receiver<T> {
    let (sender, queue) = channel();
    tasks.into_iter().for_each(|task| sender.send(task).expect("the queue is held here"));
    queue
}

/// Up to `waiting` results are held, beside those being worked on.
pub fn ahead<Task: Send, Outcome: Send, End>(
    tasks: Receiver<Task>,
    waiting: usize,
    work: impl Fn(&Task) -> Outcome + Sync,
    take: impl FnOnce(&mut Results<Task, Outcome>) -> Result<End>,
) -> Result<End> {
    let (threads, work) = (rayon::current_num_threads().min(MOST_DECODERS), &work);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.in_place_scope_fifo(|scope| {
        let start = &|task| {
            let (sender, result) = sync_channel(1);
            scope.spawn_fifo(move |_| {
                let outcome = work(&task);
                // Whoever wanted it may have stopped.
                let _ = sender.send((task, outcome));
            });
            result
        };
        take(&mut Results { tasks, start, started: VecDeque::new(), most: waiting + threads })
    })
}

pub struct Results<'a, Task, Outcome> {
    tasks: Receiver<Task>,
    start: &'a dyn Fn(Task) -> Receiver<(Task, Outcome)>,
    started: VecDeque<Receiver<(Task, Outcome)>>,
    most: usize,
}

impl<Task, Outcome> Results<'_, Task, Outcome> {
    /// The next, or `None` once no more tasks can come.
    pub fn wait(&mut self) -> Option<(Task, Outcome)> {
        if self.started.is_empty() {
            self.started.push_back((self.start)(self.tasks.recv().ok()?));
        }
        self.take(|result| result.recv().ok())
    }

    /// The next, if it is done.
    pub fn ready(&mut self) -> Option<(Task, Outcome)> {
        self.take(|result| result.try_recv().ok())
    }

    fn take<T>(&mut self, from: impl Fn(&Receiver<(Task, Outcome)>) -> Option<T>) -> Option<T> {
        self.started.extend(self.tasks.try_iter().take(self.most + 1 - self.started.len()).map(self.start));
        from(self.started.front()?).inspect(|_| drop(self.started.pop_front()))
    }
}
