//! Futures that wait for something to happen once more.

use std::collections::BTreeSet;
use std::task::{RawWakerVTable, Waker};

/// Dropping it wakes them, so the end of what they wait for is never missed.
#[derive(Default)]
pub(crate) struct Waiters {
    wakers: Vec<Waker>,
    /// What `will_wake` compares, of each waker but the first, which is mostly the only one.
    known: BTreeSet<(*const (), *const RawWakerVTable)>,
    round: u64,
}

impl Waiters {
    /// How many times it has happened so far.
    pub(crate) fn round(&self) -> u64 {
        self.round
    }

    pub(crate) fn wakers(&self) -> &[Waker] {
        &self.wakers
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.wakers.is_empty()
    }

    /// Says whether it has happened since `round`. If not, takes the waker unless it has its like.
    pub(crate) fn poll(&mut self, round: u64, waker: &mut Option<Waker>) -> bool {
        if self.round <= round {
            let new = waker.take_if(|new| {
                self.wakers.first().is_none_or(|first| {
                    !first.will_wake(new) && self.known.insert((new.data(), new.vtable()))
                })
            });
            self.wakers.extend(new);
        }
        self.round > round
    }

    /// Notes that it has happened. Dropping the result, outside any borrow, wakes the waiters.
    pub(crate) fn release(&mut self) -> Self {
        let next = Self { wakers: Vec::new(), known: BTreeSet::new(), round: self.round + 1 };
        std::mem::replace(self, next)
    }
}

impl Drop for Waiters {
    fn drop(&mut self) {
        self.wakers.drain(..).for_each(Waker::wake);
    }
}
