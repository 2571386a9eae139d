//! The wrapper that lets the daemon see every allocation and every free.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use crate::base::{accounting, pacing};

/// Wraps a global allocator, so that the daemon can pace any drop and count all memory.
///
/// With it, [`drop_later`](crate::drop_later) pauses between the frees of a value of any type. The
/// [global](crate::Daemon::global) daemon's thresholds and limit then apply to all that the process
/// allocates through Rust, and not only to `Gc` objects. It starts no thread.
///
/// ```
/// use mainspring_heap::PacedAllocator;
/// use std::alloc::System;
///
/// #[global_allocator]
/// static ALLOCATOR: PacedAllocator = PacedAllocator::new(System);
///
/// mainspring_heap::drop_later(vec![String::from("old"); 100_000]);
/// ```
#[derive(Debug, Default)]
pub struct PacedAllocator<A = System>(A);

impl<A> PacedAllocator<A> {
    /// Wraps `inner`, which does the allocating.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

/// Counts `bytes` if the allocation that gave `block` succeeded.
#[inline]
fn counted(block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        accounting::charge_process(bytes);
    }
    block
}

// SAFETY: each call goes to the inner allocator unchanged, under the caller's own promises. What
// is added does not unwind, and sleeps only once that call has returned and released its locks.
unsafe impl<A: GlobalAlloc> GlobalAlloc for PacedAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        counted(unsafe { self.0.alloc(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let growth = new_size.cast_signed() - layout.size().cast_signed();
        // SAFETY: see above.
        counted(unsafe { self.0.realloc(block, layout, new_size) }, growth)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { self.0.dealloc(block, layout) };
        accounting::charge_process(-layout.size().cast_signed());
        pacing::count_free();
    }
}
