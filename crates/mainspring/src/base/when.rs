//! When a message is to run.

use std::mem::discriminant;
use std::time::{Duration, Instant};

use super::clock::{Clock, Time};
use super::label::{Lane, Place};

/// A message's place in the queue, and whether barriers hold it.
///
/// Messages run in order of their due time, and in sending order where that is equal.
///
/// ```
/// # use mainspring::{Mode, RunLoop, When};
/// let main = RunLoop::<String>::new()?;
/// main.post(|log, _| log.push('b'))?;
/// main.post_when(When::FRONT, |log, _| log.push('a'))?;
///
/// let mut log = String::new();
/// main.run_in(&mut log, Mode::DEFAULT)?;
/// assert_eq!(log, "ab");
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct When {
    timing: Timing,
    pub(crate) lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timing {
    Now,
    After(Duration),
    At(Instant),
    Front,
}

impl When {
    /// After everything that is due already.
    pub const NOW: Self = Self::new(Timing::Now);

    /// Ahead of every barrier and every message that is not urgent, earlier sends to the front
    /// included.
    pub const FRONT: Self = Self::new(Timing::Front);

    /// This long after the send. A delay too long for the clock never ends.
    pub const fn after(delay: Duration) -> Self {
        if delay.is_zero() { Self::NOW } else { Self::new(Timing::After(delay)) }
    }

    /// At this time on the loop's clock. A time in the past overtakes the messages due since.
    ///
    /// To save reading the real clock, an immediate message may count as due from when the loop
    /// last woke or began a run. Only a time before that is sure to overtake it.
    pub const fn at(time: Instant) -> Self {
        Self::new(Timing::At(time))
    }

    /// Lets the message pass [barriers](crate::Barrier). Without one it changes nothing.
    #[must_use]
    pub const fn asynchronous(self) -> Self {
        match self.lane {
            Lane::Urgent => self,
            _ => Self { lane: Lane::Asynchronous, ..self },
        }
    }

    /// Once it is due, the message goes ahead of every message that is not urgent, and passes
    /// barriers. Urgent messages keep their own order.
    #[must_use]
    pub const fn urgent(self) -> Self {
        Self { lane: Lane::Urgent, ..self }
    }

    pub(crate) fn is_now(self) -> bool {
        self.timing == Timing::Now
    }

    /// Whether the two differ in nothing but their dates.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self.lane == other.lane && discriminant(&self.timing) == discriminant(&other.timing)
    }

    /// Decides the message's place, and its date if that place has one.
    ///
    /// Reading the clock costs more than the rest of a send. An immediate message needs its date
    /// only to be ordered against timed ones that may be due, which `may_skip_clock` rules out.
    #[inline(always)]
    pub(crate) fn resolve(
        self,
        clock: &Clock,
        may_skip_clock: impl FnOnce() -> bool,
    ) -> (Place, Option<Time>) {
        match self.timing {
            Timing::Now if may_skip_clock() => (Place::Back, None),
            Timing::Now => (Place::DatedBack, Some(clock.now())),
            Timing::After(delay) => (Place::Timed, Some(clock.now().plus(delay))),
            Timing::At(instant) => (Place::Timed, Some(clock.time_of(instant))),
            Timing::Front => (Place::Front, None),
        }
    }

    const fn new(timing: Timing) -> Self {
        Self { timing, lane: Lane::Synchronous }
    }
}
