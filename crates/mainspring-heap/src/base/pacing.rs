//! Pauses between the daemon's frees.
//!
//! An allocator puts off part of the work of a free, and the thread that owns the memory does it in
//! a later allocation. If a million frees pile up between two frames, the second frame pays for
//! them. With pauses, each frame pays for a few thousand.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use super::local::{self, Local};
use super::space::Space;
use super::system;

const FREES_PER_PAUSE: u32 = 2_000;
const PAUSE: Duration = Duration::from_millis(1);

/// Paces what this thread frees, until it is dropped.
pub(crate) struct Paced(Option<&'static Space>);

impl Paced {
    pub(crate) fn begin(space: &'static Space) -> Self {
        Self(local::with(|local| local.paced.replace(Some(space))))
    }
}

impl Drop for Paced {
    fn drop(&mut self) {
        local::with(|local| local.paced.set(self.0));
    }
}

/// Keeps a free from pausing this thread while it has a lock that a loop may need.
pub(crate) struct NoPause(());

impl NoPause {
    pub(crate) fn begin() -> Self {
        local::with(|local| local.no_pause.update(|guards| guards + 1));
        Self(())
    }
}

impl Drop for NoPause {
    fn drop(&mut self) {
        local::with(|local| local.no_pause.update(|guards| guards - 1));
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
    local::try_with(|local| {
        if let Some(space) = local.paced.get() {
            local.frees.update(|earlier| earlier + frees);
            if local.frees.get() >= FREES_PER_PAUSE {
                pause(local, space);
            }
        }
    });
}

#[cold]
fn pause(local: &Local, space: &Space) {
    local.frees.set(0);
    if !space.is_hurried.load(Ordering::Relaxed) {
        space.pauses.fetch_add(1, Ordering::Relaxed);
        // Real time means nothing on a simulated stage, so there a pause is only counted.
        if !space.is_simulated && local.no_pause.get() == 0 && local.cell_guards.get() == 0 {
            thread::sleep(PAUSE);
        }
    }
    // After the sleep, when this thread is least likely to be preempted with the lock in hand.
    system::merge_free_blocks();
}
