//! From files to findings. Threads look in the cache and decode ahead of the engine, and results
//! keep their order.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Receiver;

use anyhow::Result;
use hdf_core::Head;
use hdf_core::head::{Deep, Method};
use hdf_core::job::{BackboneViews, Findings, Job, Known, Means, Part};
use hdf_core::picture::Region;

use super::worker::{BATCH_VIEWS, Receipt};
use super::{Device, DeviceChoice, Worker, parallel};
use crate::io::inputs::{ContentHash, Input};
use crate::io::region::Rectangle;
use crate::io::terminal::{self, count, note};
use crate::store::{Cache, Key};

/// One batch is in the engine, the next is queued behind it, and a third is being decoded.
const BATCHES_AHEAD: usize = 3;

/// Reads pictures by one method.
pub struct Reader<'a> {
    worker: &'a Worker,
    method: Method,
    cache: Option<Cache>,
    wants_hashes: bool,
    /// What is being read, as the note at the end calls it.
    noun: &'static str,
}

/// What is to be read of one picture. It is decoded once for all of them.
#[derive(Clone)]
pub enum Parts {
    Listed(Vec<Part>),
    /// A region that may be in pixels, and so is known only once the picture is decoded.
    Rectangle(Rectangle),
}

impl Parts {
    pub fn region(region: Option<Region>) -> Self {
        Self::Listed(vec![region.into()])
    }

    /// Each of the head's named regions, or else its one region.
    pub fn of_head(head: &Head) -> Self {
        match head.regions() {
            [] => Self::region(head.region()),
            named => Self::Listed(
                named
                    .iter()
                    .map(|named| Some(named.region).into())
                    .collect(),
            ),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Listed(parts) => parts.len(),
            Self::Rectangle(_) => 1,
        }
    }
}

/// What was found in one part of a file.
pub struct Reading {
    pub findings: Findings,
    /// It is known if the file went through the cache, or the reader was made
    /// [`with_hashes`](Reader::with_hashes).
    pub hash: Option<ContentHash>,
}

/// A picture whose jobs have gone to the worker.
struct Submitted {
    receipt: Receipt,
    needed_engine: bool,
    /// The picture's hash, if the cache has yet to be told whether it is blank.
    unmarked: Option<ContentHash>,
    parts: Vec<SubmittedPart>,
}

struct SubmittedPart {
    hash: Option<ContentHash>,
    uncached: Vec<(BackboneViews, Key)>,
}

impl<'a> Reader<'a> {
    /// A missing device or backbone is an error here, even if the cache turns out to have every
    /// picture.
    pub fn new(worker: &'a Worker, method: &Method) -> Result<Self> {
        let runtime = worker.runtime();
        let is_deep = method.deep().is_some();
        worker.add(method)?;
        if is_deep && runtime.device != DeviceChoice::Auto {
            Device::open(runtime.device, &runtime.home)?;
        }
        let cache = if is_deep && runtime.uses_cache {
            Some(runtime.home.feature_cache()?)
        } else {
            None
        };
        Ok(Self {
            worker,
            method: method.clone(),
            cache,
            wants_hashes: false,
            noun: "picture",
        })
    }

    pub fn without_cache(self) -> Self {
        Self {
            cache: None,
            ..self
        }
    }

    pub fn with_hashes(self) -> Self {
        Self {
            wants_hashes: true,
            ..self
        }
    }

    pub fn with_noun(self, noun: &'static str) -> Self {
        Self { noun, ..self }
    }

    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Reads one picture of a run that has no end, on this thread.
    pub fn read(&self, input: &Input, parts: &Parts) -> Result<Vec<Reading>> {
        self.wait_for(self.submit(input, parts, usize::MAX)?)
    }

    /// Reads one region of each input. It hands their indexes and readings to `receive` in order,
    /// and returns how many could not be read.
    pub fn read_all<'i>(
        &self,
        inputs: impl IntoIterator<Item = (&'i Input, Option<Region>)>,
        mut receive: impl FnMut(usize, Result<Reading>) -> Result<()>,
    ) -> Result<usize> {
        let tasks = inputs
            .into_iter()
            .map(|(input, region)| (input.clone(), Parts::region(region)));
        self.read_parts(tasks.collect(), |index, readings| {
            receive(index, readings.map(|mut only| only.remove(0)))
        })
    }

    /// Like [`Reader::read_all`], with a reading for each of an input's parts.
    pub fn read_parts(
        &self,
        tasks: Vec<(Input, Parts)>,
        mut receive: impl FnMut(usize, Result<Vec<Reading>>) -> Result<()>,
    ) -> Result<usize> {
        let total = Some(tasks.len());
        let parts_each = tasks.first().map_or(1, |(_, parts)| parts.len());
        let mut index = 0;
        self.read_queue(
            parallel::queue_of(tasks),
            total,
            parts_each,
            |_, readings| {
                receive(index, readings)?;
                index += 1;
                Ok(())
            },
        )
    }

    /// Like [`Reader::read_parts`], for inputs as they arrive. There are `total` of them, if that
    /// is known.
    pub fn read_queue(
        &self,
        tasks: Receiver<(Input, Parts)>,
        total: Option<usize>,
        parts_each: usize,
        mut receive: impl FnMut(Input, Result<Vec<Reading>>) -> Result<()>,
    ) -> Result<usize> {
        let left = AtomicUsize::new(total.unwrap_or(usize::MAX));
        let submit =
            |(input, parts): &(Input, Parts)| self.submit(input, parts, left.fetch_sub(1, Relaxed));
        let views = parts_each * self.method.deep().map_or(1, |deep| deep.recipe().views());
        let ahead = BATCHES_AHEAD * (BATCH_VIEWS / views.max(1)).max(1);

        let bar = terminal::progress("Reading pictures", total.unwrap_or(0));
        let mut failed = 0;
        let mut extracted = 0;
        let mut recalled = 0;
        parallel::in_order(tasks, ahead, submit, |(input, _), submitted| {
            match &submitted {
                Ok(submitted) if submitted.needed_engine => extracted += 1,
                Ok(_) => recalled += 1,
                Err(_) => failed += 1,
            }
            // A fault of the picture is passed on, but a fault of the engine ends the run.
            let readings = match submitted {
                Ok(submitted) => Ok(self.wait_for(submitted)?),
                Err(error) => Err(error),
            };
            receive(input, readings)?;
            bar.inc(1);
            Ok(())
        })?;
        drop(bar);

        if self.cache.is_some() && extracted + recalled > 0 {
            note(format_args!(
                "Extracted {}; {recalled} came from the cache",
                count(extracted, self.noun)
            ));
        }
        Ok(failed)
    }

    /// `left` is the number of pictures still to be read, with this one.
    fn submit(&self, input: &Input, parts: &Parts, left: usize) -> Result<Submitted> {
        let mut file = input.open()?;
        let cache = self.cache.as_ref().filter(|_| input.is_file());
        let hash = if self.wants_hashes || cache.is_some() {
            Some(file.hash()?)
        } else {
            None
        };
        let (parts, decoded) = match parts {
            Parts::Listed(parts) => (parts.clone(), None),
            Parts::Rectangle(rectangle) => {
                let picture = file.decode(u32::MAX)?;
                (
                    vec![Some(rectangle.region(picture.size())?).into()],
                    Some(picture),
                )
            }
        };

        let mut known = Known::default();
        let mut unmarked = None;
        if let (Some(cache), Some(hash)) = (cache, &hash) {
            let whole = hash.of(Part::default());
            known.is_blank = cache.is_blank(&whole);
            unmarked = known.is_blank.is_none().then_some(whole);
        }
        let mut submitted = Vec::new();
        for &part in &parts {
            let hash = hash.as_ref().map(|hash| hash.of(part));
            let (means, uncached) = match (cache, hash, self.method.deep()) {
                (Some(cache), Some(hash), Some(deep)) => recall(cache, hash, deep),
                _ => Default::default(),
            };
            known.parts.push((part, means));
            submitted.push(SubmittedPart { hash, uncached });
        }

        let detail = parts
            .iter()
            .map(|part| self.method.detail(part.region))
            .max()
            .unwrap_or(u32::MAX);
        let jobs = Job::resume(&self.method, known, || {
            decoded.map_or_else(|| file.decode(detail), Ok)
        })?;
        let needed_engine = jobs.iter().any(Job::needs_engine);
        let device = self
            .worker
            .runtime()
            .device
            .for_job(&self.method, left.saturating_mul(parts.len()));
        Ok(Submitted {
            receipt: self.worker.submit_on(device, jobs),
            needed_engine,
            unmarked,
            parts: submitted,
        })
    }

    fn wait_for(&self, submitted: Submitted) -> Result<Vec<Reading>> {
        let found = submitted.receipt.wait()?;
        if let (Some(cache), Some(picture), Some(findings)) =
            (&self.cache, submitted.unmarked, found.first())
        {
            cache.put_blank(&picture, findings.is_blank());
        }
        let mut readings = Vec::new();
        for (findings, part) in found.into_iter().zip(submitted.parts) {
            if let Some(cache) = &self.cache {
                for (views, key) in &part.uncached {
                    cache.put(key, &findings.readings()?.means()[views]);
                }
            }
            readings.push(Reading {
                findings,
                hash: part.hash,
            });
        }
        Ok(readings)
    }
}

/// What the cache has of one part of a picture, and the keys of what it lacks.
fn recall(cache: &Cache, picture: ContentHash, deep: &Deep) -> (Means, Vec<(BackboneViews, Key)>) {
    let mut means = Means::new();
    let mut uncached = Vec::new();
    let recipe = deep.recipe();
    for (views, backbone) in deep.passes() {
        let key = Key {
            picture,
            backbone,
            side: recipe.side,
            grey: recipe.grey,
            group: views.group,
        };
        match cache.get(&key) {
            Some(taps) => {
                means.insert(views, taps);
            }
            None => uncached.push((views, key)),
        }
    }
    (means, uncached)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use hdf_core::backbone::BackboneKind;
    use hdf_core::engine::{Engine, Reply, Request, Taps};
    use hdf_core::recipe::{Preset, Recipe, Tap};
    use hdf_core::views::View;
    use hdf_core::{Tagger, Ticket};

    use super::*;
    use crate::runtime::Runtime;
    use crate::store::Home;

    /// Its taps are a view's red. Its tickets must be waited for in order, with at most one more
    /// behind.
    #[derive(Default)]
    struct StrictEngine {
        submitted: AtomicUsize,
        answered: Arc<AtomicUsize>,
    }

    impl Engine for StrictEngine {
        fn submit(&self, request: Request) -> Ticket<'static, Reply> {
            let turn = self.submitted.fetch_add(1, Relaxed);
            let answered = Arc::clone(&self.answered);
            assert!(turn <= answered.load(Relaxed) + 1);
            assert!(request.views.len() <= BATCH_VIEWS);
            let taps_of = |view: &View| {
                let red = view.filled([0; 3])[(0, 0)][0];
                let mut taps = Taps::default();
                for tap in Tap::ALL {
                    taps[tap] = vec![red.into(); tap.channels()];
                }
                vec![taps]
            };
            Ticket::new(async move {
                assert_eq!(answered.fetch_add(1, Relaxed), turn);
                Ok(request.views.iter().map(taps_of).collect())
            })
        }
    }

    #[test]
    fn readers_share_one_engine_and_each_gets_its_own_results_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let is_missing = |red: u8| red % 7 == 3 || (60..120).contains(&red);
        let input = |red: u8| {
            let path = folder.path().join(format!("{red}.png"));
            if !is_missing(red) {
                image::RgbImage::from_pixel(1, 1, [red, 0, 0].into())
                    .save(&path)
                    .unwrap();
            }
            Input::file(path)
        };
        let recipe = Recipe::preset(Preset::Fast, &[BackboneKind::Object]);
        let method =
            Method::Deep(Deep::new(recipe.clone(), vec![hdf_weights::pair()[0].id()]).unwrap());
        let runtime = Runtime {
            home: Home::at(folder.path()),
            device: DeviceChoice::Cpu,
            uses_cache: false,
        };
        let mut engine = Some(Box::<StrictEngine>::default());
        let worker = Worker::spawn(runtime, move |_, _| {
            Ok(Tagger::with_engine(engine.take().unwrap()))
        });

        let read = |reds: std::ops::Range<u8>| {
            let inputs: Vec<_> = reds.clone().map(input).collect();
            let mut found = Vec::new();
            let receive = |_, reading: Result<Reading>| {
                let red_of = |reading: Reading| {
                    reading.findings.readings().unwrap().raw(&recipe).unwrap()[0]
                };
                found.push(reading.ok().map(red_of));
                Ok(())
            };
            let whole = inputs.iter().map(|input| (input, None));
            Reader::new(&worker, &method)
                .unwrap()
                .read_all(whole, receive)
                .unwrap();
            let expected: Vec<_> = reds
                .map(|red| (!is_missing(red)).then_some(f32::from(red)))
                .collect();
            assert_eq!(found, expected);
        };
        std::thread::scope(|scope| {
            scope.spawn(|| read(0..150));
            scope.spawn(|| read(150..255));
        });
    }
}
