//! Memory for the kernels: aligned to cache lines, and on huge pages where the system has them.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub struct Buffer<T> {
    // Over-allocated bytes, because only `calloc` gives zeros without touching every page.
    bytes: Vec<u8>,
    start: usize,
    len: usize,
    item: std::marker::PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Self {
        let size = len * size_of::<T>();
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let mut bytes = vec![0; size + alignment];
        let start = bytes.as_ptr().addr().wrapping_neg() % alignment;
        if alignment == HUGE_PAGE {
            prefer_huge_pages(&mut bytes[start..][..size]);
        }
        Self { bytes, start, len, item: std::marker::PhantomData }
    }

    /// The first `len` items, with no promise about their values.
    pub fn take(&mut self, len: usize) -> &mut [T] {
        if self.len < len {
            *self = Self::zeroed(len);
        }
        &mut self[..len]
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes[self.start..][..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.bytes[self.start..][..self.len * size_of::<T>()])
    }
}

/// Faulting in the transformed weights 4 KiB at a time would be most of the start-up.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(memory: &mut [u8]) {
    // SAFETY: the range is ours, and this advice changes none of its contents. A refusal is harmless.
    unsafe { libc::madvise(memory.as_mut_ptr().cast(), memory.len(), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_memory: &mut [u8]) {}
