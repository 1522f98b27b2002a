//! The matrix products at the Winograd points, which are nearly all of the work.

use cubecl::prelude::*;

use super::{Buffer, Four};

/// Added to each 16-bit weight, so that unpacking needs no sign.
pub const OFFSET: f32 = 32768.0;
/// A cube has 8 by 16 units, each with eight outputs of a few tiles.
const CUBE_OUTPUTS: usize = 64;
const CUBE_ROWS: usize = 16;
/// Inputs staged in shared memory at a time.
const DEPTH: usize = 16;

/// How a cube's units come by the operands that they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Staging {
    SharedMemory,
    /// Each reads them for itself, and leaves the sharing to the cache.
    Unstaged,
}

/// At each point, `[tile][input]` times `[input][output]`. Of each eight outputs' weights, word n
/// holds numbers n and n + 4.
pub fn multiply(
    client: &Client,
    [left, weights, products]: [&Buffer; 3],
    [points, tiles, inputs, outputs]: [usize; 4],
    staging: Staging,
) {
    // A deep layer of one view has only 16 tiles. Unstaged, more tiles share each unpacking.
    let rows = match staging {
        _ if tiles <= 2 * CUBE_ROWS => 1,
        Staging::Unstaged if tiles > 16 * CUBE_ROWS => 8,
        Staging::SharedMemory | Staging::Unstaged => 4,
    };
    let count = CubeCount::Static(
        tiles.div_ceil(rows * CUBE_ROWS) as u32,
        (outputs / CUBE_OUTPUTS) as u32,
        points as u32,
    );
    let size = CubeDim::new_2d(8, CUBE_ROWS as u32);
    let left = left.of::<f32>();
    let weights = weights.of::<u32>();
    let products = products.of::<f32>();
    unsafe {
        product::launch_unchecked(
            client, count, size, left, weights, products, tiles, inputs, outputs, rows, staging,
        )
    };
}

#[cube(launch_unchecked)]
fn product(
    left: &[Four<f32>],
    weights: &[Four<u32>],
    products: &mut [Four<f32>],
    tiles: usize,
    inputs: usize,
    outputs: usize,
    #[comptime] rows: usize,
    #[comptime] staging: Staging,
) {
    let lane = UNIT_POS_X as usize;
    let row = UNIT_POS_Y as usize;
    let point = CUBE_POS_Z as usize;
    let first_tile = CUBE_POS_X as usize * rows * CUBE_ROWS;
    let eight = CUBE_POS_Y as usize * 8 + lane;
    let mut values = Array::<Four<f32>>::new(rows);
    let mut sums = Array::<Four<f32>>::new(2 * rows);
    #[unroll]
    for at in 0..2 * rows {
        sums[at] = Four::new(0.0f32);
    }

    if comptime!(staging == Staging::Unstaged) {
        for four in 0..inputs / 4 {
            #[unroll]
            for at in 0..rows {
                let tile = (first_tile + row + CUBE_ROWS * at).min(tiles - 1);
                values[at] = left[(point * tiles + tile) * (inputs / 4) + four];
            }
            #[unroll]
            for input in 0..4usize {
                let packed = weights[(point * inputs + 4 * four + input) * (outputs / 8) + eight];
                accumulate(
                    &mut sums,
                    &values,
                    unpack(packed, 0u32),
                    unpack(packed, 16u32),
                    input,
                    rows,
                );
            }
        }
    } else {
        // A tile's four vectors take five places, which spreads neighbours over the memory banks.
        let mut staged_tiles = Shared::<[Four<f32>]>::new_slice(rows * CUBE_ROWS * 5);
        let mut staged_weights = Shared::<[Four<f32>]>::new_slice(DEPTH * 16);
        for stage in 0..inputs / DEPTH {
            let packed = weights[(point * inputs + stage * DEPTH + row) * (outputs / 8) + eight];
            staged_weights[16 * row + lane] = unpack(packed, 0u32);
            staged_weights[16 * row + 8 + lane] = unpack(packed, 16u32);
            #[unroll]
            for turn in 0..comptime!(rows.div_ceil(2)) {
                let at = UNIT_POS as usize + 128 * turn;
                if at < rows * CUBE_ROWS * 4 {
                    let tile = (first_tile + at / 4).min(tiles - 1);
                    staged_tiles[at / 4 * 5 + at % 4] =
                        left[(point * tiles + tile) * (inputs / 4) + 4 * stage + at % 4];
                }
            }
            sync_cube();
            for four in 0..4usize {
                #[unroll]
                for at in 0..rows {
                    values[at] = staged_tiles[(row + CUBE_ROWS * at) * 5 + four];
                }
                #[unroll]
                for input in 0..4usize {
                    let first = 16 * (4 * four + input) + lane;
                    accumulate(
                        &mut sums,
                        &values,
                        staged_weights[first],
                        staged_weights[first + 8],
                        input,
                        rows,
                    );
                }
            }
            sync_cube();
        }
    }

    #[unroll]
    for at in 0..2 * rows {
        let tile = first_tile + row + CUBE_ROWS * (at / 2);
        if tile < tiles {
            products[(point * tiles + tile) * (outputs / 4) + 2 * eight + at % 2] = sums[at];
        }
    }
}

#[cube]
fn unpack(packed: Four<u32>, shift: u32) -> Four<f32> {
    Four::<f32>::cast_from((packed >> Four::new(shift)) & Four::new(65535u32)) - Four::new(OFFSET)
}

/// Adds one input of each tile, times its eight weights.
#[cube]
fn accumulate(
    sums: &mut Array<Four<f32>>,
    values: &Array<Four<f32>>,
    low: Four<f32>,
    high: Four<f32>,
    #[comptime] input: usize,
    #[comptime] rows: usize,
) {
    #[unroll]
    for at in 0..rows {
        let value = Four::new(values[at].extract(input));
        sums[2 * at] += value * low;
        sums[2 * at + 1] += value * high;
    }
}
