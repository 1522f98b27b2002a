//! GIST: the energy of Gabor filters at several scales and orientations, averaged on a 4x4 grid.

use std::f32::consts::PI;
use std::sync::{Arc, LazyLock};

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection, FftPlanner};

use super::canvas::Canvas;
use super::matrix::power_normalise;

/// The side of the planes that are filtered. Mirrored margins bring it to [`PADDED`].
pub const PLANE: usize = 224;
/// The side of a filter's energy map, which covers the plane.
pub const MAP: usize = PLANE / STRIDE;
pub const GRID: usize = 4;
pub const LENGTH: usize = 32 * GRID * GRID;
const PADDED: usize = 256;
const MARGIN: usize = (PADDED - PLANE) / 2;
const STRIDE: usize = 4;
const FOLDED: usize = PADDED / STRIDE;

static WHOLE_PICTURE: LazyLock<Bank> = LazyLock::new(|| Bank::new(&[8; 4]));

pub fn describe(canvas: &Canvas) -> Vec<f32> {
    let mut cells = vec![0.0; LENGTH];
    for (map, cells) in WHOLE_PICTURE
        .energies(&canvas.grey(PLANE))
        .iter()
        .zip(cells.chunks_mut(GRID * GRID))
    {
        for (at, energy) in map.iter().enumerate() {
            cells[at / MAP * GRID / MAP * GRID + at % MAP * GRID / MAP] += energy;
        }
    }
    power_normalise(&mut cells);
    cells
}

pub struct Bank {
    /// Each filter's gains, at the frequencies where they are not negligible.
    filters: Vec<Vec<(usize, f32)>>,
    /// A Gaussian that keeps four cycles a picture.
    blur: Vec<f32>,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    folded_inverse: Arc<dyn Fft<f32>>,
}

impl Bank {
    /// With this many orientations at each scale, finest first.
    pub fn new(orientations: &[usize]) -> Self {
        let cycles = |at: usize| {
            if at < PADDED / 2 {
                at as f32
            } else {
                at as f32 - PADDED as f32
            }
        };
        let polar = |at: usize| Complex32::new(cycles(at % PADDED), cycles(at / PADDED)).to_polar();
        let frequencies: Vec<(f32, f32)> = (0..PADDED * PADDED).map(polar).collect();
        let filter = |scale: usize, count: usize, turn: usize| {
            let centre = 0.3 * PADDED as f32 / 1.85f32.powi(scale as i32);
            let narrowness = PI * (count * count) as f32 / 32.0;
            let gains = frequencies
                .iter()
                .enumerate()
                .filter_map(|(at, &(radius, angle))| {
                    let off = (angle - PI * turn as f32 / count as f32).abs();
                    let falloff = 3.5 * (radius / centre - 1.0).powi(2)
                        + narrowness * off.min(2.0 * PI - off).powi(2);
                    (falloff < 5.0 && radius > 0.0).then(|| (at, (-falloff).exp()))
                });
            gains.collect()
        };
        let each = orientations
            .iter()
            .enumerate()
            .flat_map(|(scale, &count)| (0..count).map(move |turn| (scale, count, turn)));
        let mut planner = FftPlanner::new();
        Self {
            filters: each
                .map(|(scale, count, turn)| filter(scale, count, turn))
                .collect(),
            blur: frequencies
                .iter()
                .map(|(radius, _)| 0.5f32.powf((radius / 4.0).powi(2).min(60.0)))
                .collect(),
            forward: planner.plan_fft(PADDED, FftDirection::Forward),
            inverse: planner.plan_fft(PADDED, FftDirection::Inverse),
            folded_inverse: planner.plan_fft(FOLDED, FftDirection::Inverse),
        }
    }

    /// Each filter's response to a plane of values from 0 to 1.
    pub fn energies(&self, plane: &[f32]) -> Vec<Vec<f32>> {
        let spectrum = transformed(
            &*self.forward,
            self.even_out(plane)
                .into_iter()
                .map(Complex32::from)
                .collect(),
        );
        let energy = |filter: &Vec<(usize, f32)>| {
            // Folding a spectrum onto itself samples its picture exactly, for a sixteenth of the
            // work.
            let mut folded = vec![Complex32::ZERO; FOLDED * FOLDED];
            for &(at, gain) in filter {
                folded[at / PADDED % FOLDED * FOLDED + at % FOLDED] += spectrum[at] * gain;
            }
            let response = transformed(&*self.folded_inverse, folded);
            let inside =
                |at: usize| (at / MAP + MARGIN / STRIDE) * FOLDED + at % MAP + MARGIN / STRIDE;
            (0..MAP * MAP)
                .map(|at| response[inside(at)].norm_sqr().sqrt() / spectrum.len() as f32)
                .collect()
        };
        self.filters.iter().map(energy).collect()
    }

    /// Pads the plane, and takes out slow changes of light and of contrast.
    fn even_out(&self, plane: &[f32]) -> Vec<f32> {
        let mirror = |at: usize| at.abs_diff(MARGIN).min(2 * (PLANE - 1) + MARGIN - at);
        let logs: Vec<f32> = plane
            .iter()
            .map(|value| (1.0 + 255.0 * value).ln())
            .collect();
        let padded: Vec<f32> = (0..PADDED * PADDED)
            .map(|at| logs[mirror(at / PADDED) * PLANE + mirror(at % PADDED)])
            .collect();
        let detail: Vec<f32> = padded
            .iter()
            .zip(self.blurred(padded.iter().copied()))
            .map(|(value, light)| value - light)
            .collect();
        let power = self.blurred(detail.iter().map(|value| value * value));
        detail
            .iter()
            .zip(power)
            .map(|(value, power)| value / (0.2 + power.abs().sqrt()))
            .collect()
    }

    fn blurred(&self, values: impl Iterator<Item = f32>) -> Vec<f32> {
        let mut spectrum = transformed(&*self.forward, values.map(Complex32::from).collect());
        for (value, gain) in spectrum.iter_mut().zip(&self.blur) {
            *value *= gain / (PADDED * PADDED) as f32;
        }
        transformed(&*self.inverse, spectrum)
            .iter()
            .map(|value| value.re)
            .collect()
    }
}

/// The transform of a square, transposed. A second transform turns it back.
fn transformed(fft: &dyn Fft<f32>, mut square: Vec<Complex32>) -> Vec<Complex32> {
    fft.process(&mut square);
    let mut turned = vec![Complex32::ZERO; square.len()];
    transpose::transpose(&square, &mut turned, fft.len(), fft.len());
    fft.process(&mut turned);
    turned
}
