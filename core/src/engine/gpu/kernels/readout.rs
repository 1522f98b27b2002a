//! Bringing a pooling layer's output back.

use cubecl::prelude::*;

use super::{Buffer, Four, Maps, spread};
use crate::engine::Readout;

/// The maps or their averages as floats, times `gain`, with each pixel's channels together.
pub fn gather<F: Float>(client: &Client, maps: &Maps, readout: Readout, gain: f32) -> Buffer {
    let &Maps { views, side, channels, block, .. } = maps;
    match readout {
        Readout::Maps => mean::<F>(client, &maps.values, [views, side * side, 1, channels, block], gain),
        // In one step, a large GPU would have a few hundred units to work with.
        Readout::Averages => {
            let columns = mean::<F>(client, &maps.values, [views, side, side, channels, block], gain);
            mean::<f32>(client, &columns, [views, 1, side, channels, channels], 1.0)
        }
    }
}

/// From `[view][block][row][column][channel]` to `[view][column][channel]`.
fn mean<F: Float>(
    client: &Client,
    maps: &Buffer,
    [views, columns, rows, channels, block]: [usize; 5],
    gain: f32,
) -> Buffer {
    let units = views * columns * channels / 4;
    let (means, (count, size)) = (Buffer::empty::<[f32; 4]>(client, units), spread(client, units));
    let (maps, target, gain) = (maps.of::<F>(), means.of::<f32>(), gain / rows as f32);
    unsafe {
        sum_columns::launch_unchecked::<F>(
            client,
            count,
            size,
            maps,
            target,
            gain,
            columns,
            rows,
            channels / block,
            block / 4,
            units,
        )
    };
    means
}

/// A block of channels has `groups` of four, and a unit has one group of one column.
#[cube(launch_unchecked)]
fn sum_columns<F: Float>(
    maps: &[Four<F>],
    sums: &mut [Four<f32>],
    gain: f32,
    columns: usize,
    rows: usize,
    blocks: usize,
    groups: usize,
    units: usize,
) {
    if ABSOLUTE_POS < units {
        let row_len = columns * groups;
        let block = ABSOLUTE_POS / row_len;
        let within = ABSOLUTE_POS % row_len;
        let mut sum = Four::new(0.0f32);
        for row in 0..rows {
            sum += Four::<f32>::cast_from(maps[(block * rows + row) * row_len + within]);
        }
        let pixel = block / blocks * columns + within / groups;
        sums[(pixel * blocks + block % blocks) * groups + within % groups] = sum * Four::new(gain);
    }
}
