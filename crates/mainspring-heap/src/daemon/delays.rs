//! How long after a change the heap is collected. This is arithmetic only.

use std::time::Duration;

use crate::gc::suspects::Generation;

/// The daemon rests this many times as long as a round spent on objects that were alive.
const REST_FACTOR: u32 = 25;

/// The least delay starts here. It falls to `SOON` when a round finds garbage, and doubles up to
/// `LATE` when one does not.
const FIRST: Duration = Duration::from_millis(100);
const SOON: Duration = Duration::from_millis(20);
const LATE: Duration = Duration::from_millis(250);

pub(super) struct Delays {
    least: Duration,
    young: Duration,
    full: Duration,
}

impl Delays {
    pub(super) fn new() -> Self {
        Self { least: FIRST, young: Duration::ZERO, full: Duration::ZERO }
    }

    /// The delay of a round that reaches the generation `oldest`.
    pub(super) fn of(&self, oldest: Generation) -> Duration {
        self.least.max(match oldest {
            Generation::Young => self.young,
            Generation::Old => self.full,
        })
    }

    pub(super) fn after_round(&mut self, oldest: Generation, cost: Duration, found_garbage: bool) {
        self.least = if found_garbage { SOON } else { (self.least * 2).min(LATE) };
        let rest = cost.saturating_mul(REST_FACTOR);
        match oldest {
            Generation::Young => self.young = rest,
            // There are no young left, so what they used to cost says nothing.
            Generation::Old => (self.young, self.full) = (Duration::ZERO, rest),
        }
    }
}
