//! A handler's capacity, and the senders that wait for it.

use std::num::NonZeroUsize;
use std::sync::PoisonError;

use crate::base::Refusal;
use crate::base::sync::{AtomicUsize, Condvar, Mutex, Ordering};

/// Where senders wait for a full handler. A loop has one, so that quitting can release them all.
#[derive(Default)]
pub(crate) struct CapacityWaiters {
    lock: Mutex<()>,
    changed: Condvar,
}

impl CapacityWaiters {
    pub(crate) fn wake_all(&self) {
        // A sender may have found the handler full and not yet begun to wait. It holds the lock
        // between the two, so taking the lock here keeps the notification from being lost.
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    /// Calls `admit` again after each release, for as long as it finds the handler full.
    pub(crate) fn wait(
        &self,
        capacity: &Capacity,
        admit: impl Fn() -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut lock = self.lock.lock();
        loop {
            // Before the attempt, so that a release just after it sees the bit.
            capacity.state.fetch_or(Capacity::AWAITED, Ordering::AcqRel);
            match admit() {
                Err(Refusal::Full) => {
                    lock = self.changed.wait(lock).unwrap_or_else(PoisonError::into_inner);
                }
                decided => return decided,
            }
        }
    }
}

/// Counts the pending messages of a handler that has a capacity.
pub(crate) struct Capacity {
    capacity: NonZeroUsize,
    /// The pending messages, in steps of [`Capacity::ONE`], and the [`Capacity::AWAITED`] bit.
    state: AtomicUsize,
}

impl Capacity {
    const AWAITED: usize = 1;
    const ONE: usize = 2;

    pub(crate) fn new(capacity: NonZeroUsize) -> Self {
        Self { capacity, state: AtomicUsize::new(0) }
    }

    pub(crate) fn try_take(&self) -> bool {
        let take = |state| (state / Self::ONE < self.capacity.get()).then_some(state + Self::ONE);
        self.state.fetch_update(Ordering::AcqRel, Ordering::Acquire, take).is_ok()
    }

    /// Counts a message even if the handler is full.
    pub(crate) fn take(&self) {
        self.state.fetch_add(Self::ONE, Ordering::AcqRel);
    }

    pub(crate) fn release(&self, waiters: &CapacityWaiters) {
        if self.state.fetch_sub(Self::ONE, Ordering::AcqRel) & Self::AWAITED != 0 {
            self.state.fetch_and(!Self::AWAITED, Ordering::AcqRel);
            waiters.wake_all();
        }
    }
}
