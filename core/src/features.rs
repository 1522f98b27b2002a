//! From views to a feature vector: run the engines, pool the parts, encode, join.

use std::collections::BTreeMap;

use crate::{
    Aggregation, BackboneId, BackboneKind, Encoding, Engine, Error, Picture, Readout, Recipe, Result, Taps, View,
    ViewGroup, Views,
};

/// What the backbones saw in one picture at one input side: the mean taps of each group of views.
/// Any recipe over those views can be worked out from it with no further pass.
#[derive(Clone, Debug, Default)]
pub struct Readings(pub BTreeMap<(BackboneKind, ViewGroup), Taps>);

/// Each view's own taps, before they are averaged into [`Readings`].
pub type Sightings = BTreeMap<(BackboneKind, ViewGroup), Vec<Taps>>;

impl Readings {
    pub fn mean_of(sightings: &Sightings) -> Self {
        Self(sightings.iter().map(|(&key, views)| (key, Taps::mean(views))).collect())
    }

    /// The views that must still be cut and run for this recipe.
    pub fn missing(&self, recipe: &Recipe) -> Vec<ViewGroup> {
        let unread = |group| recipe.sightings().any(|key| key.1 == group && !self.0.contains_key(&key));
        ViewGroup::ALL.into_iter().filter(|&group| unread(group)).collect()
    }

    /// Each stream's taps, joined, before any encoding.
    ///
    /// # Panics
    /// If any reading is [`missing`](Self::missing).
    pub fn raw(&self, recipe: &Recipe) -> Vec<f32> {
        let mut raw = Vec::with_capacity(recipe.raw_len());
        for &stream in &recipe.streams {
            let groups = recipe.groups_of(stream);
            let views: usize = groups.iter().map(|group| group.count()).sum();
            for &tap in &recipe.taps {
                let mut mean = vec![0.0; tap.channels()];
                for &group in groups {
                    let share = group.count() as f32 / views as f32;
                    let values = &self.0[&(stream.backbone(), group)][tap];
                    mean.iter_mut().zip(values).for_each(|(mean, value)| *mean += share * value);
                }
                raw.extend(mean);
            }
        }
        raw
    }

    /// The vector that a head reads.
    pub fn features(&self, recipe: &Recipe) -> Vec<f32> {
        aggregate(recipe, encode(recipe, self.raw(recipe)))
    }
}

pub(crate) fn encode(recipe: &Recipe, mut raw: Vec<f32>) -> Vec<f32> {
    let mut rest = &mut raw[..];
    for tap in recipe.streams.iter().flat_map(|_| &recipe.taps) {
        let values;
        (values, rest) = rest.split_at_mut(tap.channels());
        if recipe.encoding == Encoding::AboveMean {
            let mean = (values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64) as f32;
            values.iter_mut().filter(|value| **value < mean).for_each(|value| *value = 0.0);
        }
        scale_to_unit_length(values);
    }
    raw
}

fn aggregate(recipe: &Recipe, encoded: Vec<f32>) -> Vec<f32> {
    let len = recipe.stream_len();
    let across_streams = |combine: fn(f32, f32) -> f32| -> Vec<f32> {
        (0..len).filter_map(|at| encoded[at..].iter().copied().step_by(len).reduce(combine)).collect()
    };
    match recipe.aggregation {
        Aggregation::Concat => {
            let mut joined = encoded;
            scale_to_unit_length(&mut joined);
            joined
        }
        Aggregation::Max => across_streams(f32::max),
        Aggregation::Min => across_streams(f32::min),
        Aggregation::Mean => across_streams(|a, b| a + b).iter().map(|sum| sum / recipe.streams.len() as f32).collect(),
    }
}

pub(crate) fn scale_to_unit_length(values: &mut [f32]) {
    let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
    if length > 0.0 {
        values.iter_mut().for_each(|value| *value /= length);
    }
}

/// A recipe with the engines that it needs.
pub struct Extractor {
    pub(crate) recipe: Recipe,
    pub(crate) engines: BTreeMap<BackboneKind, Box<dyn Engine>>,
}

impl Extractor {
    /// Takes one engine for each of [`Recipe::backbones`], in that order.
    pub fn new(recipe: Recipe, engines: Vec<Box<dyn Engine>>) -> Result<Self> {
        recipe.check()?;
        let kinds = recipe.backbones();
        if kinds.len() != engines.len() {
            return Err(Error::Recipe(format!("it needs {} backbones, not {}", kinds.len(), engines.len())));
        }
        Ok(Self { recipe, engines: kinds.into_iter().zip(engines).collect() })
    }

    pub fn backbones(&self) -> Vec<BackboneId> {
        self.engines.values().map(|engine| engine.backbone()).collect()
    }

    pub fn read(&mut self, picture: &Picture) -> Result<Readings> {
        let mut readings = Readings::default();
        let views = self.recipe.cut(picture, &readings.missing(&self.recipe));
        let pictures = &mut [(&views, &mut readings)];
        self.queue(pictures);
        self.complete(pictures)?;
        Ok(readings)
    }

    /// Lets the engines [start on](Engine::queue) a later call of [`Extractor::complete`].
    pub fn queue(&mut self, pictures: &[(&Views, &mut Readings)]) {
        for (&kind, engine) in &mut self.engines {
            let (_, views) = unread(&self.recipe, kind, pictures);
            if !views.is_empty() {
                engine.queue(&views);
            }
        }
    }

    /// Adds what each picture's readings lack, with one call to each engine.
    ///
    /// # Panics
    /// If a picture's views leave out any that are [`Readings::missing`].
    pub fn complete(&mut self, pictures: &mut [(&Views, &mut Readings)]) -> Result<()> {
        for (&kind, engine) in &mut self.engines {
            let (groups, views) = unread(&self.recipe, kind, pictures);
            let mut taps = engine.run(&views, Readout::Averages)?.into_iter();
            for (index, group) in groups {
                let of_group: Vec<_> = taps.by_ref().take(group.count()).collect();
                pictures[index].1.0.insert((kind, group), Taps::mean(&of_group));
            }
        }
        Ok(())
    }
}

/// The groups that one backbone has yet to see, each with its picture's index, and all their views.
fn unread<'a>(
    recipe: &Recipe,
    kind: BackboneKind,
    pictures: &[(&'a Views, &mut Readings)],
) -> (Vec<(usize, ViewGroup)>, Vec<&'a View>) {
    let mut groups = Vec::new();
    for (index, (_, readings)) in pictures.iter().enumerate() {
        let lacking = recipe.sightings().filter(|key| key.0 == kind && !readings.0.contains_key(key));
        groups.extend(lacking.map(|(_, group)| (index, group)));
    }
    let views = groups.iter().flat_map(|(index, group)| &pictures[*index].0[group]).collect();
    (groups, views)
}

#[cfg(test)]
pub(crate) mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use super::*;
    use crate::{Preset, Tap};

    /// Channel `c` of a tap is the view's colour channel `c % 3`, plus `offset`, on a 4x4 map.
    #[derive(Default)]
    pub struct FakeEngine {
        pub offset: u8,
        pub passes: Rc<Cell<usize>>,
    }

    impl Engine for FakeEngine {
        fn backbone(&self) -> BackboneId {
            BackboneId { sha256: [self.offset; 32], input: crate::InputConvention::TORCHVISION }
        }

        fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
            self.passes.set(self.passes.get() + views.len());
            let read = |view: &&View| {
                let (mut taps, step, image) = (Taps::default(), view.side() as u32 / 4, view.filled([0; 3]));
                for tap in Tap::ALL {
                    for cell in 0..16 {
                        let pixel = image[(cell % 4 * step + step / 2, cell / 4 * step + step / 2)];
                        taps[tap].extend((0..tap.channels()).map(|c| f32::from(pixel[c % 3]) + f32::from(self.offset)));
                    }
                }
                if readout == Readout::Maps { taps } else { Taps::mean(&[taps]) }
            };
            Ok(views.iter().map(read).collect())
        }
    }

    pub fn fake_pair() -> Vec<Box<dyn Engine>> {
        vec![Box::new(FakeEngine::default()), Box::new(FakeEngine { offset: 100, ..FakeEngine::default() })]
    }

    fn flat(colour: [u8; 3]) -> Picture {
        Picture::from_rgb(8, 8, colour.repeat(64)).unwrap()
    }

    #[test]
    fn streams_come_as_op_ow_sp_sw_and_parts_are_averaged_evenly() {
        let recipe = Recipe::preset(Preset::Paper, &BackboneKind::ALL);
        let picture = flat([200, 0, 0]);
        let raw = Extractor::new(recipe.clone(), fake_pair()).unwrap().read(&picture).unwrap().raw(&recipe);
        let parts = View::cut(&picture, recipe.parts.groups(), 224);
        let parts =
            FakeEngine::default().run(&parts.values().flatten().collect::<Vec<_>>(), Readout::Averages).unwrap();
        let red = parts.iter().map(|taps| taps[Tap::Pool5][0]).sum::<f32>() / 20.0;
        assert!(red < 190.0);
        for (stream, expected) in [red, 200.0, red + 100.0, 300.0].into_iter().enumerate() {
            assert!((raw[stream * 512] - expected).abs() < 1e-3);
        }
    }

    #[test]
    fn only_missing_readings_are_run() {
        let engine = FakeEngine::default();
        let passes = engine.passes.clone();
        let recipe = |preset| Recipe::preset(preset, &[BackboneKind::Object]);
        let picture = flat([1, 2, 3]);
        let mut balanced = Extractor::new(recipe(Preset::Balanced), vec![Box::new(FakeEngine::default())]).unwrap();
        let mut readings = balanced.read(&picture).unwrap();
        assert_eq!(readings.missing(&recipe(Preset::Fast)), []);
        assert_eq!(readings.missing(&recipe(Preset::Paper)), [ViewGroup::Shapes]);
        let views = View::cut(&picture, &[ViewGroup::Shapes], 224);
        let mut paper = Extractor::new(recipe(Preset::Paper), vec![Box::new(engine)]).unwrap();
        paper.complete(&mut [(&views, &mut readings)]).unwrap();
        assert_eq!(passes.get(), 16);
    }

    #[test]
    fn encoding_works_tap_by_tap() {
        let mut recipe = Recipe::preset(Preset::Fast, &[BackboneKind::Object]);
        let mut raw = vec![0.0; 1280];
        raw[..3].copy_from_slice(&[3.0, 4.0, 0.01]);
        raw[768..].fill(7.0);
        let encoded = encode(&recipe, raw.clone());
        assert_eq!(encoded[..3], [0.6, 0.8, 0.0]);
        assert!(encoded[256..768].iter().all(|&value| value == 0.0));
        assert!((encoded[768] - 512f32.sqrt().recip()).abs() < 1e-6);
        recipe.encoding = Encoding::L2;
        assert!((encode(&recipe, raw)[2] - 0.002).abs() < 1e-6);
    }

    #[test]
    fn the_four_aggregations() {
        let mut encoded = vec![0.0; 2048];
        (encoded[1], encoded[513], encoded[1025], encoded[1537]) = (2.0, 4.0, 1.0, 2.0);
        let cases = [
            (Aggregation::Concat, 2048, 0.4),
            (Aggregation::Max, 512, 4.0),
            (Aggregation::Mean, 512, 2.25),
            (Aggregation::Min, 512, 1.0),
        ];
        for (aggregation, len, second) in cases {
            let recipe = Recipe { aggregation, ..Recipe::preset(Preset::Paper, &BackboneKind::ALL) };
            let joined = aggregate(&recipe, encoded.clone());
            assert_eq!((joined.len(), recipe.feature_len(), joined[1]), (len, len, second));
        }
    }
}
