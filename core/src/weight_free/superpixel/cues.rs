//! The three descriptions of a superpixel.

use std::ops::Range;
use std::sync::LazyLock;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::segments::{SIDE, Segments, segment};
use crate::features::scale_to_unit_length;
use crate::weight_free::canvas::{Canvas, luminance};
use crate::weight_free::gist::{self, Bank};
use crate::weight_free::matrix::{power_normalise, rows};
use crate::weight_free::sift;
use crate::weight_free::vocabulary::Vocabulary;

pub const TEXTURE_WORDS: usize = 100;
pub const TEXTURE_SCALES: [usize; 1] = [256];
const FILTERS: usize = 20;
const THUMBNAIL: usize = 8;
/// Context around a superpixel, in pixels at [`SIDE`].
const DILATION: usize = 4;

static BANK: LazyLock<Bank> = LazyLock::new(|| Bank::new(&[8, 8, 4]));

/// One way to describe a superpixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cue {
    /// Gabor energies over its box, in three colour channels.
    Gist,
    /// A histogram of the visual words on and around it.
    Sift,
    /// A thumbnail of its box.
    Colour,
}

impl Cue {
    /// In the order of a descriptor.
    pub const ALL: [Self; 3] = [Self::Gist, Self::Sift, Self::Colour];

    pub(super) fn length(self) -> usize {
        match self {
            Self::Gist => 3 * FILTERS * gist::GRID * gist::GRID,
            Self::Sift => TEXTURE_WORDS,
            Self::Colour => 3 * THUMBNAIL * THUMBNAIL,
        }
    }
}

/// A picture's superpixels, from all its segmentations.
pub struct Regions<'a> {
    canvas: &'a Canvas,
    segmentations: Vec<Segments>,
    /// Dilated, across and down, in pixels at [`SIDE`].
    boxes: Vec<[Range<usize>; 2]>,
    /// The centroids, from 0 to 1.
    pub places: Vec<[f32; 2]>,
}

impl<'a> Regions<'a> {
    pub fn of(canvas: &'a Canvas) -> Self {
        let mut regions = Self {
            canvas,
            segmentations: segment(canvas).into(),
            boxes: Vec::new(),
            places: Vec::new(),
        };
        for Segments { labels, count } in &regions.segmentations {
            let mut members = vec![Vec::new(); *count];
            for (at, &label) in labels.iter().enumerate() {
                members[label].push([at % SIDE, at / SIDE]);
            }
            for pixels in members {
                let along = |axis: usize| pixels.iter().map(move |pixel| pixel[axis]);
                let span = |axis| {
                    let first = along(axis).min().unwrap_or(0);
                    let last = along(axis).max().unwrap_or(0);
                    first.saturating_sub(DILATION)..(last + 1 + DILATION).min(SIDE)
                };
                regions.boxes.push([0, 1].map(span));
                regions.places.push([0, 1].map(|axis| {
                    (along(axis).sum::<usize>() as f32 / pixels.len() as f32 + 0.5) / SIDE as f32
                }));
            }
        }
        regions
    }

    /// A row for each superpixel.
    pub fn describe(&self, cue: Cue, textures: &Vocabulary) -> Array2<f32> {
        let mut described = Array2::zeros((self.places.len(), cue.length()));
        match cue {
            Cue::Gist => self.gist(&mut described),
            Cue::Sift => self.textures(&mut described, textures),
            Cue::Colour => self.thumbnails(&mut described),
        }
        described
    }

    /// The channels are luminance and two colour differences, so that grey pictures need only one.
    fn gist(&self, described: &mut Array2<f32>) {
        let channels: [fn([f32; 3]) -> f32; 3] = [
            luminance,
            |[red, green, _]| (1.0 + (red - green)) / 2.0,
            |[red, green, blue]| (1.0 + ((red + green) / 2.0 - blue)) / 2.0,
        ];
        let colours = self.canvas.colours(gist::PLANE);
        let part = described.ncols() / 3;
        for (index, channel) in channels.into_iter().enumerate() {
            let plane: Vec<f32> = colours.iter().copied().map(channel).collect();
            if plane.iter().all(|&value| value == plane[0]) {
                continue;
            }
            let maps = BANK.energies(&plane);
            let sums = Integral::<FILTERS>::of(gist::MAP, |at| {
                std::array::from_fn(|filter| maps[filter][at])
            });
            for (row, frame) in rows(described).zip(&self.boxes) {
                sums.grid_means(frame, gist::GRID, &mut row[index * part..][..part]);
            }
        }
        for row in rows(described) {
            power_normalise(row);
        }
    }

    fn textures(&self, described: &mut Array2<f32>, textures: &Vocabulary) {
        let patches = sift::describe(self.canvas, &TEXTURE_SCALES);
        let words = textures.nearest(patches.descriptors.view(), 1);
        let mut first = 0;
        for Segments { labels, count } in &self.segmentations {
            // A patch votes wherever it reaches, which dilates each superpixel by half a patch.
            for (nearest, place) in words.iter().zip(&patches.places) {
                let [xs, ys] = place
                    .map(|share| (share * SIDE as f32) as usize)
                    .map(|at| [at - 3, at - 1, at, at + 2]);
                for (y, x) in ys.into_iter().flat_map(|y| xs.map(|x| (y, x))) {
                    described[[first + labels[y * SIDE + x], nearest[0].0]] += 1.0;
                }
            }
            first += count;
        }
        for row in rows(described) {
            power_normalise(row);
        }
    }

    fn thumbnails(&self, described: &mut Array2<f32>) {
        let colours = self.canvas.colours(SIDE);
        let sums = Integral::of(SIDE, |at| colours[at]);
        for (row, frame) in rows(described).zip(&self.boxes) {
            sums.grid_means(frame, THUMBNAIL, row);
            // Mostly the pattern; a little of the brightness stays.
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            for value in row.iter_mut() {
                *value += 0.2 * (mean - 0.5) - mean;
            }
            scale_to_unit_length(row);
        }
    }
}

/// Running sums over a square map with `N` channels, from which any box's mean takes four reads.
struct Integral<const N: usize> {
    side: usize,
    sums: Vec<[f64; N]>,
}

impl<const N: usize> Integral<N> {
    fn of(side: usize, pixel: impl Fn(usize) -> [f32; N]) -> Self {
        let pitch = side + 1;
        let mut sums = vec![[0.0; N]; (side + 1) * (side + 1)];
        for at in 0..side * side {
            let values = pixel(at);
            let corner = at / side * pitch + at % side;
            let before = sums[corner];
            let above = sums[corner + 1];
            let left = sums[corner + pitch];
            sums[corner + pitch + 1] =
                std::array::from_fn(|n| f64::from(values[n]) + above[n] + left[n] - before[n]);
        }
        Self { side, sums }
    }

    /// Fills `means` with those of a `grid` by `grid` division of a box that is given at [`SIDE`].
    fn grid_means(&self, [across, down]: &[Range<usize>; 2], grid: usize, means: &mut [f32]) {
        let cell = |span: &Range<usize>, index: usize| {
            let edge =
                |index: usize| (span.start * grid + span.len() * index) * self.side / (SIDE * grid);
            edge(index)..edge(index + 1).max(edge(index) + 1)
        };
        for (at, means) in means.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            let x = cell(across, at % grid);
            let y = cell(down, at / grid);
            let [a, b, c, d] = [
                (y.end, x.end),
                (y.start, x.end),
                (y.end, x.start),
                (y.start, x.start),
            ]
            .map(|(y, x)| &self.sums[y * (self.side + 1) + x]);
            let share = 1.0 / (x.len() * y.len()) as f64;
            *means = std::array::from_fn(|n| ((a[n] - b[n] - c[n] + d[n]) * share) as f32);
        }
    }
}
