//! The daemon's own tasks: the seven of Android's heap task daemon.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::footprint::{Launch, Visibility};
use super::queue::{Job, Serial, TrimRequest, Work};
use super::shared::{Phase, Shared, State};
use crate::base::space::Space;
use crate::base::{pacing, panics};

const TRIM_DELAY: Duration = Duration::from_secs(5);
/// A heap whose size has changed by more than this is not idle.
const IDLE_DRIFT: usize = 1 << 20;
/// How many times scenes may put off one trim.
const MAX_TRIM_DELAYS: u32 = 12;

const TRANSITION_DELAY: Duration = Duration::from_secs(5);
const LAUNCH_STEPS: [(Duration, Launch); 2] =
    [(Duration::from_secs(2), Launch::Lowered), (Duration::from_secs(10), Launch::Over)];
const FIRST_COLLECTION_DELAY: Duration = Duration::from_secs(20);
const STARTUP_DELAY: Duration = Duration::from_secs(5);

/// Puts a token on a reference queue.
pub(crate) type Delivery = Box<dyn FnOnce() + Send>;

/// Which built-in tasks are pending, and what they will need.
#[derive(Default)]
pub(super) struct BuiltinTasks {
    is_collecting: bool,
    collection: Option<Serial>,
    trim: Option<Serial>,
    transition: Option<Serial>,
    /// The steps down, and the first collection: any collection makes them void.
    launch: Vec<Serial>,
    cleared: Vec<Delivery>,
    /// `None` once the start-up has been completed.
    startup: Option<(Serial, Vec<Job>)>,
}

impl State {
    pub(super) fn begin_launch(&mut self, now: Instant) {
        for (delay, step) in LAUNCH_STEPS {
            let lower = Work::LowerLaunchTarget(step);
            let serial =
                self.queue.add_task(now + delay, Job::new("lower the launch target", lower));
            self.builtin.launch.push(serial);
        }
        let first = Job::new("first collection", Work::Collect);
        self.builtin.launch.push(self.queue.add_task(now + FIRST_COLLECTION_DELAY, first));
        let completed = Job::new("start-up completed", Work::CompleteStartup);
        self.builtin.startup =
            Some((self.queue.add_task(now + STARTUP_DELAY, completed), Vec::new()));
    }

    /// A second request is ignored until the collection is done.
    pub(super) fn request_collection(&mut self, now: Instant) {
        if !self.builtin.is_collecting {
            self.request_another_collection(now);
        }
    }

    /// Requests one that has yet to begin, even if one is running.
    pub(super) fn request_another_collection(&mut self, now: Instant) {
        if self.phase == Phase::Running && self.builtin.collection.is_none() {
            let job = Job::new("concurrent collection", Work::Collect);
            self.builtin.collection = Some(self.queue.add_task(now, job));
        }
    }

    pub(super) fn before_collection(&mut self) {
        self.builtin.is_collecting = true;
        for void in self.builtin.launch.drain(..).chain(self.builtin.collection.take()) {
            self.queue.remove_task(void);
        }
    }

    pub(super) fn after_collection(&mut self, now: Instant, space: &Space) {
        self.builtin.is_collecting = false;
        self.request_trim(now, space);
    }

    /// A second request is ignored.
    pub(super) fn request_trim(&mut self, now: Instant, space: &Space) {
        if self.builtin.trim.is_none() {
            self.schedule_trim(now, space, 0);
        }
    }

    fn schedule_trim(&mut self, now: Instant, space: &Space, delays: u32) {
        let request =
            TrimRequest { bytes: space.bytes(), collections: self.counts.collections, delays };
        self.builtin.trim = (self.phase == Phase::Running).then(|| {
            let job = Job::new("trim", Work::Trim(request));
            self.queue.add_task(now + TRIM_DELAY, job)
        });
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
        if let Some((serial, _)) = self.builtin.startup
            && self.queue.due_time(serial).is_some_and(|due| due > now)
        {
            self.queue.retime(serial, now);
        }
    }
}

impl Shared {
    /// A trim holds the allocator's locks for tens of milliseconds, so it keeps out of scenes for far
    /// longer than other work. A busy heap is about to reuse its free pages, so it is left alone.
    pub(super) fn trim_if_idle(&self, before: TrimRequest) {
        let space = self.space;
        let is_watched = before.delays < MAX_TRIM_DELAYS && self.gate.stage().is_in_scene();
        let mut state = self.lock();
        let is_busy = state.counts.collections != before.collections
            || space.bytes().abs_diff(before.bytes) > IDLE_DRIFT;
        if (is_watched || is_busy) && state.phase == Phase::Running {
            return state.schedule_trim(self.now(), space, before.delays + u32::from(is_watched));
        }
        state.builtin.trim = None;
        let trim = Arc::clone(&state.trim);
        drop(state);
        trim();
        self.lock().counts.trims += 1;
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

    pub(super) fn complete_startup(&self) {
        let mut state = self.lock();
        for job in state.builtin.startup.take().into_iter().flat_map(|(_, jobs)| jobs) {
            state.queue.add_to_backlog(self.now(), job);
        }
    }

    pub(super) fn deliver_references(&self) {
        let cleared = mem::take(&mut self.lock().builtin.cleared);
        for delivery in cleared {
            // A token whose queue has gone is dropped.
            panics::contain(self.space, delivery);
        }
    }

    /// Gives the value back if the start-up is over.
    #[track_caller]
    pub(super) fn keep_for_startup<T: Send + 'static>(&self, value: T) -> Result<(), T> {
        let mut state = self.lock();
        let Some((_, jobs)) = &mut state.builtin.startup else { return Err(value) };
        let free = Work::free([value], pacing::count_free);
        jobs.push(Job::new("drop_after_startup", free));
        Ok(())
    }

    /// Has the daemon make a delivery. Gives it back if the daemon has stopped.
    pub(crate) fn clear_reference(&self, delivery: Delivery) -> Result<(), Delivery> {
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
}
