//! How much housekeeping may be done in one go.

use std::time::Duration;

use super::clock::{Clock, Time};

/// Units that take less than this together are too cheap to read the clock after each.
const CHEAP: Duration = Duration::from_micros(10);
const LONGEST_STRIDE: u32 = 32;

/// Time for small units of work, such as calling a predicate or dropping a message.
pub(crate) struct Allowance<'a> {
    clock: &'a Clock,
    /// Unknown until the first reading of the clock, if it is counted from there.
    end: Option<Time>,
    last_reading: Time,
    /// How many units go between two readings, and how many are left until the next.
    stride: u32,
    unchecked: u32,
    is_used: bool,
    is_spent: bool,
}

impl<'a> Allowance<'a> {
    /// The first `free` units are allowed even after `end`.
    pub(crate) fn until(clock: &'a Clock, end: Time, free: u32) -> Self {
        Self { end: Some(end), unchecked: free, ..Self::brief(clock) }
    }

    /// A few dozen units however long they take, so that small tasks never depend on the clock, and
    /// then half a millisecond.
    pub(crate) fn brief(clock: &'a Clock) -> Self {
        Self {
            clock,
            end: None,
            last_reading: Time::MIN,
            stride: 1,
            unchecked: 64,
            is_used: false,
            is_spent: false,
        }
    }

    /// Whether another unit may begin.
    #[inline]
    pub(crate) fn take(&mut self) -> bool {
        if self.unchecked == 0 && !self.has_time() {
            return false;
        }
        (self.unchecked, self.is_used) = (self.unchecked - 1, true);
        true
    }

    /// Whether a unit has been allowed.
    pub(crate) fn is_used(&self) -> bool {
        self.is_used
    }

    /// Whether a unit has been refused.
    pub(crate) fn is_spent(&self) -> bool {
        self.is_spent
    }

    /// Reads the clock. It is for units that are known to be costly.
    pub(crate) fn has_time(&mut self) -> bool {
        let now = self.clock.now();
        self.is_spent = now > *self.end.get_or_insert(now.plus(SLICE));
        // A simulated clock stands still during cheap and costly units alike.
        let is_cheap = now.since(self.last_reading) < CHEAP && !self.clock.stage().is_simulated();
        self.stride = if is_cheap { (2 * self.stride).min(LONGEST_STRIDE) } else { 1 };
        self.unchecked = if self.is_spent { 0 } else { self.stride };
        self.last_reading = now;
        !self.is_spent
    }
}

/// How long work may go on while a frame, a descriptor or the end of a run may be waiting. It is
/// half of the millisecond that the manual promises, and the rest is for the loop's own overhead.
pub(crate) const SLICE: Duration = Duration::from_micros(500);
