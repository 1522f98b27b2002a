//! From files to readings: threads decode ahead while the engines run, and results keep input order.

use std::sync::mpsc::{Receiver, sync_channel};

use anyhow::Result;
use hdf_core::{Backbone, BackboneId, BackboneKind, Extractor, Readings, Recipe, ViewGroup, Views};

use crate::cache::{Cache, Key};
use crate::device::{Device, DeviceChoice};
use crate::home::Home;
use crate::inputs::{ContentHash, Input};
use crate::options::Global;
use crate::terminal::{self, count, note};

/// Each holds one full-size picture at a time.
pub const MOST_DECODERS: usize = 8;
/// Enough views in a batch that the deep layers' weights are seldom read, and few enough that
/// results flow steadily.
const BATCH_PASSES: usize = 24;

/// One picture on its way through.
pub struct Extracted {
    pub readings: Readings,
    /// Known unless the pipeline is [`Pipeline::lazy`].
    pub hash: Option<ContentHash>,
    views: Views,
}

type Start<'a> = Box<dyn FnOnce() -> Result<Extractor> + 'a>;

pub struct Pipeline<'a> {
    preparer: Preparer<'a>,
    /// Called when a picture first needs an engine.
    start: Start<'a>,
}

struct Preparer<'a> {
    recipe: &'a Recipe,
    backbones: Vec<(BackboneKind, BackboneId)>,
    cache: Option<Cache>,
}

impl<'a> Pipeline<'a> {
    pub fn new(recipe: &'a Recipe, backbones: Vec<Backbone>, home: &Home, global: &Global) -> Result<Self> {
        let (device, cache) = (Device::open(global.device)?, (!global.no_cache).then(|| home.cache()));
        let ids = recipe.backbones().into_iter().zip(backbones.iter().map(Backbone::id)).collect();
        let start = move || Ok(Extractor::new(recipe.clone(), device.engines(backbones)?)?);
        Ok(Self { preparer: Preparer { recipe, backbones: ids, cache }, start: Box::new(start) })
    }

    /// With no cache, and nothing loaded or downloaded until a picture has decoded.
    pub fn lazy(
        recipe: &'a Recipe,
        backbones: impl FnOnce() -> Result<Vec<Backbone>> + 'a,
        device: DeviceChoice,
    ) -> Self {
        let start = move || Ok(Extractor::new(recipe.clone(), Device::open(device)?.engines(backbones()?)?)?);
        Self { preparer: Preparer { recipe, backbones: Vec::new(), cache: None }, start: Box::new(start) }
    }

    /// Hands each input's index and result to `receive`, and returns how many inputs failed.
    pub fn run(
        self,
        inputs: &[Input],
        mut receive: impl FnMut(usize, Result<Extracted>) -> Result<()>,
    ) -> Result<usize> {
        let Self { preparer, start } = self;
        let (preparer, mut start, mut extractor) = (&preparer, Some(start), None);
        let decoders = rayon::current_num_threads().min(MOST_DECODERS);
        let batch_len = (BATCH_PASSES * preparer.recipe.backbones().len() / preparer.recipe.passes()).max(1);
        let bar = terminal::progress("Reading pictures", inputs.len());
        let (mut done, mut failed, mut computed) = (0, 0, 0);

        std::thread::scope(|scope| {
            // Decoder k takes inputs k, k + n, ..., so reading their queues in turn restores the order.
            let spawn_decoder = |first: usize| {
                let (sender, queue) = sync_channel(batch_len.div_ceil(decoders));
                let share = inputs.iter().skip(first).step_by(decoders);
                scope.spawn(move || share.map(|input| preparer.prepare(input)).all(|item| sender.send(item).is_ok()));
                queue
            };
            let queues: Vec<_> = (0..decoders).map(spawn_decoder).collect();
            while done < inputs.len() {
                let mut batch = next_batch(&queues, done, batch_len)?;
                let mut unread: Vec<_> = batch.iter_mut().flatten().filter(|item| !item.views.is_empty()).collect();
                if !unread.is_empty() {
                    if let Some(start) = start.take() {
                        extractor = Some(start()?);
                    }
                    let mut pictures: Vec<_> =
                        unread.iter_mut().map(|item| (&item.views, &mut item.readings)).collect();
                    extractor.as_mut().expect("started just above").complete(&mut pictures)?;
                    unread.iter().for_each(|item| preparer.remember(item));
                    computed += unread.len();
                }
                for item in batch {
                    failed += usize::from(item.is_err());
                    receive(done, item)?;
                    done += 1;
                    bar.inc(1);
                }
            }
            anyhow::Ok(())
        })?;

        drop(bar);
        if preparer.cache.is_some() {
            note(format_args!(
                "Extracted {}; {} came from the cache",
                count(computed, "picture"),
                done - failed - computed
            ));
        }
        Ok(failed)
    }
}

/// Waits for one item, and adds those that are ready behind it.
fn next_batch<T>(queues: &[Receiver<T>], next: usize, most: usize) -> Result<Vec<T>> {
    let first = queues[next % queues.len()].recv()?;
    let ready = (next + 1..next + most).map_while(|index| queues[index % queues.len()].try_recv().ok());
    Ok(std::iter::once(first).chain(ready).collect())
}

impl Preparer<'_> {
    /// Looks a picture up in the cache, and cuts whatever views that leaves.
    fn prepare(&self, input: &Input) -> Result<Extracted> {
        let mut file = input.open()?;
        let hash = (!self.backbones.is_empty()).then(|| file.hash()).transpose()?;
        let mut readings = Readings::default();
        if let (Some(cache), Some(hash)) = (&self.cache, hash) {
            readings.0.extend(self.keys(hash).filter_map(|(sighting, key)| Some((sighting, cache.get(&key)?))));
        }
        let missing = readings.missing(self.recipe);
        let views = if missing.is_empty() { Views::new() } else { self.recipe.cut(&file.decode()?, &missing) };
        Ok(Extracted { readings, hash, views })
    }

    fn remember(&self, item: &Extracted) {
        let (Some(cache), Some(hash)) = (&self.cache, item.hash) else { return };
        for (sighting, key) in self.keys(hash).filter(|(_, key)| item.views.contains_key(&key.group)) {
            cache.put(&key, &item.readings.0[&sighting]);
        }
    }

    fn keys(&self, picture: ContentHash) -> impl Iterator<Item = ((BackboneKind, ViewGroup), Key)> {
        self.recipe.sightings().filter_map(move |(kind, group)| {
            let &(_, backbone) = self.backbones.iter().find(|(other, _)| *other == kind)?;
            Some(((kind, group), Key { picture, backbone, side: self.recipe.side, grey: self.recipe.grey, group }))
        })
    }
}
