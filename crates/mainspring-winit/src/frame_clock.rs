//! When a redraw was due, and when it is late.
//!
//! winit does not say when a redraw was requested. But it delivers one in the next *round*, which
//! runs from one `about_to_wait` to the next. So a frame counts as due from the start of its round,
//! or from the end of the last sleep if that is later. A window that was drawn in the round before,
//! with no sleep since, is animating, and its frame was due when that one ended.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use winit::window::WindowId;

/// A longer gap between two pieces of work was a sleep. In a modal loop nothing else shows one.
const LONGEST_GAP: Duration = Duration::from_millis(1);

const DEFAULT_MILLIHERTZ: u32 = 60_000;

pub(crate) struct FrameClock {
    allowance: Duration,
    due: Instant,
    worked_until: Instant,
    /// When each window's frame ended, in this round and in the one before.
    drawn: HashMap<WindowId, Instant>,
    drawn_before: HashMap<WindowId, Instant>,
}

impl FrameClock {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            allowance: allowance(DEFAULT_MILLIHERTZ),
            due: now,
            worked_until: now,
            drawn: HashMap::new(),
            drawn_before: HashMap::new(),
        }
    }

    /// Goes by the slowest monitor, since any of them may show the window.
    pub(crate) fn set_refresh_rates(&mut self, millihertz: impl Iterator<Item = u32>) {
        let slowest = millihertz.filter(|&rate| rate > 0).min();
        self.allowance = allowance(slowest.unwrap_or(DEFAULT_MILLIHERTZ));
    }

    /// Says that no frame has been waiting until now.
    pub(crate) fn restart(&mut self, now: Instant) {
        (self.due, self.worked_until) = (now, now);
        self.drawn.clear();
        self.drawn_before.clear();
    }

    pub(crate) fn begin_round(&mut self, now: Instant) {
        self.begin_work(now);
        (self.due, self.worked_until) = (now, now);
        std::mem::swap(&mut self.drawn, &mut self.drawn_before);
        self.drawn.clear();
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
    pub(crate) fn begin_frame(&mut self, window: WindowId, now: Instant) -> Range<Instant> {
        self.begin_work(now);
        // In a modal loop, only a window's second frame shows that a round has passed.
        if self.drawn.contains_key(&window) {
            self.begin_round(now);
        }
        let due = *self.drawn_before.get(&window).unwrap_or(&self.due);
        due..due + self.allowance
    }

    pub(crate) fn end_frame(&mut self, window: WindowId, now: Instant) {
        self.drawn.insert(window, now);
        self.end_work(now);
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

    const WINDOW: WindowId = WindowId::dummy();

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
        assert_eq!(clock.begin_frame(WINDOW, at(170)), at(100)..at(125));
    }

    #[test]
    fn animating_windows_wait_for_each_other_with_or_without_about_to_wait() {
        for is_modal in [false, true] {
            let (mut clock, at) = clock();
            let mut due = Vec::new();
            for (window, start) in [(1, 0), (2, 16), (1, 32), (2, 48)] {
                if window == 1 && !is_modal {
                    clock.begin_round(at(start));
                }
                due.push(clock.begin_frame(window.into(), at(start)).start);
                clock.end_frame(window.into(), at(start + 16));
            }
            assert_eq!(due, [0, 0, 16, 32].map(&at));
            assert_eq!(clock.begin_frame(1.into(), at(500)).start, at(500));
        }
    }

    #[test]
    fn a_sleep_makes_no_frame_late() {
        let (mut clock, at) = clock();
        assert_eq!(clock.begin_frame(WINDOW, at(5000)), at(5000)..at(5025));
    }

    #[test]
    fn the_slowest_monitor_that_has_a_rate_sets_the_deadline() {
        let (mut clock, at) = clock();
        clock.set_refresh_rates([0, 144_000, 100_000].into_iter());
        assert_eq!(clock.begin_frame(WINDOW, at(0)), at(0)..at(15));
        clock.set_refresh_rates([0].into_iter());
        assert_eq!(clock.begin_frame(WINDOW, at(0)), at(0)..at(25));
    }
}
