//! Noticing that the whole process was stopped, as by Ctrl-Z or a debugger.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::meter::{Meter, Reading, process_time};

/// A thread that wakes this much too late, and did not wait for a core, was stopped.
const SHORTEST_STOP: Duration = Duration::from_millis(25);
/// The same where it may have other reasons: the thread may have blocked by itself, or the system
/// does not tell how long it waited for a core.
const SHORTEST_UNCERTAIN_STOP: Duration = Duration::from_millis(250);

/// Tells a watching thread when it was stopped, and so the thread that it watches too.
#[derive(Debug)]
pub struct StopDetector {
    meter: Option<Meter>,
    checked_at: Instant,
    /// The time that the thread had run or waited for a core by then.
    accounted: Duration,
    sleeps: Option<u64>,
}

impl StopDetector {
    /// For the calling thread, which was spawned at `spawned_at`.
    pub fn new(spawned_at: Instant) -> Self {
        let meter = Meter::of_this_thread();
        Self { meter, checked_at: spawned_at, accounted: Duration::ZERO, sleeps: None }
    }

    /// The time since the last check in which the thread should have run and did not. It meant to
    /// sleep until `due`, or not at all.
    pub fn check(&mut self, due: Option<Instant>) -> Option<Range<Instant>> {
        let (due, before) =
            (due.map_or(self.checked_at, |it| it.max(self.checked_at)), self.accounted);
        let shortest = if self.skip().is_some() { SHORTEST_STOP } else { SHORTEST_UNCERTAIN_STOP };
        let unexplained =
            (self.checked_at - due).saturating_sub(self.accounted.saturating_sub(before));
        (unexplained >= shortest).then_some(due..self.checked_at)
    }

    /// Sleeps for `span`, and finds a stop since the last check.
    pub fn sleep(&mut self, span: Duration) -> Option<Range<Instant>> {
        std::thread::sleep(span);
        self.check(Some(self.checked_at + span))
    }

    /// Like [`check`](Self::check), after one sleep that only a wake-up at `due` should have ended.
    /// If a stop interrupted that sleep, the result covers all of it. The thread must have its
    /// signals blocked, since a handler interrupts a sleep too.
    pub fn check_sleep(&mut self, due: Instant) -> Option<Range<Instant>> {
        let (start, sleeps, late) = (self.checked_at, self.sleeps, self.check(Some(due)));
        match sleeps.zip(self.sleeps) {
            Some((before, after)) if after > before + 1 => Some(start..self.checked_at),
            _ => late,
        }
    }

    /// Runs `work`, which may block briefly, and finds a stop in it. A long wait is not taken for one
    /// if other threads ran meanwhile, since it may be for a lock of theirs.
    pub fn check_during<R>(&mut self, work: impl FnOnce() -> R) -> (R, Option<Range<Instant>>) {
        let (before, result) = (process_time(), work());
        let is_stop = |pause: &Range<Instant>| {
            let ran = process_time().zip(before).map(|(now, before)| now - before);
            ran.is_some_and(|ran| is_certain_stop(pause.end - pause.start, ran))
        };
        (result, self.check(None).filter(is_stop))
    }

    /// Passes over the time since the last check, in which the thread may have blocked by itself.
    pub fn skip(&mut self) -> Option<Reading> {
        let reading = self.meter.as_ref().and_then(Meter::read_own);
        self.checked_at = reading.map_or_else(Instant::now, |it| it.time);
        self.accounted = reading.map_or(self.accounted, |it| it.running + it.waiting_for_core);
        self.sleeps = reading.and_then(|it| it.sleeps);
        reading
    }
}

fn is_certain_stop(pause: Duration, process_ran: Duration) -> bool {
    pause >= SHORTEST_UNCERTAIN_STOP && process_ran < pause / 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_in_work_is_a_stop_only_if_it_is_long_and_the_process_stood_still() {
        let is_stop =
            |pause, ran| is_certain_stop(Duration::from_millis(pause), Duration::from_millis(ran));
        assert_eq!([is_stop(800, 2), is_stop(100, 0), is_stop(800, 700)], [true, false, false]);
    }
}
