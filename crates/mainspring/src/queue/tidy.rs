//! The queue's own upkeep: discarding tombstones, sorting timed messages, and giving memory back.

use std::time::Duration;

use super::Queue;
use crate::base::Time;
use crate::storage::{SlotId, Store};

/// How long memory has to be spare before it goes back.
const TRIM_DELAY: Duration = Duration::from_millis(50);
/// How many entries one piece of tidying visits: some tens of microseconds' worth.
const TIDY_STEP: usize = 512;

impl Queue {
    /// Whether the first message is known, after at most one piece of tidying.
    #[inline]
    pub(crate) fn is_settled(&mut self) -> bool {
        !self.is_behind && (self.tombstones == 0 && !self.is_untidy || self.tidy())
    }

    /// Whether the last look found the first message, or found that there is none.
    #[inline]
    pub(crate) fn is_known(&self) -> bool {
        !self.is_behind && !self.is_untidy
    }

    /// Does one piece of the work that keeps the first message from being known. Says whether that
    /// was the last.
    pub(crate) fn settle(&mut self) -> bool {
        if self.is_behind {
            self.receive_more();
        }
        self.is_settled()
    }

    pub(super) fn add_tombstone(&mut self) {
        self.tombstones += 1;
        if self.is_untidy {
            // Each removal pays a part, so a sweep ends even if the loop is not running.
            self.tidy();
        } else if self.tombstones > 2 * (self.messages + self.barriers) + 32 {
            self.order.start_sweep(discarding(&mut self.store, &mut self.tombstones));
            self.tidy();
        }
    }

    /// Says whether it has finished.
    pub(super) fn tidy(&mut self) -> bool {
        let budget = if self.is_sliced { TIDY_STEP } else { usize::MAX };
        self.is_untidy =
            !self.order.tidy(budget, discarding(&mut self.store, &mut self.tombstones));
        self.shared.set_horizon(self.order.horizon(), 0);
        if self.is_untidy {
            self.shared.control.ask_for_drain();
        }
        !self.is_untidy
    }

    /// When to give a burst's memory back. Not at once, since a sender that was only preempted
    /// would have to fault it all in again.
    pub(crate) fn trim_date(&mut self) -> Time {
        self.store.refill_nodes();
        let has_surplus = self.store.has_surplus();
        let date = self.trim_date.min(self.last_reading.plus(TRIM_DELAY));
        self.trim_date = if has_surplus { date } else { Time::NEVER };
        self.trim_date
    }

    /// Gives back a part of a burst's memory, and says whether to go on.
    pub(crate) fn trim(&mut self) -> bool {
        if !self.store.has_surplus() {
            return false;
        }
        if !self.order.trim() && !self.store.trim() {
            self.trim_date = Time::NEVER;
            return false;
        }
        true
    }
}

/// Frees a slot if it is a tombstone, and says whether it was.
fn discarding(store: &mut Store, tombstones: &mut usize) -> impl FnMut(SlotId) -> bool {
    move |slot| {
        let is_tombstone = *tombstones > 0 && store.discard_if_tombstone(slot);
        *tombstones -= usize::from(is_tombstone);
        is_tombstone
    }
}
