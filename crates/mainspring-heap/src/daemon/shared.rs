//! What a daemon's thread shares with those who give it work.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::Thread;
use std::time::{Duration, Instant};

use mainspring_scene::Gate;

use super::builtin_tasks::BuiltinTasks;
use super::footprint::Footprint;
use super::queue::{Job, Queue, Serial, Work};
use super::stats::Stats;
use crate::base::space::{NoPause, Space};
use crate::base::sync::unpoisoned;
use crate::base::{accounting, system};

/// How far the heap may grow while values wait, before threads that can spare the time help out.
/// Memory that is freed later than this has left the caches, and costs far more to use again.
const MAX_GROWTH_BEHIND: usize = 1 << 20;
/// How long they then go on helping. While two threads free one thread's blocks, its free lists
/// are scattered, and it allocates far more slowly.
const HELP_FOR: Duration = Duration::from_millis(100);

pub(crate) struct Shared {
    pub(super) space: &'static Space,
    pub(super) gate: Gate,
    state: Mutex<State>,
    /// Notified when `answered` rises.
    caught_up: Condvar,
}

pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) queue: Queue,
    pub(super) builtin: BuiltinTasks,
    pub(super) footprint: Footprint,
    pub(super) hold_limit: Duration,
    pub(super) backlog_limit: usize,
    /// The heap's size when the backlog last ceased to be empty.
    bytes_before_backlog: usize,
    /// When values were last seen to come faster than the daemon drops them.
    outrun_at: Option<Instant>,
    pub(super) trim: Arc<dyn Fn() + Send + Sync>,
    /// How many threads are waiting for a collection.
    pub(super) waiting: usize,
    /// The counters. Its other fields are filled in when it is read.
    pub(super) counts: Stats,
    /// How often the daemon has been asked to catch up, and how many of those it has answered.
    pub(super) asked: u64,
    answered: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Running,
    /// It runs what is left, and takes no more than the values that it gives itself to drop.
    Stopping,
    Stopped,
}

impl State {
    /// Whether the daemon's work cannot wait for a scene to end, at this many bytes.
    pub(super) fn is_pressed(&self, bytes: usize) -> bool {
        self.is_urgent() || self.has_full_backlog() || bytes >= self.footprint.ceiling()
    }

    /// Whether it cannot even pause.
    fn is_urgent(&self) -> bool {
        self.waiting > 0
            || self.phase != Phase::Running
            || self.queue.backlog() / 2 >= self.backlog_limit.max(1)
    }

    fn has_full_backlog(&self) -> bool {
        self.queue.backlog() >= self.backlog_limit.max(1)
    }
}

impl Shared {
    pub(super) fn new(gate: Gate, is_global: bool) -> Self {
        let mut state = State {
            phase: Phase::Running,
            queue: Queue::default(),
            builtin: BuiltinTasks::default(),
            footprint: Footprint::new(),
            hold_limit: Duration::from_secs(5),
            backlog_limit: 1_024,
            bytes_before_backlog: 0,
            outrun_at: None,
            trim: Arc::new(system::trim),
            waiting: 0,
            counts: Stats::default(),
            asked: 0,
            answered: 0,
        };
        state.begin_launch(gate.stage().now());
        let space = Space::new(gate.stage().is_simulated(), is_global);
        Self { space, gate, state: Mutex::new(state), caught_up: Condvar::new() }
    }

    /// The daemon of `space`, unless that has been dropped.
    pub(crate) fn of(space: &Space) -> Option<Arc<Self>> {
        space.daemon()
    }

    pub(super) fn attach(self: &Arc<Self>, thread: &Thread) {
        self.space.attach(Arc::<Self>::downgrade(self), thread);
    }

    pub(super) fn now(&self) -> Instant {
        self.gate.stage().now()
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked {
            space: self.space,
            state: unpoisoned(self.state.lock()),
            _no_pause: NoPause::begin(),
        }
    }

    /// Changes the state, at the stage's time, and has the daemon look at it again.
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut State, Instant) -> R) -> R {
        let result = change(&mut self.lock(), self.now());
        self.space.wake_daemon();
        result
    }

    /// Schedules the work that `into_work` makes of `value`, which is given back if the daemon has stopped.
    #[track_caller]
    pub(crate) fn add_task<T: Send + 'static>(
        &self,
        name: &'static str,
        delay: Duration,
        value: T,
        into_work: fn(T) -> Work,
    ) -> Result<Serial, T> {
        let mut state = self.lock();
        if state.phase != Phase::Running {
            return Err(value);
        }
        let job = Job::new(name, into_work(value));
        let serial = state.queue.add_task(after(self.now(), delay), job);
        drop(state);
        self.space.wake_daemon();
        Ok(serial)
    }

    /// Has `values` dropped, with `count` called after each. Gives them back if the daemon has stopped.
    #[track_caller]
    pub(crate) fn add_to_backlog<C: IntoIterator + Send + 'static>(
        &self,
        name: &'static str,
        values: C,
        count: fn(),
    ) -> Result<(), C> {
        let mut state = self.lock();
        match state.phase {
            Phase::Running => {}
            Phase::Stopping if accounting::is_daemon_thread() => {}
            Phase::Stopping | Phase::Stopped => return Err(values),
        }
        let job = Job::new(name, Work::free(values, count));
        if state.queue.backlog() == 0 {
            state.bytes_before_backlog = self.space.bytes();
        }
        state.queue.add_to_backlog(self.now(), job);
        // Otherwise the daemon is at work, or at the gate, and this changes nothing for it.
        let is_news = state.queue.backlog() == 1 || state.has_full_backlog();
        drop(state);
        if is_news {
            self.space.wake_daemon();
        }
        Ok(())
    }

    /// Whether values have lately come faster than the daemon drops them. A big heap alone does not
    /// show that.
    pub(crate) fn is_behind(&self) -> bool {
        let (now, bytes, mut state) = (self.now(), self.space.bytes(), self.lock());
        let growth = bytes.saturating_sub(state.bytes_before_backlog);
        if state.queue.backlog() > 0 && growth >= MAX_GROWTH_BEHIND {
            state.outrun_at = Some(now);
        }
        let was_outrun = |time| now.saturating_duration_since(time) < HELP_FOR;
        state.is_pressed(bytes) || state.outrun_at.is_some_and(was_outrun)
    }

    /// Waits until the daemon has looked at all that is true now, and found nothing that it can do.
    pub(super) fn catch_up(&self) {
        let mut state = unpoisoned(self.state.lock());
        state.asked += 1;
        let question = state.asked;
        self.space.wake_daemon();
        drop(self.caught_up.wait_while(state, |state| state.answered < question));
    }

    pub(super) fn answer(&self, asked: u64) {
        let mut state = self.lock();
        if state.answered < asked {
            state.answered = asked;
            self.caught_up.notify_all();
        }
    }
}

/// The state under its lock. Unlocking copies to the space what is read there without one.
pub(super) struct Locked<'a> {
    space: &'a Space,
    state: MutexGuard<'a, State>,
    _no_pause: NoPause,
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let slow_at =
            if self.phase == Phase::Stopped { usize::MAX } else { self.footprint.slow_at() };
        self.space.slow_at.store(slow_at, Ordering::Relaxed);
        self.space.is_urgent.store(self.is_urgent(), Ordering::Relaxed);
    }
}

/// `span` after `start`, where anything over a century is as good as never.
pub(super) fn after(start: Instant, span: Duration) -> Instant {
    start + span.min(Duration::from_secs(100 * 365 * 24 * 3600))
}
