//! From files to readings: threads decode ahead while the engine runs, and results keep input order.

use std::ops::Range;
use std::sync::mpsc::{Receiver, sync_channel};

use anyhow::Result;
use hdf_core::head::Deep;
use hdf_core::job::{Job, Readings, Sighting};
use hdf_core::{Tagger, Ticket};

use super::Extracted;
use crate::io::inputs::{ContentHash, Input};
use crate::io::terminal::{self, count, note};
use crate::store::{Cache, Key};

/// Each holds one full-size picture at a time.
pub const MOST_DECODERS: usize = 8;
/// Enough views in a batch that the deep layers' weights are seldom read, and few enough that
/// results flow steadily.
const BATCH_VIEWS: usize = 24;

pub struct Pipeline<'a> {
    pub deep: &'a Deep,
    pub hashes: bool,
    pub cache: Option<Cache>,
}

/// What is known of a picture beside its job.
struct Slip {
    hash: Option<ContentHash>,
    is_blank: bool,
    uncached: Vec<(Sighting, Key)>,
}

/// Pictures that have been submitted. The ticket has readings for those that could be read.
struct Batch {
    slips: Vec<Result<Slip>>,
    ticket: Ticket<'static, Vec<Readings>>,
}

impl Pipeline<'_> {
    /// `start` is called when a picture first needs an engine, with the number of pictures that are left.
    pub fn run(
        &self,
        inputs: &[Input],
        start: impl FnOnce(usize) -> Result<Tagger>,
        mut receive: impl FnMut(usize, Result<Extracted>) -> Result<()>,
    ) -> Result<usize> {
        let decoders = rayon::current_num_threads().min(MOST_DECODERS);
        let batch_len = (BATCH_VIEWS / self.deep.recipe().views()).max(1);
        let bar = terminal::progress("Reading pictures", inputs.len());
        let (mut done, mut failed, mut computed) = (0, 0, 0);
        let (mut start, mut tagger) = (Some(start), Tagger::new([]));
        let mut submit = |first: usize, prepared: Vec<Result<(Job, Slip)>>| {
            let mut jobs = Vec::new();
            let mut take_job = |(job, slip)| {
                jobs.push(job);
                slip
            };
            let slips = prepared.into_iter().map(|item| item.map(&mut take_job)).collect();
            let unread = jobs.iter().filter(|job| job.needs_engine()).count();
            if let Some(start) = start.take_if(|_| unread > 0) {
                tagger = start(inputs.len() - first)?;
            }
            computed += unread;
            anyhow::Ok(Batch { slips, ticket: tagger.run(jobs) })
        };

        std::thread::scope(|scope| {
            // Decoder k takes inputs k, k + n, ..., so reading their queues in turn restores the order.
            let spawn_decoder = |first: usize| {
                let (sender, queue) = sync_channel(batch_len.div_ceil(decoders));
                let share = inputs.iter().skip(first).step_by(decoders);
                scope.spawn(move || share.map(|input| self.prepare(input)).all(|item| sender.send(item).is_ok()));
                queue
            };
            let queues: Vec<_> = (0..decoders).map(spawn_decoder).collect();
            let mut ahead = None;
            while done < inputs.len() {
                let batch = ahead.take().map_or_else(|| submit(done, next_batch(&queues, done, batch_len)?), Ok)?;
                // A GPU goes straight on to these, while this thread deals with the batch's results.
                let next = done + batch.slips.len();
                let decoded: Vec<_> = ready(&queues, next..next + batch_len).collect();
                ahead = (!decoded.is_empty()).then(|| submit(next, decoded)).transpose()?;

                let mut readings = batch.ticket.wait()?.into_iter();
                for slip in batch.slips {
                    failed += usize::from(slip.is_err());
                    receive(done, slip.map(|slip| self.finish(slip, readings.next().expect("one for each job"))))?;
                    done += 1;
                    bar.inc(1);
                }
            }
            anyhow::Ok(())
        })?;

        drop(bar);
        if self.cache.is_some() {
            note(format_args!(
                "Extracted {}; {} came from the cache",
                count(computed, "picture"),
                done - failed - computed
            ));
        }
        Ok(failed)
    }

    /// Looks a picture up in the cache, and cuts whatever views that leaves.
    fn prepare(&self, input: &Input) -> Result<(Job, Slip)> {
        let (mut file, recipe) = (input.open()?, self.deep.recipe());
        let mut slip =
            Slip { hash: self.hashes.then(|| file.hash()).transpose()?, is_blank: false, uncached: Vec::new() };
        let recall = |sighting: Sighting, backbone| {
            let key = Key { picture: slip.hash?, backbone, side: recipe.side, grey: recipe.grey, group: sighting.1 };
            let taps = self.cache.as_ref()?.get(&key);
            slip.uncached.extend(taps.is_none().then_some((sighting, key)));
            taps
        };
        let decode = || file.decode().inspect(|picture| slip.is_blank = !self.hashes && picture.is_blank());
        Ok((Job::resume(self.deep, recall, decode)?, slip))
    }

    fn finish(&self, slip: Slip, readings: Readings) -> Extracted {
        if let Some(cache) = &self.cache {
            slip.uncached.iter().for_each(|(sighting, key)| cache.put(key, &readings.means()[sighting]));
        }
        Extracted { readings, hash: slip.hash, is_blank: slip.is_blank }
    }
}

/// Waits for one item, and adds those that are ready behind it.
fn next_batch<T>(queues: &[Receiver<T>], next: usize, most: usize) -> Result<Vec<T>> {
    let first = queues[next % queues.len()].recv()?;
    Ok(std::iter::once(first).chain(ready(queues, next + 1..next + most)).collect())
}

fn ready<T>(queues: &[Receiver<T>], wanted: Range<usize>) -> impl Iterator<Item = T> {
    wanted.map_while(|index| queues[index % queues.len()].try_recv().ok())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use hdf_core::backbone::BackboneKind;
    use hdf_core::engine::{Engine, Reply, Request, Taps};
    use hdf_core::recipe::{Preset, Recipe, Tap};
    use hdf_core::views::View;

    use super::*;

    /// Its taps are a view's red. Its tickets must be waited for in order, with at most one more behind.
    #[derive(Default)]
    struct StrictEngine {
        submitted: AtomicUsize,
        answered: Arc<AtomicUsize>,
    }

    impl Engine for StrictEngine {
        fn submit(&self, request: Request) -> Ticket<'static, Reply> {
            let (turn, answered) = (self.submitted.fetch_add(1, Relaxed), Arc::clone(&self.answered));
            assert!(turn <= answered.load(Relaxed) + 1);
            let taps_of = |view: &View| {
                let (mut taps, red) = (Taps::default(), view.filled([0; 3])[(0, 0)][0]);
                Tap::ALL.into_iter().for_each(|tap| taps[tap] = vec![red.into(); tap.channels()]);
                vec![taps]
            };
            Ticket::new(async move {
                assert_eq!(answered.fetch_add(1, Relaxed), turn);
                Ok(request.views.iter().map(taps_of).collect())
            })
        }
    }

    #[test]
    fn each_batch_is_submitted_once_and_results_keep_their_order() {
        let folder = tempfile::tempdir().unwrap();
        let is_missing = |red: u8| red % 7 == 3 || (60..120).contains(&red);
        let input = |red: u8| {
            let path = folder.path().join(format!("{red}.png"));
            if !is_missing(red) {
                image::RgbImage::from_pixel(1, 1, [red, 0, 0].into()).save(&path).unwrap();
            }
            Input::file(path)
        };
        let inputs: Vec<_> = (0..200).map(input).collect();
        let recipe = Recipe::preset(Preset::Fast, &[BackboneKind::Object]);
        let deep = Deep::new(recipe.clone(), vec![hdf_weights::pair()[0].id()]).unwrap();
        let mut found = Vec::new();
        let receive = |index, item: Result<Extracted>| {
            found.push((index as u8, item.ok().map(|item| item.readings.raw(&recipe).unwrap()[0])));
            Ok(())
        };
        let start = |_| Ok(Tagger::with_engine(Box::<StrictEngine>::default()));
        Pipeline { deep: &deep, hashes: false, cache: None }.run(&inputs, start, receive).unwrap();
        assert_eq!(found, (0..200).map(|red| (red, (!is_missing(red)).then_some(f32::from(red)))).collect::<Vec<_>>());
    }
}
