//! Where in a picture the evidence for a label lies.
//!
//! A logit is a weighted sum of encoded averages. Hold the encoding's thresholds and scales fixed,
//! and it is a weighted sum of the maps' own values, each of which has a place in the picture.

use std::ops::Range;

use image::imageops::{self, FilterType};
use image::{ImageBuffer, Luma, Pixel, RgbImage};

use crate::features::encode;
use crate::{Aggregation, Classifier, Head, Linear, Picture, Readings, Recipe, Sightings};

const GRID: usize = 96;
const OVERLAY_SIDE: usize = 960;

/// The top label's logit, less its bias, spread over a square grid that covers the picture.
pub struct Evidence {
    cells: Vec<f32>,
}

impl Evidence {
    /// `maps` holds what the head's recipe sights, read with [`Readout::Maps`](crate::Readout::Maps).
    /// Only a deep head with a linear classifier has evidence to give.
    pub fn for_top_class(head: &Head, maps: &Sightings) -> Option<Self> {
        let (recipe, Classifier::Linear(linear)) = (&head.method.deep()?.recipe, &head.classifier) else { return None };
        let worth = worth_of_raw_features(recipe, linear, &Readings::mean_of(maps));
        let mut worth = &worth[..];
        let mut evidence = Self { cells: vec![0.0; GRID * GRID] };
        for &stream in &recipe.streams {
            let groups = recipe.groups_of(stream);
            let views: Vec<_> =
                groups.iter().flat_map(|&group| maps[&(stream.backbone(), group)].iter().zip(group.boxes())).collect();
            for &tap in &recipe.taps {
                let of_tap;
                (of_tap, worth) = worth.split_at(tap.channels());
                for (taps, frame) in &views {
                    let weigh =
                        |pixel: &[f32]| pixel.iter().zip(of_tap).map(|(value, worth)| value * worth).sum::<f32>();
                    let map: Vec<f32> = taps[tap].chunks(tap.channels()).map(weigh).collect();
                    evidence.spread(&map, frame, 1.0 / views.len() as f32);
                }
            }
        }
        Some(evidence)
    }

    /// Stretches a square map over a view's box, adding `share` of its mean to the total.
    fn spread(&mut self, map: &[f32], frame: &[Range<f32>; 2], share: f32) {
        let side = map.len().isqrt();
        let [columns, rows] =
            frame.clone().map(|span| (span.start * GRID as f32) as usize..(span.end * GRID as f32) as usize);
        let share = share / (columns.len() * rows.len()) as f32;
        // Bilinear weights: the two map cells nearest to a grid cell's centre.
        let nearest = |at: usize, span: &Range<usize>| {
            let position = (((at - span.start) as f32 + 0.5) * side as f32 / span.len() as f32 - 0.5).max(0.0);
            [(position as usize, 1.0 - position.fract()), ((position as usize + 1).min(side - 1), position.fract())]
        };
        for y in rows.clone() {
            for x in columns.clone() {
                for (row, down) in nearest(y, &rows) {
                    for (column, across) in nearest(x, &columns) {
                        self.cells[y * GRID + x] += share * down * across * map[row * side + column];
                    }
                }
            }
        }
    }

    /// The picture in grey, lit from red to yellow where it speaks for the label.
    pub fn overlay(&self, picture: &Picture) -> RgbImage {
        let mut overlay = picture.fitted(OVERLAY_SIDE);
        let peak = self.cells.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let heat = ImageBuffer::from_fn(GRID as u32, GRID as u32, |x, y| {
            Luma([(self.cells[y as usize * GRID + x as usize] / peak).max(0.0)])
        });
        let heat = imageops::resize(&heat, overlay.width(), overlay.height(), FilterType::Triangle);
        for (pixel, &Luma([heat])) in overlay.pixels_mut().zip(heat.pixels()) {
            let grey = 0.6 * f32::from(pixel.to_luma()[0]);
            let (tint, cover) = ([255.0, 240.0 * heat * heat, 0.0], 0.6 * (2.0 * heat).min(1.0).powi(2));
            pixel.0 = tint.map(|tint| (grey * (1.0 - cover) + tint * cover) as u8);
        }
        overlay
    }
}

/// What one unit of each raw feature adds to the top class's logit.
fn worth_of_raw_features(recipe: &Recipe, classifier: &Linear, readings: &Readings) -> Vec<f32> {
    let (raw, features) = (readings.raw(recipe), readings.features(recipe));
    let encoded = encode(recipe, raw.clone());
    let scores = classifier.scores(&features);
    let top = (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);

    let mut worth = vec![0.0; raw.len()];
    let weights = &classifier.weights[top * features.len()..];
    for (at, (feature, weight)) in features.iter().zip(weights).enumerate() {
        // The streams that made this feature share its part of the logit.
        let made_it = |&source: &usize| match recipe.aggregation {
            Aggregation::Concat | Aggregation::Mean => encoded[source] > 0.0,
            Aggregation::Max | Aggregation::Min => encoded[source] > 0.0 && encoded[source] == *feature,
        };
        let sources = (at..raw.len()).step_by(features.len()).filter(made_it);
        let total: f32 = sources.clone().map(|source| encoded[source]).sum();
        sources.for_each(|source| worth[source] = weight * feature * encoded[source] / total / raw[source]);
    }
    worth
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::tests::fake_pair;
    use crate::{BackboneKind, Class, Deep, Learner, Method, Preset, Tagger, Training, Trial};

    /// A head whose first class likes red.
    fn red_or_not(recipe: Recipe) -> Head {
        let taps = recipe.taps.iter().cycle().flat_map(|tap| 0..tap.channels());
        let red: Vec<f32> =
            taps.take(recipe.feature_len()).map(|channel| if channel % 3 == 0 { 0.1 } else { 0.0 }).collect();
        let chosen = Trial { c: 1.0, accuracy: 1.0 };
        Head {
            method: Method::Deep(Deep {
                recipe,
                backbones: fake_pair().iter().map(|engine| engine.backbone()).collect(),
            }),
            classes: ["red", "other"].map(|name| Class { key: name.into(), label: name.into() }).into(),
            classifier: Classifier::Linear(Linear {
                weights: [red.clone(), vec![0.0; red.len()]].concat(),
                bias: vec![0.0; 2],
            }),
            training: Training {
                learner: Learner::Logistic,
                pictures: vec![2, 2],
                seed: 0,
                trials: vec![chosen],
                chosen,
                sharpening: 1.0,
            },
            note: String::new(),
        }
    }

    #[test]
    fn evidence_sums_to_the_logit_and_lies_where_the_cause_is() {
        let red_at_top_right =
            (0..64 * 64).flat_map(|at| if at % 64 >= 32 && at / 64 < 32 { [250, 0, 0] } else { [0; 3] });
        let picture = Picture::from_rgb(64, 64, red_at_top_right.collect()).unwrap();
        for preset in [Preset::Fast, Preset::Balanced, Preset::Paper] {
            for aggregation in [Aggregation::Concat, Aggregation::Max, Aggregation::Mean, Aggregation::Min] {
                let head = red_or_not(Recipe { aggregation, ..Recipe::preset(preset, &BackboneKind::ALL) });
                let Classifier::Linear(Linear { weights, .. }) = head.classifier.clone() else { unreachable!() };
                let mut tagger = Tagger::new(head, fake_pair()).unwrap();
                let logit: f32 = tagger.features(&picture).unwrap().iter().zip(weights).map(|(a, b)| a * b).sum();
                let (tags, evidence) = tagger.explain(&picture).unwrap();
                assert_eq!(tags[0].label, "red");
                assert!((tags[0].score - tagger.tag(&picture).unwrap()[0].score).abs() < 1e-5);
                assert!((evidence.cells.iter().sum::<f32>() / logit - 1.0).abs() < 1e-3);
                let quadrant = |x: usize, y: usize| evidence.cells[(y * 48 + 24) * GRID + x * 48 + 24];
                assert!([(0, 0), (0, 1), (1, 1)].iter().all(|&(x, y)| quadrant(1, 0) > 2.0 * quadrant(x, y)));
            }
        }
    }

    #[test]
    fn a_head_refuses_other_backbones() {
        let head = red_or_not(Recipe::preset(Preset::Fast, &BackboneKind::ALL));
        let swapped = fake_pair().into_iter().rev().collect();
        assert!(matches!(Tagger::new(head.clone(), swapped), Err(crate::Error::WrongBackbone { .. })));
        let deep = head.method.deep().unwrap();
        let mut reimported = deep.backbones.clone();
        reimported[1].input = crate::InputConvention::PLACES_CAFFE;
        assert!(matches!(deep.accept(&reimported), Err(crate::Error::WrongConvention(BackboneKind::Scene))));
    }
}
