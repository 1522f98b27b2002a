//! Memory for the kernels: aligned to cache lines, and on huge pages where the system has them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

use bytemuck::Pod;

pub const CACHE_LINE: usize = 64;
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
        let alignment = if size >= HUGE_PAGE {
            HUGE_PAGE
        } else {
            CACHE_LINE
        };
        let mut bytes = vec![0; size + alignment];
        let start = bytes.as_ptr().addr().wrapping_neg() % alignment;
        if alignment == HUGE_PAGE {
            prefer_huge_pages(&mut bytes[start..][..size]);
        }
        Self {
            bytes,
            start,
            len,
            item: PhantomData,
        }
    }

    pub fn copy_of(items: &[T]) -> Self {
        let mut buffer = Self::zeroed(items.len());
        buffer.copy_from_slice(items);
        buffer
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
pub struct Pool(Mutex<Vec<(Option<usize>, Buffer<f32>)>>);

impl Pool {
    /// A thread gets its own buffer back if it can, since that one is in its core's cache.
    pub fn lend<T: Pod, R>(&self, len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
        let thread = rayon::current_thread_index();
        let floats = len * size_of::<T>() / size_of::<f32>();
        work(bytemuck::cast_slice_mut(
            &mut self.lend_best(floats, |last, _| usize::from(last == thread)),
        ))
    }

    /// For maps, which shrink from block to block: the first and largest then finds the room that
    /// it made.
    pub fn lend_largest(&self, len: usize) -> Loan<'_> {
        self.lend_best(len, |_, buffer| buffer.len)
    }

    fn lend_best(
        &self,
        len: usize,
        merit: impl Fn(Option<usize>, &Buffer<f32>) -> usize,
    ) -> Loan<'_> {
        let mut spare = self.lock();
        let best = (0..spare.len()).max_by_key(|&at| merit(spare[at].0, &spare[at].1));
        let buffer = best.map(|at| spare.remove(at).1);
        drop(spare);
        Loan {
            pool: self,
            buffer: buffer
                .filter(|buffer| buffer.len >= len)
                .unwrap_or_else(|| Buffer::zeroed(len)),
            len,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Option<usize>, Buffer<f32>)>> {
        self.0
            .lock()
            .expect("nothing panics while holding the pool")
    }
}

/// Floats with no promise about their values, which go back to their pool when dropped.
pub struct Loan<'a> {
    pool: &'a Pool,
    buffer: Buffer<f32>,
    len: usize,
}

impl Deref for Loan<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.buffer[..self.len]
    }
}

impl DerefMut for Loan<'_> {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[..self.len]
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.pool.lock().push((
            rayon::current_thread_index(),
            std::mem::take(&mut self.buffer),
        ));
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
        Self {
            start: items.as_mut_ptr(),
            len: items.len(),
            borrow: PhantomData,
        }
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
    // SAFETY: the range is ours, and this advice changes none of its contents. A refusal is
    // harmless.
    unsafe {
        libc::madvise(
            memory.as_mut_ptr().cast(),
            memory.len(),
            libc::MADV_HUGEPAGE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_memory: &mut [u8]) {}
