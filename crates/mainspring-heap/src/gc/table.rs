//! Vectors that grow large, and come and go without stalling other threads' allocations.

#![forbid(unsafe_code)]

use crate::base::pacing;
use crate::base::steps::end_step;

/// Past what glibc keeps in a thread's cache.
const MIN_BYTES: usize = 2_048;
const MIN_STEP_BYTES: usize = 2 << 20;
/// Some allocators copy a block to shrink it.
const MAX_STEPS: usize = 32;

/// An empty vector with room for at least `capacity` elements.
///
/// glibc serves a small request from the blocks that this thread has freed, which came from other
/// threads' arenas. A vector that began there would grow there, under the main thread's lock.
pub(super) fn new<T>(capacity: usize) -> Vec<T> {
    Vec::with_capacity(capacity.max(MIN_BYTES / size_of::<T>()))
}

/// Frees `table` in steps: while the kernel unmaps memory, no thread can map more.
pub(super) async fn free<T>(mut table: Vec<T>) {
    table.clear();
    let step = (table.capacity() / MAX_STEPS).max(MIN_STEP_BYTES / size_of::<T>());
    for capacity in (0..table.capacity()).step_by(step).rev() {
        table.shrink_to(capacity);
        if capacity > 0 {
            pacing::pause_if_paced();
            end_step().await;
        }
    }
}
