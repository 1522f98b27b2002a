//! Memory for the kernels: aligned to cache lines, and on huge pages where the system has them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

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
        let thread = rayon::current_thread_index();
        work(&mut self.lend_best(len, |last, _| usize::from(last == thread)))
    }

    /// For maps, which shrink from block to block: the first and largest then finds the room that it made.
    pub fn lend_largest(&self, len: usize) -> Loan<'_, T> {
        self.lend_best(len, |_, buffer| buffer.len)
    }

    fn lend_best(&self, len: usize, merit: impl Fn(Option<usize>, &Buffer<T>) -> usize) -> Loan<'_, T> {
        let mut spare = self.lock();
        let best = (0..spare.len()).max_by_key(|&at| merit(spare[at].0, &spare[at].1));
        let buffer = best.map(|at| spare.remove(at).1);
        drop(spare);
        Loan {
            pool: self,
            buffer: buffer.filter(|buffer| buffer.len >= len).unwrap_or_else(|| Buffer::zeroed(len)),
            len,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Option<usize>, Buffer<T>)>> {
        self.0.lock().expect("nothing panics while holding the pool")
    }
}

/// Items with no promise about their values, which go back to their pool when dropped.
pub struct Loan<'a, T: Pod + Default> {
    pool: &'a Pool<T>,
    buffer: Buffer<T>,
    len: usize,
}

impl<T: Pod + Default> Deref for Loan<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.buffer[..self.len]
    }
}

impl<T: Pod + Default> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[..self.len]
    }
}

impl<T: Pod + Default> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        self.pool.lock().push((rayon::current_thread_index(), std::mem::take(&mut self.buffer)));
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
