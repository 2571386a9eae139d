//! Finds the offloads that are blocked without having said so.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mainspring_resources::Tid;

use super::offload::Header;
use super::process_time::process_time;
use super::schedule::{Activity, Running, Schedule};

/// How long an offload runs before it is looked at, and the tick after one was found blocked.
pub(super) const YOUNG: Duration = Duration::from_millis(1);
/// How long one counts as blocked before it is looked at again.
pub(super) const RECHECK: Duration = Duration::from_millis(100);

pub(super) struct BlockedFinder {
    /// Counts the ticks, so that many computing offloads can be looked at in turn.
    ticks: usize,
    /// For systems that do not tell: when the process's processor time was last read, and what it was.
    reading: Option<(Instant, Duration)>,
}

pub(super) struct Suspect(Arc<Header>, Tid);

/// Whether an offload is blocked, if the system tells.
pub(super) struct Finding(Arc<Header>, Option<bool>);

impl Suspect {
    /// It reads a file, so the schedule's lock is not to be held.
    pub(super) fn look(self) -> Finding {
        Finding(self.0, self.1.is_blocked())
    }
}

impl BlockedFinder {
    pub(super) fn new() -> Self {
        Self { ticks: 0, reading: None }
    }

    pub(super) fn suspects(&mut self, schedule: &Schedule, now: Instant) -> Vec<Suspect> {
        self.ticks = self.ticks.wrapping_add(1);
        let computing = schedule.running.iter().filter(|it| it.takes_core()).count();
        let turns = (computing / (2 * schedule.cores)).max(1);
        let suspect = |(index, running): (usize, &Running)| {
            let is_due = match running.found_blocked_at {
                Some(time) => time + RECHECK <= now,
                None => running.start + YOUNG <= now && index % turns == self.ticks % turns,
            };
            let tid = running.seat.as_ref()?.tid;
            (is_due && running.activity == Activity::Computing)
                .then(|| Suspect(running.header.clone(), tid))
        };
        schedule.running.iter().enumerate().filter_map(suspect).collect()
    }

    /// Returns whether an offload is newly blocked.
    pub(super) fn note(
        &mut self,
        schedule: &mut Schedule,
        findings: Vec<Finding>,
        now: Instant,
    ) -> bool {
        let is_told = findings.iter().all(|Finding(_, is_blocked)| is_blocked.is_some());
        let has_idle_core = !is_told && self.has_idle_core(schedule.cores, now, process_time());
        let mut has_found = false;
        for Finding(header, is_blocked) in findings {
            let Some(running) = schedule.running_mut(&header) else { continue };
            let was_blocked = running.found_blocked_at.is_some();
            let guess = was_blocked || has_idle_core && running.start + RECHECK <= now;
            let is_blocked = is_blocked.unwrap_or(guess);
            has_found |= is_blocked && !was_blocked;
            running.found_blocked_at = is_blocked.then_some(now);
        }
        has_found
    }

    /// Whether the process has left half a core unused since the last reading. Were age alone taken
    /// for blocking, long computations would start one another until they had every thread.
    fn has_idle_core(&mut self, cores: usize, now: Instant, used: Duration) -> bool {
        let (then, used_then) = *self.reading.get_or_insert((now, used));
        if now - then < RECHECK {
            return false;
        }
        self.reading = Some((now, used));
        let is_fresh = now - then < 10 * RECHECK;
        is_fresh && used.saturating_sub(used_then).div_duration_f64(now - then) < cores as f64 - 0.5
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_the_system_does_not_tell_only_an_idle_core_suggests_blocking() {
        let (mut finder, start) = (BlockedFinder::new(), Instant::now());
        let mut read = |time, used| {
            let [time, used] = [time, used].map(Duration::from_millis);
            finder.has_idle_core(2, start + time, used)
        };
        assert!(!read(0, 0) && !read(50, 0), "it is too early to say");
        assert!(!read(100, 190), "both cores are busy");
        assert!(read(200, 290), "one is");
        assert!(!read(60_000, 300), "that says nothing of the present");
    }
}
