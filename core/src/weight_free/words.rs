//! Bags of visual words, alone or in each cell of a spatial pyramid.

use fastrand::Rng;
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::canvas::Canvas;
use super::matrix::{Matrix, power_normalise};
use super::vocabulary::Vocabulary;
use super::{gist, pyramid, sample_rows, sift};
use crate::features::scale_to_unit_length;

const SAMPLE: usize = 100_000;
/// A word this much further than the nearest, in squared distance, gets 1/e of its vote.
const SOFTNESS: f32 = 0.02;

/// For [`Design::Words`](crate::weight_free::Design::Words).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WordOptions {
    /// In the vocabulary.
    pub words: usize,
    /// How many of the nearest words share a patch's vote.
    pub soft: usize,
    /// Whether rare words count for more.
    pub tf_idf: bool,
    /// 1 is a plain bag.
    pub levels: usize,
    /// Whether GIST is appended.
    pub with_gist: bool,
}

impl WordOptions {
    pub(super) fn feature_len(self) -> usize {
        self.words * pyramid::cell_count(self.levels)
            + if self.with_gist { gist::LENGTH } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Words {
    pub options: WordOptions,
    vocabulary: Vocabulary,
    /// One row: each word's inverse document frequency, or ones.
    weights: Matrix,
}

impl Words {
    pub fn learn(options: WordOptions, canvases: &[&Canvas], rng: &mut Rng) -> Self {
        let sample = sample_rows(canvases, SAMPLE, rng, |canvas| {
            sift::describe(canvas, &sift::SCALES).descriptors
        });
        let vocabulary = Vocabulary::learn(sample.view(), options.words, rng);
        let mut weights = Array2::ones((1, options.words));
        if options.tf_idf {
            let words_in = |canvas: &&Canvas| {
                let mut present = vec![false; options.words];
                let nearest =
                    vocabulary.nearest(sift::describe(canvas, &sift::SCALES).descriptors.view(), 1);
                for nearest in &nearest {
                    present[nearest[0].0] = true;
                }
                present
            };
            let documents: Vec<_> = canvases.par_iter().map(words_in).collect();
            // Smoothed, since dense patches put many words in every picture, and those still count.
            for (word, weight) in weights.iter_mut().enumerate() {
                let holders = documents.iter().filter(|present| present[word]).count();
                *weight += ((1 + documents.len()) as f32 / (1 + holders) as f32).ln();
            }
        }
        Self {
            options,
            vocabulary,
            weights: Matrix(weights),
        }
    }

    pub fn encode(&self, canvas: &Canvas) -> Vec<f32> {
        let WordOptions {
            words,
            soft,
            levels,
            with_gist,
            ..
        } = self.options;
        let patches = sift::describe(canvas, &sift::SCALES);
        let mut counts = vec![0.0; words * pyramid::cell_count(levels)];
        for (nearest, &place) in self
            .vocabulary
            .nearest(patches.descriptors.view(), soft)
            .iter()
            .zip(&patches.places)
        {
            let vote = |further: f32| (-further / SOFTNESS).exp();
            let total: f32 = nearest.iter().map(|&(_, further)| vote(further)).sum();
            for &(word, further) in nearest {
                let share = self.weights[[0, word]] * vote(further) / total;
                for cell in pyramid::cells_of(place, levels) {
                    counts[cell * words + word] += share;
                }
            }
        }
        power_normalise(&mut counts);
        if with_gist {
            counts.extend(gist::describe(canvas));
            scale_to_unit_length(&mut counts);
        }
        counts
    }

    pub fn is_consistent(&self) -> bool {
        let words = self.options.words;
        self.vocabulary.0.dim() == (words, sift::LENGTH) && self.weights.dim() == (1, words)
    }
}
