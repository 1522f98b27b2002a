//! Where in a picture the evidence for a label lies.
//!
//! A logit is a weighted sum of encoded averages. Hold the encoding's thresholds and scales fixed,
//! and it is a weighted sum of the maps' own values, each of which has a place in the picture.

use std::ops::Range;

use image::imageops::{self, FilterType};
use image::{ImageBuffer, Luma, Pixel, RgbImage};

use crate::Result;
use crate::features::{Readings, aggregate, encode};
use crate::picture::{Frame, Region};
use crate::recipe::{Aggregation, BackboneViews, Recipe};

const GRID: usize = 96;
const OVERLAY_SIDE: usize = 960;

/// The top label's logit, less its bias, spread over a square grid that covers the picture.
#[derive(Clone, Debug)]
pub struct Evidence {
    cells: Vec<f32>,
    /// The part of the picture that the grid covers.
    region: Option<Region>,
}

impl Evidence {
    /// For the class with these weights, from readings that kept their maps.
    pub(crate) fn new(
        recipe: &Recipe,
        weights: &[f32],
        readings: &Readings,
        region: Option<Region>,
    ) -> Result<Self> {
        let worth = worth_of_raw_features(recipe, weights, &readings.raw(recipe)?);
        let mut worth = &worth[..];
        let mut evidence = Self {
            cells: vec![0.0; GRID * GRID],
            region,
        };
        for (stream, tap) in recipe.segments() {
            let of_tap;
            (of_tap, worth) = worth.split_at(tap.channels());
            let weigh = |pixel: &[f32]| {
                pixel
                    .iter()
                    .zip(of_tap)
                    .map(|(value, worth)| value * worth)
                    .sum::<f32>()
            };
            let mut views = Vec::new();
            for &group in recipe.groups_of(stream) {
                let maps = &readings.maps[&BackboneViews {
                    kind: stream.backbone(),
                    group,
                }];
                views.extend(maps.iter().zip(group.boxes()));
            }
            for (taps, frame) in &views {
                let map: Vec<f32> = taps[tap].chunks(tap.channels()).map(weigh).collect();
                evidence.spread(&map, frame, 1.0 / views.len() as f32);
            }
        }
        Ok(evidence)
    }

    /// Stretches a square map over a view's box, adding `share` of its mean to the total.
    fn spread(&mut self, map: &[f32], frame: &[Range<f32>; 2], share: f32) {
        let side = map.len().isqrt();
        let [columns, rows] = frame
            .clone()
            .map(|span| (span.start * GRID as f32) as usize..(span.end * GRID as f32) as usize);
        let share = share / (columns.len() * rows.len()) as f32;
        // Bilinear weights: the two map cells nearest to a grid cell's centre.
        let nearest = |at: usize, span: &Range<usize>| {
            let position =
                (((at - span.start) as f32 + 0.5) * side as f32 / span.len() as f32 - 0.5).max(0.0);
            [
                (position as usize, 1.0 - position.fract()),
                ((position as usize + 1).min(side - 1), position.fract()),
            ]
        };
        for y in rows.clone() {
            for x in columns.clone() {
                for (row, down) in nearest(y, &rows) {
                    for (column, across) in nearest(x, &columns) {
                        self.cells[y * GRID + x] +=
                            share * down * across * map[row * side + column];
                    }
                }
            }
        }
    }

    /// Draws the head's region of the picture in grey, lit from red to yellow where it speaks for
    /// the label.
    pub fn overlay<'a>(&self, picture: impl Into<Frame<'a>>) -> RgbImage {
        let mut overlay = picture.into().within(self.region).fitted(OVERLAY_SIDE);
        let peak = self.cells.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let heat = ImageBuffer::from_fn(GRID as u32, GRID as u32, |x, y| {
            Luma([(self.cells[y as usize * GRID + x as usize] / peak).max(0.0)])
        });
        let heat = imageops::resize(
            &heat,
            overlay.width(),
            overlay.height(),
            FilterType::Triangle,
        );
        for (pixel, &Luma([heat])) in overlay.pixels_mut().zip(heat.pixels()) {
            let grey = 0.6 * f32::from(pixel.to_luma()[0]);
            let tint = [255.0, 240.0 * heat * heat, 0.0];
            let cover = 0.6 * (2.0 * heat).min(1.0).powi(2);
            pixel.0 = tint.map(|tint| (grey * (1.0 - cover) + tint * cover) as u8);
        }
        overlay
    }
}

/// What one unit of each raw feature adds to the logit.
fn worth_of_raw_features(recipe: &Recipe, weights: &[f32], raw: &[f32]) -> Vec<f32> {
    let encoded = encode(recipe, raw.to_vec());
    let features = aggregate(recipe, encoded.clone());
    let mut worth = vec![0.0; raw.len()];
    for (at, (feature, weight)) in features.iter().zip(weights).enumerate() {
        // The streams that made this feature share its part of the logit.
        let made_it = |&source: &usize| match recipe.aggregation {
            Aggregation::Concat | Aggregation::Mean => encoded[source] > 0.0,
            Aggregation::Max | Aggregation::Min => {
                encoded[source] > 0.0 && encoded[source] == *feature
            }
        };
        let sources = (at..raw.len()).step_by(features.len()).filter(made_it);
        let total: f32 = sources.clone().map(|source| encoded[source]).sum();
        for source in sources {
            worth[source] = weight * feature * encoded[source] / total / raw[source];
        }
    }
    worth
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backbone::BackboneKind;
    use crate::head::tests::with_weights;
    use crate::recipe::{Preset, Tap};
    use crate::testing::{FakeEngine, fake_pair};
    use crate::{Picture, Tagger};

    #[test]
    fn evidence_sums_to_the_logit_and_lies_where_the_cause_is() {
        let red_at_top_right = (0..64 * 64).flat_map(|at| {
            if at % 64 >= 32 && at / 64 < 32 {
                [250, 0, 0]
            } else {
                [0; 3]
            }
        });
        let picture = Picture::from_rgb(64, 64, red_at_top_right.collect()).unwrap();
        let [fast, balanced, paper] = [Preset::Fast, Preset::Balanced, Preset::Paper]
            .map(|preset| Recipe::preset(preset, &BackboneKind::ALL));
        let sharing = Recipe {
            shared_taps: vec![Tap::Pool3, Tap::Pool4],
            ..balanced.clone()
        };
        let aggregations = [
            Aggregation::Concat,
            Aggregation::Max,
            Aggregation::Mean,
            Aggregation::Min,
        ];
        let recipes = [fast, balanced, paper].map(|recipe| {
            aggregations.map(|aggregation| Recipe {
                aggregation,
                ..recipe.clone()
            })
        });
        let tagger = Tagger::with_engine(Box::new(FakeEngine));
        for recipe in recipes.into_iter().flatten().chain([sharing]) {
            let channels = recipe
                .segments()
                .flat_map(|(_, tap)| 0..tap.channels())
                .take(recipe.feature_len());
            let likes_red: Vec<f32> = channels
                .map(|channel| if channel % 3 == 0 { 0.1 } else { 0.0 })
                .collect();
            let head = with_weights(fake_pair(recipe), &likes_red);
            let features = tagger.features(&head, &picture).wait().unwrap();
            let logit: f32 = features.iter().zip(likes_red).map(|(a, b)| a * b).sum();
            let explained = tagger.explain(&head, &picture).wait().unwrap();
            let evidence = explained.evidence().unwrap();
            assert_eq!(explained.class(), 0);
            assert!(
                (explained.scores()[0] - tagger.tag(&head, &picture).wait().unwrap().scores()[0])
                    .abs()
                    < 1e-5
            );
            assert!((evidence.cells.iter().sum::<f32>() / logit - 1.0).abs() < 1e-3);
            let quadrant = |x: usize, y: usize| evidence.cells[(y * 48 + 24) * GRID + x * 48 + 24];
            assert!(
                [(0, 0), (0, 1), (1, 1)]
                    .iter()
                    .all(|&(x, y)| quadrant(1, 0) > 2.0 * quadrant(x, y))
            );
        }
    }
}
