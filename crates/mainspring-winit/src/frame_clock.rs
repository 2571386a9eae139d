//! When a redraw was due, and when it is late.
//!
//! winit does not say when a redraw was requested. But once one is due, winit delivers it before it
//! next calls `about_to_wait` or sleeps. So a frame counts as due from the latest of three times:
//! the end of the last sleep, the start of the last `about_to_wait`, and the end of the last frame.

use std::ops::Range;
use std::time::{Duration, Instant};

/// A longer gap between two pieces of work was a sleep. In a modal loop nothing else shows one.
const LONGEST_GAP: Duration = Duration::from_millis(1);

const DEFAULT_MILLIHERTZ: u32 = 60_000;

pub(crate) struct FrameClock {
    allowance: Duration,
    due: Instant,
    worked_until: Instant,
}

impl FrameClock {
    pub(crate) fn new(now: Instant) -> Self {
        Self { allowance: allowance(DEFAULT_MILLIHERTZ), due: now, worked_until: now }
    }

    /// Goes by the slowest monitor, since any of them may show the window.
    pub(crate) fn set_refresh_rates(&mut self, millihertz: impl Iterator<Item = u32>) {
        let slowest = millihertz.filter(|&rate| rate > 0).min();
        self.allowance = allowance(slowest.unwrap_or(DEFAULT_MILLIHERTZ));
    }

    /// Says that no frame has been waiting until now.
    pub(crate) fn restart(&mut self, now: Instant) {
        (self.due, self.worked_until) = (now, now);
    }

    pub(crate) fn begin_work(&mut self, now: Instant) {
        if now - self.worked_until > LONGEST_GAP {
            self.restart(now);
        }
    }

    pub(crate) fn end_work(&mut self, now: Instant) {
        self.worked_until = now;
    }

    /// From the due time to the deadline of a frame that begins now.
    pub(crate) fn begin_frame(&mut self, now: Instant) -> Range<Instant> {
        self.begin_work(now);
        self.due..self.due + self.allowance
    }
}

/// A redraw that waits for vsync takes about one period if it is on time, and two if it is not. So
/// the deadline lies halfway between.
fn allowance(millihertz: u32) -> Duration {
    Duration::from_secs(1500) / millihertz
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> (FrameClock, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        (FrameClock::new(start), move |millis| start + Duration::from_millis(millis))
    }

    #[test]
    fn a_frame_has_waited_behind_the_work_since_the_last_sleep() {
        let (mut clock, at) = clock();
        for (begin, end) in [(0, 5), (100, 140), (140, 170)] {
            clock.begin_work(at(begin));
            clock.end_work(at(end));
        }
        assert_eq!(clock.begin_frame(at(170)), at(100)..at(125));
    }

    #[test]
    fn a_sleep_makes_no_frame_late() {
        let (mut clock, at) = clock();
        assert_eq!(clock.begin_frame(at(5000)), at(5000)..at(5025));
    }

    #[test]
    fn the_slowest_monitor_that_has_a_rate_sets_the_deadline() {
        let (mut clock, at) = clock();
        clock.set_refresh_rates([0, 144_000, 100_000].into_iter());
        assert_eq!(clock.begin_frame(at(0)), at(0)..at(15));
        clock.set_refresh_rates([0].into_iter());
        assert_eq!(clock.begin_frame(at(0)), at(0)..at(25));
    }
}
