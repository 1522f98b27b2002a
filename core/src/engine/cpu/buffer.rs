//! Memory for the kernels: aligned to cache lines, and on huge pages where the system has them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytemuck::Pod;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub struct Buffer<T> {
    // Over-allocated bytes, because only `calloc` gives zeros without touching every page.
    bytes: Vec<u8>,
    start: usize,
    len: usize,
    item: PhantomData<T>,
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
        Self { bytes, start, len, item: PhantomData }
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

/// Buffers that are not in use, each with the thread that had it last.
#[derive(Default)]
pub struct Pool<T>(Mutex<Vec<(Option<usize>, Buffer<T>)>>);

impl<T: Pod + Default> Pool<T> {
    /// A thread gets its own buffer back if it can, since that one is in its core's cache.
    pub fn lend<R>(&self, len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
        let lock = || self.0.lock().expect("nothing panics while holding the pool");
        let (thread, mut spare) = (rayon::current_thread_index(), lock());
        let at = spare.iter().rposition(|&(last, _)| last == thread).or((!spare.is_empty()).then_some(0));
        let mut buffer = at.map(|at| spare.remove(at).1).unwrap_or_default();
        drop(spare);
        let result = work(buffer.take(len));
        lock().push((thread, buffer));
        result
    }
}

/// A slice whose items several threads write, each to its own.
pub struct Scattered<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it gives only raw pointers, whose users must keep off items that another thread writes.
unsafe impl<T: Send + Sync> Sync for Scattered<'_, T> {}

impl<'a, T> Scattered<'a, T> {
    pub fn new(items: &'a mut [T]) -> Self {
        Self { start: items.as_mut_ptr(), len: items.len(), borrow: PhantomData }
    }

    /// The first of `len` items, which are checked to be in range.
    #[inline(always)]
    pub fn span(&self, at: usize, len: usize) -> *mut T {
        assert!(at <= self.len && len <= self.len - at);
        self.start.wrapping_add(at)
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
