//! How a layer is shared among cubes, and a cube's work among its planes.
//!
//! A matrix holds `tile` pixels of a row by a block of `tile` channels. A batch's views lie side by
//! side with a gap of zeros, so that a narrow map does not leave most of a matrix empty.

use cubecl::prelude::*;

/// Eight halves: the widest load, and the alignment that a matrix's rows need.
pub type Word = Vector<u32, Const<4>>;
pub const WORD_HALVES: usize = 8;

/// The columns from one view to the next: its own and a gap, made even so that pooling pairs the
/// right ones.
#[cube]
pub fn period(side: usize) -> usize {
    (side + 2) / 2 * 2
}

/// The words of one output's filter for a block of inputs. An odd count spreads a matrix's rows
/// over the banks of shared memory, here and in the other pitches.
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
        let operands =
            self.patch_pixels() * self.patch_pitch() + self.depth * self.cube_filter_words();
        operands.max(self.across * self.cube_rows() * self.tile * self.sum_pitch())
    }
}
