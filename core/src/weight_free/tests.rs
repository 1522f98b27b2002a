use std::f32::consts::PI;

use ndarray::{Array2, array};

use super::matrix::largest;
use super::pca::Pca;
use super::vocabulary::Vocabulary;
use super::*;
use crate::Picture;

fn canvas(mut pixel: impl FnMut(f32, f32) -> [u8; 3]) -> Canvas {
    let pixels = (0..256 * 256).flat_map(|at| pixel((at % 256) as f32, (at / 256) as f32));
    Canvas::of(&Picture::from_rgb(256, 256, pixels.collect()).unwrap())
}

/// Light and dark alternate along the direction at this angle.
fn waves(angle: f32, period: f32, rng: &mut Rng) -> Canvas {
    canvas(|x, y| {
        [(120.0 + 90.0 * ((x * angle.cos() + y * angle.sin()) * 2.0 * PI / period).sin()) as u8
            + rng.u8(..8); 3]
    })
}

fn small_designs() -> [Design; 5] {
    [
        Design::Tiny,
        Design::Gist,
        Design::Words(WordOptions {
            words: 8,
            soft: 2,
            tf_idf: true,
            levels: 2,
            with_gist: true,
        }),
        Design::Fisher { gaussians: 3 },
        Design::Superpixel(FusionOptions {
            atoms: 8,
            cues: vec![Cue::Sift, Cue::Colour],
            pca: true,
        }),
    ]
}

#[test]
fn sift_bins_follow_the_gradient_and_ignore_contrast() {
    let ramp = |slope: f32| sift::describe(&canvas(|_, y| [(y * slope) as u8; 3]), &[256]);
    let edge = |height: u8| {
        sift::describe(
            &canvas(|x, _| [if x < 128.0 { 0 } else { height }; 3]),
            &[256],
        )
    };
    let middle = 30 * 61 + 30;
    assert_eq!(ramp(1.0).places[middle], [0.5, 0.5]);
    // Downwards is the third of eight directions.
    assert!(
        ramp(1.0)
            .descriptors
            .row(middle)
            .iter()
            .enumerate()
            .all(|(at, &value)| (value > 0.05) == (at % 8 == 2))
    );
    let [faint, strong] = [60, 240].map(|height| edge(height).descriptors.row(middle).to_owned());
    assert!(faint.dot(&strong) > 0.95 && strong.dot(&strong) <= 1.0);
}

#[test]
fn gist_peaks_at_the_filter_that_matches_a_wave() {
    let rng = &mut Rng::with_seed(1);
    for (scale, turn) in [(1, 0), (2, 4), (3, 2)] {
        // The canvas shrinks from 256 to 224 before it is filtered.
        let period = 1.85f32.powi(scale) / 0.3 * 256.0 / 224.0;
        let energies: Vec<f32> = gist::describe(&waves(turn as f32 * PI / 8.0, period, rng))
            .chunks(16)
            .map(|cells| cells.iter().sum())
            .collect();
        // A spectrum is held transposed, so orientations count from the vertical.
        assert_eq!(
            largest(&energies, 1)[0].0,
            8 * scale as usize + (12 - turn) % 8
        );
    }
}

#[test]
fn k_means_finds_clusters_and_pca_their_line() {
    let rng = &mut Rng::with_seed(2);
    let sample = Array2::from_shape_fn((9000, 3), |(row, column)| {
        [3.0, 4.0, 0.0][column] * (row % 2) as f32 + 0.1 * rng.f32()
    });
    let vocabulary = Vocabulary::learn(sample.view(), 2, rng);
    let nearest = vocabulary.nearest(array![[0.05, 0.05, 0.05], [3.05, 4.05, 0.05]].view(), 2);
    assert_ne!(nearest[0][0].0, nearest[1][0].0);
    assert!(
        nearest
            .iter()
            .all(|words| words[0].1 == 0.0 && (words[1].1 - 25.0).abs() < 0.1),
        "{nearest:?}"
    );

    let projected = Pca::learn(sample.view(), 2).project(sample.view());
    assert!(
        projected
            .rows()
            .into_iter()
            .all(|row| (row[0].abs() - 2.5).abs() < 0.1 && row[1].abs() < 0.1)
    );
}

#[test]
fn a_pyramid_numbers_its_cells_level_by_level() {
    assert_eq!(
        pyramid::cells_of([0.6, 0.3], 3).collect::<Vec<_>>(),
        [0, 2, 5 + 4 + 2]
    );
    assert_eq!(
        pyramid::cells_of([1.0, 1.0], 3).last(),
        Some(pyramid::cell_count(3) - 1)
    );
}

#[test]
fn learning_repeats_on_any_threads_and_survives_blank_pictures() {
    let rng = &mut Rng::with_seed(3);
    let striped: Vec<_> = (0..4)
        .map(|at| (waves((at % 2) as f32, 40.0, rng), at % 2))
        .collect();
    let blank: Vec<_> = (0..4)
        .map(|at| (canvas(|_, _| [at as u8 * 80; 3]), at % 2))
        .collect();
    for design in small_designs() {
        let learn = |examples: &[(Canvas, usize)], threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| Encoder::learn(&design, examples, 5).unwrap())
        };
        let encoder = learn(&striped, 1);
        let from_nothing = learn(&blank, 2);
        assert!(
            encoder == learn(&striped, 3) && encoder.design() == design,
            "{design}"
        );
        for encoder in [encoder, from_nothing] {
            let stored: Encoder =
                postcard::from_bytes(&postcard::to_stdvec(&encoder).unwrap()).unwrap();
            assert!(stored.is_consistent(), "{design}");
            for features in [&striped[0].0, &blank[0].0].map(|canvas| stored.encode(canvas)) {
                assert!(
                    features.len() == design.feature_len()
                        && features.iter().all(|value| value.is_finite()),
                    "{design}"
                );
            }
        }
    }
}

#[test]
fn the_sample_is_bounded_and_has_every_class() {
    let classes: Vec<usize> = (0..5000)
        .map(|at| if at < 4 { at / 2 } else { 2 })
        .collect();
    let sample = Design::Fisher { gaussians: 2 }.sample(&classes, 1);
    assert_eq!(
        [0, 1, 2].map(|class| sample.iter().filter(|&&at| classes[at] == class).count()),
        [2, 2, 200]
    );
}
