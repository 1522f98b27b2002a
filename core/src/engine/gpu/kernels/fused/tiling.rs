//! How a layer is shared among cubes, and a cube's work among its planes.
//!
//! A matrix holds `tile` pixels of a row by a block of `tile` channels. A batch's views lie side by
//! side with a gap of zeros, so that a narrow map does not leave most of a matrix empty.

use cubecl::prelude::*;
use half::f16;

use crate::engine::gpu::kernels::Maps;

/// Eight halves: the widest load, and the alignment that a matrix's rows need.
pub type Word = Vector<u32, Const<4>>;
pub const WORD_HALVES: usize = 8;

/// The facts of a device that decide its tilings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorCores {
    pub(super) tile: usize,
    plane: usize,
    /// Fewer cubes than this take no less time.
    cubes_at_once: usize,
}

impl TensorCores {
    /// If the device has square matrices, planes of one size, and the shared memory for both tilings.
    pub fn of(client: &Client, is_discrete: bool) -> Option<Self> {
        let hardware = &client.properties().hardware;
        // Only SPIR-V lets a matrix of halves be loaded from words.
        if client.name() != "wgpu<spirv>" || hardware.plane_size_min != hardware.plane_size_max {
            return None;
        }
        let types = (f16::elem_type_native(), f32::elem_type_native());
        let mut configs =
            client.features().matmul.cmma.iter().filter(|config| (config.a_type, config.cd_type) == types);
        let tile = configs.find(|config| matches!([config.m, config.n, config.k], [16, 16, 16] | [8, 8, 8]))?.m;
        // Vulkan does not say how many cores there are.
        let cubes_at_once = if is_discrete { 128 } else { 16 };
        let cores = Self { tile: tile as usize, plane: hardware.plane_size_max as usize, cubes_at_once };
        let fits = |(tiling, _): &(Tiling, _)| {
            tiling.shared_words() * WORD_HALVES * size_of::<f16>() <= hardware.max_shared_memory_size
        };
        cores.tilings().iter().all(fits).then_some(cores)
    }

    /// A large one and a small one, each with the relative time of a cube.
    fn tilings(self) -> [(Tiling, usize); 2] {
        let Self { tile, plane, .. } = self;
        [
            (Tiling { tile, plane, rows: 7, blocks: 1, down: 2, across: 4, depth: 1 }, 5),
            (Tiling { tile, plane, rows: 4, blocks: 1, down: 2, across: 2, depth: 2 }, 2),
        ]
    }

    /// The tiling that should finish first, with its cubes across the blocks, the columns and the rows.
    pub(super) fn plan(self, maps: &Maps, outputs: usize, window: usize) -> (Tiling, [usize; 3]) {
        let columns = (maps.views - 1) * period(maps.side) + maps.side;
        let plans = self.tilings().map(|(tiling, time)| {
            let cubes = [
                outputs / self.tile / tiling.cube_blocks(),
                columns.div_ceil(self.tile),
                (maps.side / window * window).div_ceil(tiling.cube_rows()),
            ];
            (time * cubes.iter().product::<usize>().max(self.cubes_at_once), (tiling, cubes))
        });
        plans.into_iter().min_by_key(|&(time, _)| time).expect("there are two").1
    }
}

/// The columns from one view to the next: its own and a gap, made even so that pooling pairs the right ones.
#[cube]
pub fn period(side: usize) -> usize {
    (side + 2) / 2 * 2
}

/// The words of one output's filter for a block of inputs. An odd count spreads a matrix's rows over
/// the banks of shared memory, here and in the other pitches.
pub fn filter_pitch(tile: usize) -> usize {
    9 * tile / WORD_HALVES + 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The side of a matrix.
    pub tile: usize,
    /// The units in a plane.
    pub plane: usize,
    /// A plane sums this many rows of pixels, for this many blocks of outputs.
    pub rows: usize,
    pub blocks: usize,
    /// A cube has this many planes down the rows, and this many across the blocks.
    pub down: usize,
    pub across: usize,
    /// The blocks of inputs in shared memory at once.
    pub depth: usize,
}

impl Tiling {
    pub fn units(self) -> usize {
        self.plane * self.down * self.across
    }

    pub fn cube_rows(self) -> usize {
        self.rows * self.down
    }

    pub fn cube_blocks(self) -> usize {
        self.blocks * self.across
    }

    /// Of one pixel of a block.
    pub fn words(self) -> usize {
        self.tile / WORD_HALVES
    }

    /// A cube's pixels with their border.
    pub fn patch_pixels(self) -> usize {
        (self.cube_rows() + 2) * (self.tile + 2)
    }

    pub fn patch_words(self) -> usize {
        self.patch_pixels() * self.depth * self.words()
    }

    pub fn patch_pitch(self) -> usize {
        self.depth * self.words() + 1
    }

    /// From one block of inputs to one block of outputs.
    pub fn block_filter_words(self) -> usize {
        self.tile * filter_pitch(self.tile)
    }

    pub fn cube_filter_words(self) -> usize {
        self.cube_blocks() * self.block_filter_words()
    }

    pub fn sum_pitch(self) -> usize {
        self.words() + 1
    }

    /// The patch and the filters, whose room the sums then take.
    pub fn shared_words(self) -> usize {
        let operands = self.patch_pixels() * self.patch_pitch() + self.depth * self.cube_filter_words();
        operands.max(self.across * self.cube_rows() * self.tile * self.sum_pitch())
    }
}
