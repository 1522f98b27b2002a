//! From inputs to readings: threads decode ahead while the engine runs, and results keep their order.

use std::sync::mpsc::Receiver;

use anyhow::Result;
use hdf_core::head::{Deep, Method};
use hdf_core::job::{Job, Readings, Sighting};
use hdf_core::weight_free::Canvas;
use hdf_core::{Tagger, Ticket};

use super::parallel::{self, Results};
use crate::io::inputs::{ContentHash, Input};
use crate::io::terminal::{self, count, note};
use crate::store::{Cache, Key};

/// Enough views in a batch that the deep layers' weights are seldom read, and few enough that
/// results flow steadily.
const BATCH_VIEWS: usize = 24;

/// How many pictures go to the engine together.
pub fn batch_len(method: &Method) -> usize {
    (BATCH_VIEWS / method.deep().map_or(1, |deep| deep.recipe().views())).max(1)
}

pub trait Task: Send {
    fn input(&self) -> &Input;
    fn method(&self) -> &Method;
}

impl Task for (usize, &Input, &Method) {
    fn input(&self) -> &Input {
        self.1
    }

    fn method(&self) -> &Method {
        self.2
    }
}

/// One picture's result.
#[derive(Default)]
pub struct Extracted {
    pub readings: Readings,
    /// What a weight-free method gives in their place.
    encoded: Vec<f32>,
    pub hash: Option<ContentHash>,
    pub is_blank: bool,
    uncached: Vec<(Sighting, Key)>,
}

impl Extracted {
    pub fn features(self, method: &Method) -> Result<Vec<f32>> {
        Ok(method.deep().map_or(Ok(self.encoded), |deep| self.readings.features(deep.recipe()))?)
    }
}

pub struct Pipeline {
    pub cache: Option<Cache>,
    /// Whether a hash is wanted even with no cache.
    pub hashes: bool,
    /// The pictures that may be decoded ahead of the engine.
    pub waiting: usize,
    /// The number of tasks, if it is known.
    pub total: Option<usize>,
}

/// A picture that lacks only the readings of its job.
type Prepared = Result<(Extracted, Option<Job>)>;

/// Pictures that have been submitted, each with whether the ticket has readings for it.
struct Batch<T> {
    tasks: Vec<(T, Result<(Extracted, bool)>)>,
    ticket: Ticket<'static, Vec<Readings>>,
}

impl Pipeline {
    /// `start` is called when a picture first needs an engine, with the number of pictures that may be left.
    /// Returns how many failed.
    pub fn run<T: Task>(
        &self,
        tasks: Receiver<T>,
        start: impl FnOnce(usize) -> Result<Tagger>,
        mut receive: impl FnMut(T, Result<Extracted>) -> Result<()>,
    ) -> Result<usize> {
        let bar = terminal::progress("Reading pictures", self.total.unwrap_or(0));
        let (mut failed, mut submitted, mut computed) = (0, 0, 0);
        let (mut start, mut tagger) = (Some(start), Tagger::new([]));
        let mut submit = |first: (T, Prepared), results: &mut Results<T, Prepared>| {
            let others = std::iter::from_fn(|| results.ready()).take(batch_len(first.0.method()) - 1);
            let mut jobs = Vec::new();
            let mut take_job = |(found, job): (_, Option<_>)| (found, job.map(|job| jobs.push(job)).is_some());
            let tasks = [first].into_iter().chain(others).map(|(task, prepared)| (task, prepared.map(&mut take_job)));
            let tasks: Vec<_> = tasks.collect();
            let unread = jobs.iter().filter(|job| job.needs_engine()).count();
            if let Some(start) = start.take_if(|_| unread > 0) {
                tagger = start(self.total.unwrap_or(usize::MAX) - submitted)?;
            }
            (submitted, computed) = (submitted + jobs.len(), computed + unread);
            anyhow::Ok(Batch { tasks, ticket: tagger.run(jobs) })
        };

        parallel::ahead(
            tasks,
            self.waiting,
            |task| self.prepare(task),
            |results| {
                let mut next = None;
                while let Some(batch) = next.take().or_else(|| Some(submit(results.wait()?, results))) {
                    let batch = batch?;
                    // A GPU goes straight on to these, while this thread deals with the batch's results.
                    next = results.ready().map(|first| submit(first, results));
                    let mut readings = batch.ticket.wait()?.into_iter();
                    for (task, found) in batch.tasks {
                        failed += usize::from(found.is_err());
                        receive(
                            task,
                            found
                                .map(|(found, has_job)| self.finish(found, has_job.then(|| readings.next()).flatten())),
                        )?;
                        bar.inc(1);
                    }
                }
                Ok(())
            },
        )?;

        drop(bar);
        if self.cache.is_some() && (submitted > 0 || self.hashes) {
            let (extracted, recalled) = (count(computed, "picture"), submitted - computed);
            note(format_args!("Extracted {extracted}; {recalled} came from the cache"));
        }
        Ok(failed)
    }

    /// One picture, on this thread, whose job `run` does.
    pub fn run_one(&self, input: &Input, deep: &Deep, run: impl FnOnce(Job) -> Result<Readings>) -> Result<Extracted> {
        let (found, job) = self.cut_views(input, deep)?;
        Ok(self.finish(found, job.map(run).transpose()?))
    }

    fn prepare(&self, task: &impl Task) -> Prepared {
        match task.method() {
            Method::Deep(deep) => self.cut_views(task.input(), deep),
            Method::WeightFree(encoder) => {
                let (canvas, is_blank) =
                    task.input().picture().map(|picture| (Canvas::of(&picture), picture.is_blank()))?;
                Ok((Extracted { encoded: encoder.encode(&canvas), is_blank, ..Extracted::default() }, None))
            }
        }
    }

    /// Looks a picture up in the cache, and cuts whatever views that leaves.
    fn cut_views(&self, input: &Input, deep: &Deep) -> Prepared {
        let (mut file, recipe, cache) = (input.open()?, deep.recipe(), self.cache.as_ref().filter(|_| input.is_file()));
        let hash = (self.hashes || cache.is_some()).then(|| file.hash()).transpose()?;
        let (cached, detail, mut uncached) = (cache.zip(hash), recipe.detail(input.region), Vec::new());
        let recall = |sighting: Sighting, backbone| {
            let (cache, picture) = cached?;
            let key = Key { picture, backbone, side: recipe.side, grey: recipe.grey, group: sighting.1 };
            let taps = cache.get(&key);
            uncached.extend(taps.is_none().then_some((sighting, key)));
            taps
        };
        let (picture, is_blank) = match cached.and_then(|(cache, hash)| cache.is_blank(&hash)) {
            Some(is_blank) => (None, is_blank),
            None => {
                let picture = file.decode(detail)?;
                let is_blank = picture.is_blank();
                cached.into_iter().for_each(|(cache, hash)| cache.put_blank(&hash, is_blank));
                (Some(picture), is_blank)
            }
        };
        let job = Job::resume(deep, recall, || picture.map_or_else(|| file.decode(detail), Ok))?;
        Ok((Extracted { hash, is_blank, uncached, ..Extracted::default() }, Some(job)))
    }

    fn finish(&self, found: Extracted, readings: Option<Readings>) -> Extracted {
        let readings = readings.unwrap_or_default();
        if let Some(cache) = &self.cache {
            found.uncached.iter().for_each(|(sighting, key)| cache.put(key, &readings.means()[sighting]));
        }
        Extracted { readings, ..found }
    }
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
        let receive = |(index, ..): (usize, _, _), item: Result<Extracted>| {
            found.push((index as u8, item.ok().map(|item| item.readings.raw(&recipe).unwrap()[0])));
            Ok(())
        };
        let start = |_| Ok(Tagger::with_engine(Box::<StrictEngine>::default()));
        let method = Method::Deep(deep);
        let tasks = parallel::queue_of(inputs.iter().enumerate().map(|(at, input)| (at, input, &method)));
        Pipeline { cache: None, hashes: false, waiting: 24, total: None }.run(tasks, start, receive).unwrap();
        assert_eq!(found, (0..200).map(|red| (red, (!is_missing(red)).then_some(f32::from(red)))).collect::<Vec<_>>());
    }
}
