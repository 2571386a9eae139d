//! The daemon's own tasks, apart from the collections. They follow Android's heap task daemon.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::footprint::Visibility;
use super::freeing::Freeing;
use super::queue::{Job, Serial, Work};
use super::shared::Shared;
use super::state::{Delivery, Phase, State};
use crate::base::space::Space;
use crate::base::{pacing, panics};

/// A trim comes when the heap has been idle, and no frame has been drawn, for this long.
const TRIM_DELAY: Duration = Duration::from_secs(5);
/// A heap whose size has changed by more than this is not idle.
const IDLE_DRIFT: usize = 1 << 20;

const TRANSITION_DELAY: Duration = Duration::from_secs(5);

impl State {
    /// A second request is ignored.
    pub(super) fn request_trim(&mut self, now: Instant, space: &Space) {
        if self.builtin.trim.is_none() && self.phase == Phase::Running {
            let job = Job::new("trim", Work::Trim(space.bytes()));
            self.builtin.trim = Some(self.queue.add_task(now + TRIM_DELAY, job));
        }
    }

    /// A second request for the background re-times the first.
    pub(super) fn set_visibility(&mut self, visibility: Visibility, now: Instant) {
        if let Some(pending) = self.builtin.transition.take() {
            self.queue.remove_task(pending);
        }
        if visibility == Visibility::Foreground {
            self.footprint.visibility = visibility;
        } else if self.footprint.visibility != visibility && self.phase == Phase::Running {
            let job = Job::new("background transition", Work::EnterBackground);
            self.builtin.transition = Some(self.queue.add_task(now + TRANSITION_DELAY, job));
        }
    }

    pub(super) fn hasten_startup(&mut self, now: Instant) {
        self.startup_end = self.startup_end.min(now);
        if let Some((serial, _)) = self.builtin.startup {
            self.queue.retime(serial, self.startup_end);
        }
    }
}

impl Shared {
    /// A trim holds the allocator's locks for tens of milliseconds, so it waits for as long as the
    /// user is watching. A busy heap is about to reuse its free pages, so it is left alone too.
    pub(super) fn trim_if_idle(&self, bytes_before: usize) {
        let (stage, now) = (self.gate.stage(), self.now());
        let is_recent = |frame| now.saturating_duration_since(frame) < TRIM_DELAY;
        let is_watched = stage.is_in_scene() || stage.last_frame().is_some_and(is_recent);
        let mut state = self.lock();
        state.builtin.trim = None;
        let is_busy = self.space.bytes().abs_diff(bytes_before) > IDLE_DRIFT;
        if is_watched || (is_busy && state.phase == Phase::Running) {
            return state.request_trim(now, self.space);
        }
        let trim = Arc::clone(&state.trim);
        drop(state);
        trim();
        let mut state = self.lock_with_reading();
        state.counts.trims += 1;
        let resident = state.resident;
        state.footprint.note_resident(resident, false);
    }

    /// Says whether it did. The visibility may have been set again just as the task `serial` began.
    pub(super) fn enter_background(&self, serial: Serial) -> bool {
        let mut state = self.lock();
        let is_current = state.builtin.transition.take_if(|pending| *pending == serial).is_some();
        if is_current {
            state.footprint.visibility = Visibility::Background;
        }
        is_current
    }

    /// Gives the value back if the start-up is over.
    #[track_caller]
    pub(super) fn keep_for_startup<T: Send + 'static>(&'static self, value: T) -> Result<(), T> {
        let mut locked = self.lock();
        let state = &mut *locked;
        if !state.is_open() || (state.builtin.startup.is_none() && state.startup_end <= self.now())
        {
            return Err(value);
        }
        let completed = Job::new("start-up completed", Work::CompleteStartup);
        let schedule = || (state.queue.add_task(state.startup_end, completed), Vec::new());
        let free = Work::Free(Freeing::values(self.space, [value], pacing::count_free));
        state
            .builtin
            .startup
            .get_or_insert_with(schedule)
            .1
            .push(Job::new("drop_after_startup", free));
        drop(locked);
        self.wake();
        Ok(())
    }

    pub(super) fn complete_startup(&self) {
        let (mut state, now) = (self.lock(), self.now());
        state.startup_end = state.startup_end.min(now);
        for job in state.builtin.startup.take().into_iter().flat_map(|(_, jobs)| jobs) {
            state.queue.add_to_backlog(now, job);
        }
    }

    /// Has the daemon make a delivery. Gives it back if the daemon has stopped.
    pub(crate) fn clear_reference(&'static self, delivery: Delivery) -> Result<(), Delivery> {
        self.change(|state, now| {
            if state.phase != Phase::Running {
                return Err(delivery);
            }
            if state.builtin.cleared.is_empty() {
                state.queue.add_task(now, Job::new("cleared references", Work::DeliverReferences));
            }
            state.builtin.cleared.push(delivery);
            Ok(())
        })
    }

    pub(super) fn deliver_references(&self) {
        let cleared = mem::take(&mut self.lock().builtin.cleared);
        for delivery in cleared {
            // A token whose queue has gone is dropped.
            panics::contain(self.space, delivery);
        }
    }
}
