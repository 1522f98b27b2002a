//! From files to readings: threads decode ahead while the engines run, and results keep input order.

use std::ops::Range;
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

/// Takes the number of pictures that are left.
type Start<'a> = Box<dyn FnOnce(usize) -> Result<Extractor> + 'a>;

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
        // A missing device is an error even if the cache has every picture.
        if global.device != DeviceChoice::Auto {
            Device::open(global.device)?;
        }
        let cache = (!global.no_cache).then(|| home.cache());
        let ids = recipe.backbones().into_iter().zip(backbones.iter().map(Backbone::id)).collect();
        Ok(Self {
            preparer: Preparer { recipe, backbones: ids, cache },
            ..Self::lazy(recipe, || Ok(backbones), global.device)
        })
    }

    /// With no cache, and nothing loaded or downloaded until a picture has decoded.
    pub fn lazy(
        recipe: &'a Recipe,
        backbones: impl FnOnce() -> Result<Vec<Backbone>> + 'a,
        device: DeviceChoice,
    ) -> Self {
        let start = move |pictures| {
            let device = Device::open(device.for_job(recipe, pictures))?;
            Ok(Extractor::new(recipe.clone(), device.engines(backbones()?)?)?)
        };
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
            let mut ahead = Vec::new();
            while done < inputs.len() {
                let is_queued = !ahead.is_empty();
                let mut batch =
                    if is_queued { std::mem::take(&mut ahead) } else { next_batch(&queues, done, batch_len)? };
                let next = done + batch.len();
                let mut pictures = unread(&mut batch);
                if !pictures.is_empty() {
                    if let Some(start) = start.take() {
                        extractor = Some(start(inputs.len() - done)?);
                    }
                    let extractor = extractor.as_mut().expect("started just above");
                    if !is_queued {
                        extractor.queue(&pictures);
                    }
                    // A GPU goes straight on to these, while this thread deals with the batch's results.
                    ahead.extend(ready(&queues, next..next + batch_len));
                    extractor.queue(&unread(&mut ahead));
                    extractor.complete(&mut pictures)?;
                    computed += pictures.len();
                    batch.iter().flatten().for_each(|item| preparer.remember(item));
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
    Ok(std::iter::once(first).chain(ready(queues, next + 1..next + most)).collect())
}

fn ready<T>(queues: &[Receiver<T>], wanted: Range<usize>) -> impl Iterator<Item = T> {
    wanted.map_while(|index| queues[index % queues.len()].try_recv().ok())
}

fn unread(batch: &mut [Result<Extracted>]) -> Vec<(&Views, &mut Readings)> {
    let items = batch.iter_mut().flatten().filter(|item| !item.views.is_empty());
    items.map(|item| (&item.views, &mut item.readings)).collect()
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

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use hdf_core::{Engine, InputConvention, Preset, Readout, Tap, Taps, View};

    use super::*;

    /// Its taps are a view's red, and it runs only what is first in its queue.
    #[derive(Default)]
    struct StrictEngine(VecDeque<Vec<u8>>);

    fn reds(views: &[&View]) -> Vec<u8> {
        views.iter().map(|view| view.filled([0; 3])[(0, 0)][0]).collect()
    }

    impl Engine for StrictEngine {
        fn backbone(&self) -> BackboneId {
            BackboneId { sha256: [0; 32], input: InputConvention::TORCHVISION }
        }

        fn queue(&mut self, views: &[&View]) {
            self.0.push_back(reds(views));
        }

        fn run(&mut self, views: &[&View], _: Readout) -> hdf_core::Result<Vec<Taps>> {
            assert_eq!(self.0.pop_front(), Some(reds(views)));
            let taps_of = |red: u8| {
                let mut taps = Taps::default();
                taps[Tap::Pool5] = vec![red.into(); Tap::Pool5.channels()];
                taps
            };
            Ok(reds(views).into_iter().map(taps_of).collect())
        }
    }

    #[test]
    fn each_batch_is_queued_once_and_results_keep_their_order() {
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
        let recipe = Recipe { taps: vec![Tap::Pool5], ..Recipe::preset(Preset::Fast, &[BackboneKind::Object]) };
        let start = |_| Ok(Extractor::new(recipe.clone(), vec![Box::<StrictEngine>::default()])?);
        let pipeline =
            Pipeline { start: Box::new(start), ..Pipeline::lazy(&recipe, || unreachable!(), DeviceChoice::Cpu) };
        let mut found = Vec::new();
        let receive = |index, item: Result<Extracted>| {
            found.push((index as u8, item.ok().map(|item| item.readings.raw(&recipe)[0])));
            Ok(())
        };
        pipeline.run(&inputs, receive).unwrap();
        assert_eq!(found, (0..200).map(|red| (red, (!is_missing(red)).then_some(f32::from(red)))).collect::<Vec<_>>());
    }
}
