//! Keeping glibc's allocator from stalling a frame.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// While one lives, glibc merges each small block with its neighbours as it is freed.
///
/// Otherwise the blocks wait in its fast bins, and the next large allocation merges them all. After
/// a million frees, that takes a frame 100 ms. The loop and the heap daemon share this one count.
#[derive(Debug)]
pub struct EagerMerging(());

impl EagerMerging {
    /// Turns the fast bins off for the whole process. With another allocator it does nothing.
    pub fn begin() -> Self {
        if GUARDS.fetch_add(1, Ordering::SeqCst) == 0 {
            apply();
        }
        Self(())
    }

    /// Has glibc sort up to 10,000 of the blocks that this thread's arena has been given back.
    ///
    /// It otherwise does so in the next allocation that its cache cannot serve. After a million
    /// frees, that takes 10 ms.
    pub fn sort_freed_blocks(&self) {
        // SAFETY: the block is freed once and never used. It is too large for the cache.
        #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
        unsafe {
            libc::free(std::hint::black_box(libc::malloc(2048)));
        }
    }

    /// Ends the guards of the threads that a `fork` has left behind.
    pub fn end_all() {
        if GUARDS.swap(0, Ordering::SeqCst) > 0 {
            apply();
        }
    }
}

impl Drop for EagerMerging {
    fn drop(&mut self) {
        let one_less = |guards: usize| guards.checked_sub(1);
        if GUARDS.fetch_update(Ordering::SeqCst, Ordering::SeqCst, one_less) == Ok(1) {
            apply();
        }
    }
}

/// Whichever thread sets the option last also looks at the count last, so it ends up right.
fn apply() {
    let mut applied = None;
    loop {
        let is_on = GUARDS.load(Ordering::SeqCst) == 0;
        if applied.replace(is_on) == Some(is_on) {
            return;
        }
        use_fast_bins(is_on);
    }
}

fn use_fast_bins(_is_on: bool) {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    {
        /// The largest block that they take, as `mallopt(3)` gives it.
        const DEFAULT: usize = 64 * size_of::<usize>() / 4;
        // SAFETY: it touches only free memory, and locks the main arena while it does. A thread that
        // still sees the old value puts a block in a fast bin, and merging empties every bin.
        unsafe { libc::mallopt(libc::M_MXFAST, if _is_on { DEFAULT as _ } else { 0 }) };
    }
}
