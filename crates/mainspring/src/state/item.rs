//! What the engine keeps for each registration.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroU64};
use std::rc::Rc;
use std::time::Duration;

use mainspring_scene::Release;

use super::monitor::Schedule;
use super::waiters::Waiters;
use crate::backend::{Io, Readiness};
use crate::base::{
    Activity, CauseInfo, Context, Interest, ItemKey, Mode, ModeId, Origin, TaskKey, Time,
};
use crate::ring::Kind;
use crate::shared::Subscription;

/// Shared, so that it outlives an item that it cancels.
pub(crate) type Callback<Event> = Rc<dyn Fn(&mut Context<'_>, ItemKey, Event)>;

pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    /// Among sources or observers, lowest first. Ties go by `serial`.
    pub(crate) order: i64,
    pub(crate) serial: u64,
    pub(crate) origin: Origin,
    pub(crate) cause: CauseInfo,
    pub(crate) modes: BTreeSet<ModeId>,
    /// Whether it follows the set of common modes.
    pub(crate) common: bool,
    /// Whether its callback is in progress, for the kinds that are never re-entered.
    pub(crate) busy: bool,
}

impl Item {
    /// For the record of the callback that is about to be called.
    pub(crate) fn schedule(&self) -> Schedule {
        let schedule = Schedule::undated(self.kind.recorded_as(), self.cause);
        match &self.kind {
            ItemKind::Timer(timer) => Schedule { due: timer.date, ..schedule },
            ItemKind::Source(_) => Schedule::at_once(schedule.kind, self.cause),
            _ => schedule,
        }
    }
}

pub(crate) enum ItemKind {
    Timer(TimerState),
    Frames(FrameState),
    Source(SourceState),
    Descriptor(DescriptorState),
    Observer(ObserverState),
    Idle(Callback<()>),
    Job(JobState),
    /// The modes of a task. Most tasks stay in the common ones, and never need an item.
    Task(TaskState),
    /// A descriptor that futures wait for. It is watched in every mode, since it only wakes them.
    Watch(WatchState),
}

impl ItemKind {
    pub(crate) fn recorded_as(&self) -> Kind {
        match self {
            Self::Timer(_) => Kind::Timer,
            Self::Frames(_) => Kind::Frame,
            Self::Source(_) => Kind::Source,
            Self::Descriptor(_) | Self::Watch(_) => Kind::Descriptor,
            Self::Observer(_) => Kind::Observer,
            Self::Idle(_) => Kind::IdleHandler,
            Self::Job(_) => Kind::Job,
            Self::Task(_) => Kind::Task,
        }
    }

    pub(crate) fn io(&self) -> Option<&Io> {
        match self {
            Self::Descriptor(DescriptorState { io, .. }) | Self::Watch(WatchState { io, .. }) => {
                Some(io)
            }
            _ => None,
        }
    }
}

pub(crate) struct JobState {
    pub(crate) callback: Callback<SliceTiming>,
    /// From when it runs whatever else is going on: its deadline, and then its last slice's end.
    pub(crate) forced_at: Time,
    /// How often this slice has been put off for a frame that was too near.
    pub(crate) put_offs: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SliceTiming {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) release: Release,
}

pub(crate) struct TaskState {
    pub(crate) task: TaskKey,
    /// Its turn, if it was woken while a run of another mode was the innermost.
    pub(crate) held_turn: Option<u64>,
}

pub(crate) struct WatchState {
    pub(crate) io: Io,
    pub(crate) readers: Waiters,
    pub(crate) writers: Waiters,
    /// What the backend was last told.
    pub(crate) interest: Interest,
    /// As for a [`DescriptorState`]. It is urgent if the last task that waited for it is.
    pub(crate) served_at: u64,
    pub(crate) is_urgent: bool,
}

pub(crate) struct TimerState {
    pub(crate) callback: Callback<()>,
    pub(crate) date: Time,
    /// In nanoseconds. A one-shot timer has none.
    pub(crate) interval: Option<NonZeroU64>,
    pub(crate) slack: Slack,
    /// Whether the date was set since the timer last fired.
    pub(crate) date_was_set: bool,
}

/// How a timer's date bounds a sleep.
#[derive(Clone, Copy)]
pub(crate) enum Slack {
    /// The sleep may go on this long past it.
    Tolerance(Duration),
    /// The sleep ends this long before it, and the loop spins.
    Lead(Duration),
}

impl TimerState {
    pub(crate) fn latest_wake(&self) -> Time {
        match self.slack {
            Slack::Tolerance(tolerance) => self.date.plus(tolerance),
            Slack::Lead(_) if self.date == Time::NEVER => Time::NEVER,
            Slack::Lead(lead) => self.date.minus(lead),
        }
    }

    /// Moves the date on by whole intervals to after `now`, so that the timer keeps its phase.
    pub(crate) fn repeat(&mut self, interval: NonZeroU64, now: Time) {
        if !self.date_was_set {
            let beats = now.0.saturating_sub(self.date.0) / interval + 1;
            self.date = Time(self.date.0.saturating_add(beats.saturating_mul(interval.get())));
        }
    }
}

/// The numbered period boundaries of a frame rate. Each is computed afresh, so none drifts.
#[derive(Clone, Copy)]
pub(crate) struct Cadence {
    pub(crate) start: Time,
    pub(crate) per_second: NonZeroU32,
}

impl Cadence {
    const SECOND: u128 = 1_000_000_000;

    /// The number of the last boundary at or before `time`.
    fn last_by(self, time: Time) -> u128 {
        u128::from(time.0.saturating_sub(self.start.0)) * u128::from(self.per_second.get())
            / Self::SECOND
    }

    pub(crate) fn first_after(self, time: Time) -> Time {
        let offset =
            ((self.last_by(time) + 1) * Self::SECOND).div_ceil(self.per_second.get().into());
        (u128::from(self.start.0) + offset).try_into().map_or(Time::NEVER, Time)
    }

    /// How many boundaries are later than `from` and no later than `to`.
    pub(crate) fn count_between(self, from: Time, to: Time) -> u64 {
        self.last_by(to).saturating_sub(self.last_by(from)).try_into().unwrap_or(u64::MAX)
    }
}

pub(crate) struct FrameState {
    pub(crate) callback: Callback<FrameTiming>,
    pub(crate) cadence: Cadence,
    /// The requested frame's boundary. Inside a frame it is provisional until that returns.
    pub(crate) target: Option<Time>,
    /// Boundaries that the frame which requested the next one ran past.
    pub(crate) overrun: u64,
    /// Asks the host for a vsync, if the host drives the frames.
    pub(crate) request_vsync: Option<Rc<dyn Fn()>>,
    /// When the frame was requested, for as long as the host's vsync has not come.
    pub(crate) awaits_vsync_since: Option<Time>,
    /// Futures that wait for the next frame, and the last one drawn.
    pub(crate) waiters: Waiters,
    pub(crate) last: Option<FrameTiming>,
    /// The first boundary after the last frame's end. From then on the frames are at rest.
    pub(crate) rests_from: Time,
    /// Whether a request during a rest is due at once.
    pub(crate) is_eager: bool,
}

impl FrameState {
    pub(crate) fn request(&mut self, now: Time) {
        let starts_now = self.is_eager && self.request_vsync.is_none() && self.rests_from <= now;
        if starts_now {
            self.cadence.start = now;
        }
        self.target = Some(if starts_now { now } else { self.cadence.first_after(now) });
        self.awaits_vsync_since = self.request_vsync.is_some().then_some(now);
    }

    /// Takes `time` for a boundary, and makes a frame that waits for one due.
    pub(crate) fn vsync(&mut self, time: Time) {
        if let Some(requested) = self.awaits_vsync_since.take() {
            let skipped = Cadence { start: requested, ..self.cadence }
                .count_between(requested, Time(time.0 - 1));
            (self.target, self.overrun) = (Some(time), self.overrun.saturating_add(skipped));
        }
        self.cadence.start = time;
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameTiming {
    pub(crate) target: Time,
    pub(crate) missed: u64,
}

pub(crate) struct SourceState {
    pub(crate) callback: Callback<()>,
    pub(crate) subscription: Subscription,
    /// Whether its signal may be raised. Another loop can lower it at any time.
    pub(crate) listed: bool,
    pub(crate) hooks: Option<ModeHooks>,
}

pub(crate) struct ModeHooks {
    pub(crate) schedule: Rc<dyn Fn(Mode)>,
    pub(crate) cancel: Rc<dyn Fn(Mode)>,
}

pub(crate) struct DescriptorState {
    pub(crate) callback: Callback<Readiness>,
    pub(crate) io: Io,
    pub(crate) interest: Interest,
    /// Whether the backend was told to ignore it, because it was ready outside its modes.
    pub(crate) muted: bool,
    /// The poller's number for its last call, or for its making.
    pub(crate) served_at: u64,
    pub(crate) is_urgent: bool,
}

pub(crate) struct ObserverState {
    pub(crate) callback: Callback<Activity>,
    /// A sum of [`Activity::bit`].
    pub(crate) activities: u8,
    pub(crate) once: bool,
}
