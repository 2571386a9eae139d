//! A message's or barrier's place in the order.

use crate::base::Time;
use crate::storage::SlotId;

/// How many entries each part keeps room for after a burst.
pub(super) const KEPT_ENTRIES: usize = 8192;

/// Packed, since it is a quarter of what a delayed message costs.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub(crate) struct Entry {
    pub(crate) date: Time,
    /// Counts sends, and so breaks ties.
    pub(crate) serial: u64,
    pub(crate) slot: SlotId,
}

impl Entry {
    #[inline]
    fn rank(&self) -> u128 {
        u128::from(self.date.0) << 64 | u128::from(self.serial)
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        // A replacement shares the rank of the tombstone whose place it keeps.
        self.rank().cmp(&other.rank()).then_with(|| { self.slot }.cmp(&{ other.slot }))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

/// The capacity worth keeping. It moves in large steps, so that shrinking is rare.
pub(super) fn capacity_for(len: usize) -> usize {
    (2 * len).next_power_of_two().max(KEPT_ENTRIES)
}
