//! A dictionary by sparse non-negative matrix factorisation, and pooled codes against it.

use std::sync::OnceLock;

use fastrand::Rng;
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::features::scale_to_unit_length;
use crate::weight_free::matrix::{Matrix, by_shards, dot_products, largest, power_normalise, rows};
use crate::weight_free::pyramid;

pub const LEVELS: usize = 3;
const ROUNDS: usize = 10;
/// The penalty on a code's sum.
const SPARSITY: f32 = 0.1;
/// A code draws on only this many of the atoms most like its row.
const CANDIDATES: usize = 16;
const SWEEPS: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dictionary {
    /// One a row: non-negative, and of length 1.
    pub atoms: Matrix,
    #[serde(skip)]
    overlaps: OnceLock<Array2<f32>>,
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        self.atoms == other.atoms
    }
}

/// Atoms and their amounts.
type Code = Vec<(usize, f32)>;

impl Dictionary {
    fn new(atoms: Array2<f32>) -> Self {
        Self {
            atoms: Matrix(atoms),
            overlaps: OnceLock::new(),
        }
    }

    /// Alternates between the best codes for the atoms and better atoms for the codes.
    pub fn learn(sample: ArrayView2<f32>, size: usize, rng: &mut Rng) -> Self {
        let mut any_row = || sample.row(rng.usize(..sample.nrows())).to_owned();
        let mut atoms = Array2::zeros((size, sample.ncols()));
        for mut atom in atoms.rows_mut() {
            atom.assign(&any_row());
        }
        for _ in 0..ROUNDS {
            let dictionary = Self::new(atoms);
            let codes = by_shards(sample, |shard| dictionary.code(shard)).concat();
            atoms = dictionary.atoms.0;

            let mut together = Array2::<f32>::zeros((size, size));
            let mut explained = Array2::zeros(atoms.dim());
            for (code, row) in codes.iter().zip(sample.rows()) {
                for &(atom, amount) in code {
                    explained.row_mut(atom).scaled_add(amount, &row);
                    for &(other, its_amount) in code {
                        together[[atom, other]] += amount * its_amount;
                    }
                }
            }
            for atom in 0..size {
                let mut wanted = explained.row(atom).to_owned();
                for (other, &overlap) in together
                    .row(atom)
                    .iter()
                    .enumerate()
                    .filter(|&(other, &overlap)| other != atom && overlap > 0.0)
                {
                    wanted.scaled_add(-overlap, &atoms.row(other));
                }
                wanted.mapv_inplace(|value| value.max(0.0));
                let length = wanted.dot(&wanted).sqrt();
                atoms.row_mut(atom).assign(&if length > 0.0 {
                    wanted / length
                } else {
                    any_row()
                });
            }
        }
        Self::new(atoms)
    }

    /// The non-negative lasso, by coordinate descent.
    pub fn code(&self, described: ArrayView2<f32>) -> Vec<Code> {
        let overlaps = self
            .overlaps
            .get_or_init(|| dot_products(self.atoms.view(), self.atoms.view()));
        let of_row = |likeness: &mut [f32]| {
            let candidates = largest(likeness, CANDIDATES);
            let mut unexplained = [0.0; CANDIDATES];
            let mut amounts = [0.0; CANDIDATES];
            let mut between = [[0.0; CANDIDATES]; CANDIDATES];
            for (at, &(atom, likeness)) in candidates.iter().enumerate() {
                unexplained[at] = likeness - SPARSITY;
                for (slot, &(other, _)) in between[at].iter_mut().zip(&candidates) {
                    *slot = overlaps[[atom, other]];
                }
            }
            for at in (0..CANDIDATES).cycle().take(SWEEPS * CANDIDATES) {
                let change = f32::max(unexplained[at], -amounts[at]);
                amounts[at] += change;
                for (rest, overlap) in unexplained.iter_mut().zip(between[at]) {
                    *rest -= change * overlap;
                }
            }
            candidates
                .iter()
                .zip(amounts)
                .filter(|(_, amount)| *amount > 0.0)
                .map(|(&(atom, _), amount)| (atom, amount))
                .collect()
        };
        rows(&mut dot_products(described, self.atoms.view()))
            .map(of_row)
            .collect()
    }

    /// Each atom's largest amount in each cell of the pyramid.
    pub fn pool(&self, described: ArrayView2<f32>, places: &[[f32; 2]]) -> Vec<f32> {
        let size = self.atoms.nrows();
        let mut pooled = vec![0.0f32; size * pyramid::cell_count(LEVELS)];
        for (code, &place) in self.code(described).iter().zip(places) {
            for cell in pyramid::cells_of(place, LEVELS) {
                for &(atom, amount) in code {
                    pooled[cell * size + atom] = pooled[cell * size + atom].max(amount);
                }
            }
        }
        power_normalise(&mut pooled);
        pooled
    }
}

/// Each value as its positive and its negative part, at length 1: the factorisation takes no signs.
pub fn without_signs(signed: &Array2<f32>) -> Array2<f32> {
    let parts = signed
        .iter()
        .flat_map(|&value| [value.max(0.0), (-value).max(0.0)])
        .collect();
    let mut unsigned =
        Array2::from_shape_vec((signed.nrows(), 2 * signed.ncols()), parts).expect("two for each");
    for row in rows(&mut unsigned) {
        scale_to_unit_length(row);
    }
    unsigned
}

#[test]
fn the_factorisation_recovers_the_parts_of_mixtures() {
    let rng = &mut Rng::with_seed(1);
    // Each row is one of four parts, with some of another.
    let mut sample = Array2::zeros((2000, 8));
    for row in rows(&mut sample) {
        for amount in [1.0, 0.5 * rng.f32()] {
            for value in &mut row[2 * rng.usize(..4)..][..2] {
                *value += amount;
            }
        }
        scale_to_unit_length(row);
    }
    let dictionary = Dictionary::learn(sample.view(), 12, rng);
    assert!(dictionary.atoms.iter().all(|&value| value >= 0.0));
    for (code, row) in dictionary.code(sample.view()).iter().zip(sample.rows()) {
        let missed = code.iter().fold(row.to_owned(), |rest, &(atom, amount)| {
            rest - &dictionary.atoms.row(atom) * amount
        });
        assert!(missed.dot(&missed) < 0.05 && code.len() < 8, "{code:?}");
    }
}
