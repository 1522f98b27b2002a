//! From files to findings. Threads look in the cache and decode ahead of the engine, and results keep their order.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Receiver;

use anyhow::Result;
use hdf_core::Head;
use hdf_core::head::{Deep, Method};
use hdf_core::job::{BackboneViews, Findings, Job, Known};
use hdf_core::picture::Region;

use super::worker::{BATCH_VIEWS, Receipt};
use super::{Device, DeviceChoice, Worker, parallel};
use crate::io::inputs::{ContentHash, Input};
use crate::io::terminal::{self, count, note};
use crate::store::{Cache, Key};

/// One batch is in the engine, the next is queued behind it, and a third is being decoded.
const BATCHES_AHEAD: usize = 3;

/// Reads pictures by one method, in one region.
pub struct Reader<'a> {
    worker: &'a Worker,
    method: Method,
    region: Option<Region>,
    cache: Option<Cache>,
    wants_hashes: bool,
}

/// What was found in one file.
pub struct Reading {
    pub findings: Findings,
    /// It is known if the file went through the cache, or the reader was made [`with_hashes`](Reader::with_hashes).
    pub hash: Option<ContentHash>,
}

/// A picture whose job has gone to the worker.
struct Submitted {
    receipt: Receipt,
    needed_engine: bool,
    hash: Option<ContentHash>,
    gaps: Gaps,
}

/// What the cache lacks of a picture.
#[derive(Default)]
struct Gaps {
    blank: Option<ContentHash>,
    taps: Vec<(BackboneViews, Key)>,
}

impl<'a> Reader<'a> {
    /// A missing device or backbone is an error here, even if the cache turns out to have every picture.
    pub fn new(worker: &'a Worker, method: &Method, region: Option<Region>) -> Result<Self> {
        let runtime = worker.runtime();
        let is_deep = method.deep().is_some();
        worker.add(method)?;
        if is_deep && runtime.device != DeviceChoice::Auto {
            Device::open(runtime.device, &runtime.home)?;
        }
        let cache = if is_deep && runtime.uses_cache { Some(runtime.home.feature_cache()?) } else { None };
        Ok(Self { worker, method: method.clone(), region, cache, wants_hashes: false })
    }

    pub fn for_head(worker: &'a Worker, head: &Head) -> Result<Self> {
        Self::new(worker, head.method(), head.region())
    }

    pub fn without_cache(self) -> Self {
        Self { cache: None, ..self }
    }

    pub fn with_hashes(self) -> Self {
        Self { wants_hashes: true, ..self }
    }

    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Reads one picture of a run that has no end, on this thread.
    pub fn read(&self, input: &Input) -> Result<Findings> {
        let submitted = self.submit(input, usize::MAX)?;
        Ok(self.wait_for(submitted)?.findings)
    }

    /// Hands each input's index and reading to `receive`, in order, and returns how many inputs could not be read.
    pub fn read_all(
        &self,
        inputs: &[Input],
        mut receive: impl FnMut(usize, Result<Reading>) -> Result<()>,
    ) -> Result<usize> {
        let mut index = 0;
        self.read_queue(parallel::queue_of(inputs.iter().cloned()), Some(inputs.len()), |_, reading| {
            receive(index, reading)?;
            index += 1;
            Ok(())
        })
    }

    /// Like [`Reader::read_all`], for inputs as they arrive. There are `total` of them, if that is known.
    pub fn read_queue(
        &self,
        inputs: Receiver<Input>,
        total: Option<usize>,
        mut receive: impl FnMut(Input, Result<Reading>) -> Result<()>,
    ) -> Result<usize> {
        let left = AtomicUsize::new(total.unwrap_or(usize::MAX));
        let submit = |input: &Input| self.submit(input, left.fetch_sub(1, Relaxed));
        let views = self.method.deep().map_or(1, |deep| deep.recipe().views());
        let ahead = BATCHES_AHEAD * (BATCH_VIEWS / views).max(1);

        let bar = terminal::progress("Reading pictures", total.unwrap_or(0));
        let mut failed = 0;
        let mut extracted = 0;
        let mut recalled = 0;
        parallel::in_order(inputs, ahead, submit, |input, submitted| {
            match &submitted {
                Ok(submitted) if submitted.needed_engine => extracted += 1,
                Ok(_) => recalled += 1,
                Err(_) => failed += 1,
            }
            // A fault of the picture is passed on, but a fault of the engine ends the run.
            let reading = match submitted {
                Ok(submitted) => Ok(self.wait_for(submitted)?),
                Err(error) => Err(error),
            };
            receive(input, reading)?;
            bar.inc(1);
            Ok(())
        })?;
        drop(bar);

        if self.cache.is_some() && extracted + recalled > 0 {
            note(format_args!("Extracted {}; {recalled} came from the cache", count(extracted, "picture")));
        }
        Ok(failed)
    }

    /// `left` is the number of pictures still to be read, with this one.
    fn submit(&self, input: &Input, left: usize) -> Result<Submitted> {
        let mut file = input.open()?;
        let cache = self.cache.as_ref().filter(|_| input.is_file());
        let hash = if self.wants_hashes || cache.is_some() { Some(file.hash(self.region)?) } else { None };
        let (known, gaps) = match (cache, hash, self.method.deep()) {
            (Some(cache), Some(hash), Some(deep)) => recall(cache, hash, deep),
            _ => (Known::default(), Gaps::default()),
        };
        let decode = || file.decode(self.method.detail(self.region));
        let job = Job::resume(&self.method, self.region, known, decode)?;
        let needed_engine = job.needs_engine();
        let device = self.worker.runtime().device.for_job(&self.method, left);
        let receipt = self.worker.submit_on(device, vec![job]);
        Ok(Submitted { receipt, needed_engine, hash, gaps })
    }

    fn wait_for(&self, submitted: Submitted) -> Result<Reading> {
        let Submitted { receipt, hash, gaps, .. } = submitted;
        let findings = receipt.wait()?.remove(0);
        if let Some(cache) = &self.cache {
            if let Some(picture) = &gaps.blank {
                cache.put_blank(picture, findings.is_blank());
            }
            for (views, key) in &gaps.taps {
                cache.put(key, &findings.readings()?.means()[views]);
            }
        }
        Ok(Reading { findings, hash })
    }
}

fn recall(cache: &Cache, picture: ContentHash, deep: &Deep) -> (Known, Gaps) {
    let mut known = Known { is_blank: cache.is_blank(&picture), ..Known::default() };
    let mut gaps = Gaps { blank: known.is_blank.is_none().then_some(picture), taps: Vec::new() };
    let recipe = deep.recipe();
    for (views, backbone) in deep.passes() {
        let key = Key { picture, backbone, side: recipe.side, grey: recipe.grey, group: views.group };
        match cache.get(&key) {
            Some(taps) => {
                known.means.insert(views, taps);
            }
            None => gaps.taps.push((views, key)),
        }
    }
    (known, gaps)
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

    /// Its taps are a view's red. Its tickets must be waited for in order, with at most one more behind.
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
                image::RgbImage::from_pixel(1, 1, [red, 0, 0].into()).save(&path).unwrap();
            }
            Input::file(path)
        };
        let recipe = Recipe::preset(Preset::Fast, &[BackboneKind::Object]);
        let method = Method::Deep(Deep::new(recipe.clone(), vec![hdf_weights::pair()[0].id()]).unwrap());
        let runtime = Runtime { home: Home::at(folder.path()), device: DeviceChoice::Cpu, uses_cache: false };
        let mut engine = Some(Box::<StrictEngine>::default());
        let worker = Worker::spawn(runtime, move |_, _| Ok(Tagger::with_engine(engine.take().unwrap())));

        let read = |reds: std::ops::Range<u8>| {
            let inputs: Vec<_> = reds.clone().map(input).collect();
            let mut found = Vec::new();
            let receive = |_, reading: Result<Reading>| {
                let red_of = |reading: Reading| reading.findings.readings().unwrap().raw(&recipe).unwrap()[0];
                found.push(reading.ok().map(red_of));
                Ok(())
            };
            Reader::new(&worker, &method, None).unwrap().read_all(&inputs, receive).unwrap();
            let expected: Vec<_> = reds.map(|red| (!is_missing(red)).then_some(f32::from(red))).collect();
            assert_eq!(found, expected);
        };
        std::thread::scope(|scope| {
            scope.spawn(|| read(0..150));
            scope.spawn(|| read(150..255));
        });
    }
}
