//! Finding near copies, such as a camera's frames a moment apart. Split across folds, they would
//! test only memory.

use std::collections::BTreeMap;

use kodama::{Method, linkage};
use ndarray::{Array1, Array2, ArrayView1, s};
use rayon::prelude::*;

use super::matrix_of;

/// The squared distance at which HDF's features, of length 1, have a cosine of 0.92. Distinct
/// photos are rarely this near.
const NEAR_COPY: f32 = 0.16;
/// Pictures are clustered within runs of this many of their class, and then the runs' clusters are
/// joined.
const RUN: usize = 1024;
/// Clusters of different runs find their nearest by this many numbers, which is cheap beside
/// reading their pictures.
const SKETCH: usize = 128;
/// The clusters that are compared with the earlier ones at once.
const BLOCK: usize = 64;

/// For each row, the first row of its burst: rows of one class that are near each other on average.
///
/// Near is also relative to the spread of all the rows, since every frame of one fixed camera is
/// like every other. Farther ones are joined too while a run has over `most` bursts.
pub fn bursts(rows: &[Vec<f32>], classes: &[usize], reach: Reach, most: usize) -> Vec<usize> {
    let (spread, squared_length) = moments(rows);
    let limit = match reach {
        Reach::Hdf => (NEAR_COPY * squared_length).min(0.5 * spread),
        Reach::Other => 0.1 * spread,
    };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&at| classes[at]);
    let runs: Vec<_> = order
        .chunk_by(|&a, &b| classes[a] == classes[b])
        .flat_map(|class| class.chunks(RUN))
        .collect();
    let found: Vec<_> = runs
        .par_iter()
        .map(|run| firsts_within(rows, run, limit, most))
        .collect();
    let mut firsts = vec![0; rows.len()];
    for (&at, first) in order.iter().zip(found.concat()) {
        firsts[at] = first;
    }
    for class in order
        .chunk_by(|&a, &b| classes[a] == classes[b])
        .filter(|class| class.len() > RUN)
    {
        join_across_runs(rows, class, limit, &mut firsts);
    }
    firsts
}

/// Some rows, by what gives their mean squared distance to others.
struct Cluster {
    members: Vec<usize>,
    centre: Array1<f32>,
    /// The mean squared distance from the centre.
    scatter: f32,
}

impl Cluster {
    fn of(rows: &[Vec<f32>], members: Vec<usize>) -> Self {
        let mut centre = Array1::zeros(rows[0].len());
        let mut squares = 0.0;
        for row in members.iter().map(|&at| ArrayView1::from(&rows[at])) {
            centre.scaled_add(1.0 / members.len() as f32, &row);
            squares += row.dot(&row) / members.len() as f32;
        }
        let scatter = squares - centre.dot(&centre);
        Self {
            members,
            centre,
            scatter,
        }
    }

    /// The mean squared distance between its rows and another's, which is what average linkage goes
    /// by.
    fn distance(&self, other: &Self) -> f32 {
        let apart = &self.centre - &other.centre;
        apart.dot(&apart) + self.scatter + other.scatter
    }

    /// Its centre folded to a few numbers with random signs, which keeps distances to about a
    /// tenth.
    fn sketch(&self) -> Array1<f32> {
        let mut signs = fastrand::Rng::with_seed(0);
        let mut sketch = Array1::zeros(SKETCH);
        for (at, &value) in self.centre.iter().enumerate() {
            sketch[at % SKETCH] += if signs.bool() { value } else { -value };
        }
        sketch
    }
}

/// A burst may lie in several runs, as when a camera sees the same again, or files are named in no
/// order. So each run's clusters join the nearest of the earlier ones, if that is near enough.
fn join_across_runs(rows: &[Vec<f32>], class: &[usize], limit: f32, firsts: &mut [usize]) {
    // Only the members are kept of the earlier clusters, since their centres would double the
    // memory.
    let mut earlier: Vec<Vec<usize>> = Vec::new();
    let mut sketches = Array2::zeros((class.len(), SKETCH));
    // For each, the part of its distance from any other that does not depend on the other.
    let mut own_parts = Vec::new();
    for run in class.chunks(RUN) {
        let mut by_first: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &at in run {
            by_first.entry(firsts[at]).or_default().push(at);
        }
        let before = sketches.slice(s![..earlier.len(), ..]);
        let place = |block: &[Vec<usize>]| {
            let clusters: Vec<_> = block
                .iter()
                .map(|members| Cluster::of(rows, members.clone()))
                .collect();
            let sketches: Vec<_> = clusters.iter().map(Cluster::sketch).collect();
            let products =
                Array2::from_shape_fn((block.len(), SKETCH), |(row, at)| sketches[row][at])
                    .dot(&before.t());
            let mut placed = Vec::new();
            for ((cluster, sketch), products) in
                clusters.into_iter().zip(sketches).zip(products.rows())
            {
                let rough_distance = |at: usize| own_parts[at] - 2.0 * products[at];
                let nearest = (0..earlier.len())
                    .min_by(|&a, &b| f32::total_cmp(&rough_distance(a), &rough_distance(b)));
                let home = nearest.filter(|&at| {
                    cluster.distance(&Cluster::of(rows, earlier[at].clone())) <= limit
                });
                placed.push((cluster, sketch, home));
            }
            placed
        };
        let clusters = Vec::from_iter(by_first.into_values());
        let placed: Vec<_> = clusters.par_chunks(BLOCK).flat_map_iter(place).collect();
        for (cluster, sketch, home) in placed {
            if let Some(home) = home {
                for &at in &cluster.members {
                    firsts[at] = earlier[home][0];
                }
            } else {
                sketches.row_mut(earlier.len()).assign(&sketch);
                own_parts.push(sketch.dot(&sketch) + cluster.scatter);
                earlier.push(cluster.members);
            }
        }
    }
}

/// Which features these are. Hand-made ones put distinct photos nearer each other.
#[derive(Clone, Copy)]
pub enum Reach {
    Hdf,
    Other,
}

/// The mean squared distance between two rows, and their mean squared length.
fn moments(rows: &[Vec<f32>]) -> (f32, f32) {
    let mut sums = vec![0.0f64; rows[0].len()];
    let mut squares = 0.0;
    for row in rows {
        for (sum, &value) in sums.iter_mut().zip(row) {
            *sum += f64::from(value);
        }
        squares += f64::from(ArrayView1::from(row).dot(&ArrayView1::from(row)));
    }
    let count = rows.len() as f64;
    let variance = squares / count - sums.iter().map(|sum| (sum / count).powi(2)).sum::<f64>();
    (2.0 * variance as f32, (squares / count) as f32)
}

/// Average linkage, since nearest neighbours would chain a whole day's frames together.
fn firsts_within(rows: &[Vec<f32>], run: &[usize], limit: f32, most: usize) -> Vec<usize> {
    let matrix = matrix_of(rows, run);
    let count = run.len();
    let products = matrix.dot(&matrix.t());
    let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b)));
    let mut distances: Vec<f32> = pairs
        .map(|(a, b)| (products[[a, a]] + products[[b, b]] - 2.0 * products[[a, b]]).max(0.0))
        .collect();
    let mut clusters: Vec<Vec<usize>> = (0..count).map(|at| vec![at]).collect();
    for step in linkage(&mut distances, count, Method::Average).steps() {
        if step.dissimilarity > limit && 2 * count - clusters.len() <= most {
            break;
        }
        let joined = [step.cluster1, step.cluster2]
            .map(|cluster| std::mem::take(&mut clusters[cluster]))
            .concat();
        clusters.push(joined);
    }
    let mut firsts = vec![0; count];
    for cluster in &clusters {
        let first = cluster.iter().min().map_or(0, |&at| run[at]);
        for &at in cluster {
            firsts[at] = first;
        }
    }
    firsts
}

#[test]
fn near_copies_are_found_however_far_apart_they_lie_in_a_large_class() {
    let mut rng = fastrand::Rng::with_seed(0);
    let scenes: Vec<_> = (0..700)
        .map(|_| crate::testing::noise(&mut rng, 300, 1.0))
        .collect();
    let mut frame = |at: usize| {
        Vec::from_iter(
            scenes[at % 700]
                .iter()
                .map(|value| value + 0.2 * (rng.f32() - 0.5)),
        )
    };
    let rows: Vec<_> = (0..3500).map(&mut frame).collect();
    let firsts = bursts(&rows, &[0; 3500], Reach::Hdf, usize::MAX);
    assert!(
        firsts
            .iter()
            .enumerate()
            .all(|(at, &first)| first == at % 700)
    );
}
