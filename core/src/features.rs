//! From taps to a feature vector: pool the parts, encode, join.

use std::collections::BTreeMap;

use crate::recipe::{Aggregation, BackboneViews, Encoding, Recipe};
use crate::taps::Taps;
use crate::{Error, Result};

/// What the backbones saw in one picture at one input side: the mean taps of each group of views.
/// Any recipe over those views can be worked out from it with no further pass.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub(crate) means: BTreeMap<BackboneViews, Taps>,
    /// Each view's own maps, if the job asked for them.
    pub(crate) maps: BTreeMap<BackboneViews, Vec<Taps>>,
}

impl Readings {
    /// What a cache can keep, and give to a later [`Job`](crate::job::Job).
    pub fn means(&self) -> &BTreeMap<BackboneViews, Taps> {
        &self.means
    }

    pub(crate) fn has_every_map(&self) -> bool {
        self.maps.len() == self.means.len()
    }

    /// Each stream's taps, joined, before any encoding.
    pub fn raw(&self, recipe: &Recipe) -> Result<Vec<f32>> {
        recipe.check()?;
        let mut raw = Vec::with_capacity(recipe.raw_len());
        for (stream, tap) in recipe.segments() {
            let groups = recipe.groups_of(stream);
            let views: usize = groups.iter().map(|group| group.count()).sum();
            let mut mean = vec![0.0; tap.channels()];
            for &group in groups {
                let share = group.count() as f32 / views as f32;
                let unseen =
                    || Error::Recipe(format!("its stream {stream} needs views that were not run"));
                let seen = BackboneViews {
                    kind: stream.backbone(),
                    group,
                };
                let values = &self.means.get(&seen).ok_or_else(unseen)?[tap];
                for (mean, value) in mean.iter_mut().zip(values) {
                    *mean += share * value;
                }
            }
            raw.extend(mean);
        }
        Ok(raw)
    }

    /// The vector that a head reads.
    pub fn features(&self, recipe: &Recipe) -> Result<Vec<f32>> {
        Ok(aggregate(recipe, encode(recipe, self.raw(recipe)?)))
    }
}

pub(crate) fn encode(recipe: &Recipe, mut raw: Vec<f32>) -> Vec<f32> {
    let mut rest = &mut raw[..];
    for (_, tap) in recipe.segments() {
        let values;
        (values, rest) = rest.split_at_mut(tap.channels());
        if recipe.encoding == Encoding::AboveMean {
            let mean = (values.iter().map(|&value| f64::from(value)).sum::<f64>()
                / values.len() as f64) as f32;
            for value in values.iter_mut().filter(|value| **value < mean) {
                *value = 0.0;
            }
        }
        scale_to_unit_length(values);
    }
    raw
}

pub(crate) fn aggregate(recipe: &Recipe, encoded: Vec<f32>) -> Vec<f32> {
    let len = recipe.stream_len();
    let across_streams = |combine: fn(f32, f32) -> f32| -> Vec<f32> {
        (0..len)
            .filter_map(|at| encoded[at..].iter().copied().step_by(len).reduce(combine))
            .collect()
    };
    match recipe.aggregation {
        Aggregation::Concat => {
            let mut joined = encoded;
            scale_to_unit_length(&mut joined);
            joined
        }
        Aggregation::Max => across_streams(f32::max),
        Aggregation::Min => across_streams(f32::min),
        Aggregation::Mean => across_streams(|a, b| a + b)
            .iter()
            .map(|sum| sum / recipe.streams.len() as f32)
            .collect(),
    }
}

pub(crate) fn scale_to_unit_length(values: &mut [f32]) {
    let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
    if length > 0.0 {
        for value in values.iter_mut() {
            *value /= length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backbone::BackboneKind;
    use crate::recipe::Preset;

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
        encoded[1] = 2.0;
        encoded[513] = 4.0;
        encoded[1025] = 1.0;
        encoded[1537] = 2.0;
        let cases = [
            (Aggregation::Concat, 2048, 0.4),
            (Aggregation::Max, 512, 4.0),
            (Aggregation::Mean, 512, 2.25),
            (Aggregation::Min, 512, 1.0),
        ];
        for (aggregation, len, second) in cases {
            let recipe = Recipe {
                aggregation,
                ..Recipe::preset(Preset::Paper, &BackboneKind::ALL)
            };
            let joined = aggregate(&recipe, encoded.clone());
            assert_eq!(
                (joined.len(), recipe.feature_len(), joined[1]),
                (len, len, second)
            );
        }
    }
}
