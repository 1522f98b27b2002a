//! Bringing a pooling layer's output back.

use cubecl::prelude::*;

use super::{Buffer, Four, Maps, spread};
use crate::Readout;

/// The maps as floats, times `gain`. For averages each row is first reduced to its mean pixel:
/// going all the way would leave a large GPU a few hundred units to work with.
pub fn gather<F: Float>(client: &Client, maps: &Maps, readout: Readout, gain: f32) -> Buffer {
    let run = if readout == Readout::Averages { maps.side } else { 1 };
    let units = maps.views * maps.side * maps.side / run * maps.channels / 4;
    let (means, (count, size)) = (Buffer::empty::<[f32; 4]>(client, units), spread(client, units));
    let gain = gain / run as f32;
    unsafe {
        sum_runs::launch_unchecked::<F>(
            client,
            count,
            size,
            maps.values.of::<F>(),
            means.of::<f32>(),
            gain,
            run,
            maps.channels / 4,
            units,
        )
    };
    means
}

#[cube(launch_unchecked)]
fn sum_runs<F: Float>(maps: &[Four<F>], sums: &mut [Four<f32>], gain: f32, run: usize, groups: usize, units: usize) {
    if ABSOLUTE_POS < units {
        let first = ABSOLUTE_POS / groups * run * groups + ABSOLUTE_POS % groups;
        let mut sum = Four::new(0.0f32);
        for at in 0..run {
            sum += Four::<f32>::cast_from(maps[first + at * groups]);
        }
        sums[ABSOLUTE_POS] = sum * Four::new(gain);
    }
}
