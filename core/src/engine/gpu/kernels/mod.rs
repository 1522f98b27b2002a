//! Our CubeCL kernels. Maps are `[view][row][column][channel]`, and each kernel is launched from
//! beside its source.
//!
//! SAFETY, for every launch: the buffers are sized there from the same numbers that the kernel gets,
//! and each kernel drops the units past its work.

pub mod first_layer;
pub mod products;
pub mod readout;
#[cfg(not(target_family = "wasm"))]
pub mod tensor_cores;
pub mod winograd;

use cubecl::prelude::*;
use cubecl::server::Handle;

type Four<T> = Vector<T, Const<4>>;

/// Memory on the device.
#[derive(Clone)]
pub struct Buffer {
    pub handle: Handle,
    bytes: usize,
}

impl Buffer {
    fn empty<T>(client: &Client, len: usize) -> Self {
        Self { handle: client.empty(len * size_of::<T>()), bytes: len * size_of::<T>() }
    }

    fn holding<T: bytemuck::Pod>(client: &Client, values: &[T]) -> Self {
        Self { handle: client.create_from_slice(bytemuck::cast_slice(values)), bytes: size_of_val(values) }
    }

    /// As a kernel's slice of `T`, or of vectors of it.
    fn of<T>(&self) -> BufferArg {
        // SAFETY: the length is that of the allocation.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.bytes / size_of::<T>()) }
    }
}

/// A batch of square maps.
#[derive(Clone)]
pub struct Maps {
    values: Buffer,
    views: usize,
    side: usize,
    channels: usize,
}

impl Maps {
    fn empty<T>(client: &Client, views: usize, side: usize, channels: usize) -> Self {
        Self { values: Buffer::empty::<T>(client, views * side * side * channels), views, side, channels }
    }
}

/// At least this many units, in as many cubes as that takes.
fn spread(client: &Client, units: usize) -> (CubeCount, CubeDim) {
    let size = CubeDim::new_1d(128);
    (cubecl::calculate_cube_count_elemwise(client, units, size), size)
}

/// One byte of a buffer that is bound as words.
#[cube]
fn byte_at(words: &[u32], at: usize) -> u32 {
    (words[at / 4] >> (8 * (at % 4)) as u32) & 255
}
