//! Felzenszwalb and Huttenlocher's graph-based segmentation.

use image::imageops::fast_blur;

use crate::weight_free::Canvas;

/// The side that the canvas is segmented at.
pub const SIDE: usize = 128;
/// For each segmentation, how much it favours large regions, and its smallest region in pixels.
/// No one setting suits both a bookshelf and a sky, so their superpixels are pooled.
const SETTINGS: [(f32, u32); 3] = [(10.0, 10), (40.0, 25), (150.0, 80)];

/// Each pixel's superpixel, counted from 0.
pub struct Segments {
    pub labels: Vec<usize>,
    pub count: usize,
}

/// Two neighbouring pixels, and how much their colours differ.
type Edge = (f32, usize, usize);

pub fn segment(canvas: &Canvas) -> [Segments; SETTINGS.len()] {
    let smooth = fast_blur(&canvas.resized(SIDE), 0.5);
    let pixels: &[[u8; 3]] = smooth.as_chunks().0;
    let edge = |a: usize, b: usize| {
        let squares: f32 = pixels[a]
            .iter()
            .zip(pixels[b])
            .map(|(a, b)| f32::from(a.abs_diff(b)).powi(2))
            .sum();
        ((squares / 3.0).sqrt(), a, b)
    };
    let across = (0..SIDE * SIDE)
        .filter(|at| at % SIDE > 0)
        .map(|at| edge(at - 1, at));
    let mut edges: Vec<Edge> = across
        .chain((SIDE..SIDE * SIDE).map(|at| edge(at - SIDE, at)))
        .collect();
    edges.sort_by_key(|edge| edge.0.to_bits());
    SETTINGS.map(|(preference, smallest)| merge(&edges, preference, smallest))
}

fn merge(edges: &[Edge], preference: f32, smallest: u32) -> Segments {
    let mut forest = Forest {
        parents: (0..SIDE * SIDE).collect(),
        sizes: vec![1; SIDE * SIDE],
    };
    // Regions join across an edge no stronger than those inside either, give or take their size.
    let mut tolerances = vec![preference; SIDE * SIDE];
    for &(difference, a, b) in edges {
        let a = forest.root(a);
        let b = forest.root(b);
        if a != b && difference <= tolerances[a].min(tolerances[b]) {
            let joined = forest.join(a, b);
            tolerances[joined] = difference + preference / forest.sizes[joined] as f32;
        }
    }
    for &(_, a, b) in edges {
        let a = forest.root(a);
        let b = forest.root(b);
        if a != b && forest.sizes[a].min(forest.sizes[b]) < smallest {
            forest.join(a, b);
        }
    }
    let mut numbers = vec![None; SIDE * SIDE];
    let mut count = 0;
    let number = |at| {
        *numbers[forest.root(at)].get_or_insert_with(|| {
            count += 1;
            count - 1
        })
    };
    Segments {
        labels: (0..SIDE * SIDE).map(number).collect(),
        count,
    }
}

struct Forest {
    parents: Vec<usize>,
    sizes: Vec<u32>,
}

impl Forest {
    fn root(&mut self, mut at: usize) -> usize {
        while self.parents[at] != at {
            self.parents[at] = self.parents[self.parents[at]];
            at = self.parents[at];
        }
        at
    }

    fn join(&mut self, a: usize, b: usize) -> usize {
        let (kept, absorbed) = if self.sizes[a] >= self.sizes[b] {
            (a, b)
        } else {
            (b, a)
        };
        self.parents[absorbed] = kept;
        self.sizes[kept] += self.sizes[absorbed];
        kept
    }
}

#[test]
fn superpixels_keep_to_an_edge_and_to_their_smallest_size() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pixels = (0..SIDE * SIDE)
        .flat_map(|at| [rng.u8(..30) + if at % SIDE < 40 { 0 } else { 200 }; 3])
        .collect();
    let canvas = Canvas::of(&crate::Picture::from_rgb(SIDE as u32, SIDE as u32, pixels).unwrap());
    let segmentations = segment(&canvas);
    assert!(segmentations.is_sorted_by(|finer, coarser| finer.count > coarser.count));
    for (Segments { labels, count }, (_, smallest)) in segmentations.iter().zip(SETTINGS) {
        for label in 0..*count {
            let columns: Vec<_> = (0..labels.len())
                .filter(|&at| labels[at] == label)
                .map(|at| at % SIDE)
                .collect();
            assert!(columns.len() >= smallest as usize);
            assert!(columns.iter().all(|&x| x < 43) || columns.iter().all(|&x| x > 37));
        }
    }
}
