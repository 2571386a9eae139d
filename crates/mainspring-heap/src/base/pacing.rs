//! Pauses between the daemon's frees.
//!
//! An allocator puts off part of the work of a free. glibc leaves small blocks unmerged until the
//! next large allocation, which then merges them all. If a million pile up between two frames, the
//! second frame pays for them; with pauses, each frame pays for a few thousand. Those of the main
//! thread's arena it is spared too, since the daemon merges them itself after each batch.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::space::Space;
use super::system;

const FREES_PER_PAUSE: u32 = 2_000;
const PAUSE: Duration = Duration::from_millis(1);

thread_local! {
    /// The space whose daemon this thread is, while that is freeing.
    static PACED: Cell<Option<&'static Space>> = const { Cell::new(None) };
    /// It runs on from one task to the next, so that many small values are paced like a big one.
    static FREES: Cell<u32> = const { Cell::new(0) };
}

/// Paces what this thread frees, until it is dropped.
pub(crate) struct Paced(Option<&'static Space>);

impl Paced {
    pub(crate) fn begin(space: &'static Space) -> Self {
        Self(PACED.replace(Some(space)))
    }
}

impl Drop for Paced {
    fn drop(&mut self) {
        PACED.set(self.0);
    }
}

/// Counts a free that an allocator saw, or an object, which is mostly one block or two.
#[inline]
pub(crate) fn count_free() {
    count(1);
}

/// Counts an element of a collection. Nobody may be counting its blocks, so this is a guess.
#[inline]
pub(crate) fn count_element() {
    count(4);
}

/// Pauses now, after one free that was as much work as a whole batch.
pub(crate) fn pause_if_paced() {
    count(FREES_PER_PAUSE);
}

#[inline]
fn count(frees: u32) {
    if let Ok(Some(space)) = PACED.try_with(Cell::get) {
        FREES.set(FREES.get() + frees);
        if FREES.get() >= FREES_PER_PAUSE {
            pause(space);
        }
    }
}

#[cold]
fn pause(space: &Space) {
    FREES.set(0);
    if !space.is_hurried() {
        space.pauses.fetch_add(1, Ordering::Relaxed);
        space.sleep(PAUSE);
    }
    // After the sleep, when this thread is least likely to be preempted with the lock in hand.
    system::merge_free_blocks();
}
