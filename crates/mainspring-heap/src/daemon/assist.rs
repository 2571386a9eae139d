//! Threads that outrun the daemon do some of its work.
//!
//! That runs destructors, so it happens only where a thread lets go of something: in the drop of a
//! `Gc`, and in `drop_later`. An allocation never runs user code, and never sleeps.
//!
//! A helper takes what it handed over itself, and rounds of collection.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use super::policy::{LOOPS_HELP, THREADS_HELP};
use super::queue::{Job, Position, Work};
use super::shared::Shared;
use crate::base::space::{ASSIST, Space};
use crate::base::{accounting, local};
use crate::gc::destroy;

const SLICE: Duration = Duration::from_millis(1);
/// On a simulated stage, where no time passes, a slice is this many steps.
const SIMULATED_SLICE: u32 = 1_000;

/// A thread has this long to itself between slices. Each further level of lag halves it.
const GAP: Duration = Duration::from_millis(2);
/// From this many levels on, each adds a slice to a call. One call can leave any amount of garbage.
const LEVELS_OF_ONE_SLICE: u32 = 4;

/// Work that has waited for less is left to the daemon, which may be about to take it.
const PATIENCE: Duration = Duration::from_millis(20);

/// Has this thread work for the daemon of `space`, its own, if that is far enough behind.
#[inline]
pub(crate) fn assist(space: &'static Space) {
    let first_level = if mainspring_scene::is_loop_thread() { LOOPS_HELP } else { THREADS_HELP };
    let level = space.lag.load(Ordering::Relaxed).checked_sub(first_level);
    match level.filter(|_| space.has(ASSIST)) {
        Some(level) if may_run_destructors() => Shared::of(space).assist(level),
        Some(_) => {}
        None => local::with(|local| local.owes_assist.set(false)),
    }
}

fn may_run_destructors() -> bool {
    local::with(|local| {
        let is_spared = local.is_worker.get() || thread::panicking();
        let must_wait = local.cell_guards.get() > 0 || destroy::is_under_way();
        local.owes_assist.set(must_wait && !is_spared);
        !must_wait && !is_spared
    })
}

impl Shared {
    #[cold]
    fn assist(&'static self, level: u32) {
        let gap = GAP / 2_u32.pow(level.min(LEVELS_OF_ONE_SLICE));
        let last = local::with(|local| local.last_assist.get());
        if !self.space.is_simulated && last.is_some_and(|last| last.elapsed() < gap) {
            return;
        }
        local::with(|local| {
            local.is_worker.set(true);
            local.is_helper.set(true);
        });
        let _worker = LeaveWork;
        accounting::flush();
        self.sample();
        for _ in 0..=level.saturating_sub(LEVELS_OF_ONE_SLICE) {
            if !self.work_for_a_slice() {
                break;
            }
        }
    }

    /// Says whether there was enough to do.
    fn work_for_a_slice(&'static self) -> bool {
        let (end, mut steps) = (Instant::now() + SLICE, 0);
        let mut has_time = || {
            steps += 1;
            if self.space.is_simulated { steps < SIMULATED_SLICE } else { Instant::now() < end }
        };
        while let Some((position, mut job)) = self.take_late_job() {
            let Work::Free(freeing) = &mut job.work else { unreachable!("it is claimed") };
            let advance = || self.advance(freeing, &mut has_time);
            if self.gate.record_work(job.name, job.origin, position.due, advance) {
                self.end_freeing(freeing);
            } else {
                let mut state = self.lock();
                state.queue.put_back(position, job);
                self.release_claim(&mut state, self.now());
            }
            self.wake();
            if !has_time() {
                return true;
            }
        }
        false
    }

    fn take_late_job(&self) -> Option<(Position, Job)> {
        let (mut state, now) = (self.lock(), self.now());
        if !state.is_open() || state.activity.draining > 0 {
            return None;
        }
        let patience = if self.space.is_simulated { Duration::ZERO } else { PATIENCE };
        let is_late = |due: Instant| due + patience <= now;
        // Whoever's job is late, or threads that each hand over one value and end would never help.
        let is_backlog_late = state.queue.backlog_due_time().is_some_and(is_late);
        let waiting = if is_backlog_late { state.queue.pop_for_helper() } else { None };
        let (position, job) = if let Some(waiting) = waiting {
            waiting
        } else {
            let (due, serial) = state.first_collection().filter(|&(due, _)| is_late(due))?;
            (Position { due, serial }, state.queue.remove_task(serial)?)
        };
        state.activity.lag.assisted_at = Some(now);
        state.counts.slowdowns += 1;
        Some((position, Job { work: self.claim(&mut state, job.work, now), ..job }))
    }
}

struct LeaveWork;

impl Drop for LeaveWork {
    fn drop(&mut self) {
        local::with(|local| {
            local.is_worker.set(false);
            local.is_helper.set(false);
            local.last_assist.set(Some(Instant::now()));
        });
    }
}
