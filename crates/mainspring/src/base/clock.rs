//! The stage's time as one word, which is cheap to compare and to share.

use std::cell::Cell;
use std::time::{Duration, Instant};

use mainspring_scene::Stage;

use super::coarse_clock::CoarseClock;
use super::cycle_counter::rough_microsecond;

/// Nanoseconds on a loop's [`Clock`]. Sums saturate at [`Time::NEVER`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    /// Earlier than every instant.
    pub(crate) const MIN: Self = Self(0);
    /// Later than every reading of the clock.
    pub(crate) const NEVER: Self = Self(u64::MAX);
    /// The latest reading that the clock gives.
    pub(crate) const LAST: Self = Self(u64::MAX - 2);
    /// When the loop was made, which leaves 146 years for instants before that.
    const START: Self = Self(1 << 62);

    #[inline]
    pub(crate) fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(nanos(span)))
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(span)))
    }

    /// How long after `earlier` it is, or zero.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// The instant at which a loop was made, which its times count from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epoch(Instant);

impl Epoch {
    pub(crate) fn instant_of(self, time: Time) -> Instant {
        if time >= Time::START {
            self.0 + time.since(Time::START)
        } else {
            // Windows has no instant before boot, and `Time::MIN` is long before that.
            self.0.checked_sub(Time::START.since(time)).unwrap_or(self.0)
        }
    }

    /// None for [`Time::NEVER`].
    pub(crate) fn checked(self, time: Time) -> Option<Instant> {
        (time != Time::NEVER).then(|| self.instant_of(time))
    }
}

#[inline]
pub(crate) fn nanos(span: Duration) -> u64 {
    span.as_secs().saturating_mul(1_000_000_000).saturating_add(span.subsec_nanos().into())
}

/// Reads a stage's clock, and converts between its instants and [`Time`].
#[derive(Debug)]
pub(crate) struct Clock {
    stage: Stage,
    start: Instant,
    /// Absent on a simulated stage, where a reading costs next to nothing.
    coarse: Option<CoarseClock>,
}

impl Clock {
    pub(crate) fn new(stage: Stage) -> Self {
        let coarse = (!stage.is_simulated()).then(CoarseClock::start);
        Self { start: stage.now(), stage, coarse }
    }

    pub(crate) fn stage(&self) -> &Stage {
        &self.stage
    }

    #[inline]
    pub(crate) fn now(&self) -> Time {
        self.time_of(self.stage.now()).min(Time::LAST)
    }

    /// Whether `time` is known to lie ahead without a reading, which costs more than a message.
    #[inline]
    pub(crate) fn is_far(&self, time: Time) -> bool {
        let Some(coarse) = &self.coarse else { return false };
        time == Time::NEVER || Time::START.0.saturating_add(coarse.nanos_at_most()) < time.0
    }

    #[inline(always)]
    pub(crate) fn has_reached(&self, time: Time) -> bool {
        time != Time::NEVER && !self.is_far(time) && time <= self.now()
    }

    #[inline]
    pub(crate) fn time_of(&self, instant: Instant) -> Time {
        match instant.checked_duration_since(self.start) {
            Some(elapsed) => Time::START.plus(elapsed),
            None => Time::START.minus(self.start - instant).max(Time(1)),
        }
    }

    pub(crate) fn instant_of(&self, time: Time) -> Instant {
        self.epoch().instant_of(time)
    }

    #[inline]
    pub(crate) fn epoch(&self) -> Epoch {
        Epoch(self.start)
    }
}

/// Reads a clock at most about once a microsecond, and repeats that reading in between.
#[derive(Default)]
pub(crate) struct Stopwatch {
    last: Cell<Option<(u64, Time)>>,
}

impl Stopwatch {
    #[inline(always)]
    pub(crate) fn read(&self, clock: &Clock) -> Time {
        match self.last.get() {
            Some((then, time)) if rough_microsecond() == Some(then) => time,
            _ => self.read_exactly(clock),
        }
    }

    /// Whether it repeats readings. On a simulated clock it never does.
    #[inline]
    pub(crate) fn is_rough(&self) -> bool {
        self.last.get().is_some()
    }

    #[inline(never)]
    pub(crate) fn read_exactly(&self, clock: &Clock) -> Time {
        let (microsecond, time) = (rough_microsecond(), clock.now());
        self.last.set(microsecond.filter(|_| !clock.stage.is_simulated()).zip(Some(time)));
        time
    }
}
