//! The items of one mode, indexed by what a pass asks of them.

use std::collections::BTreeSet;

use super::blocks::Blocks;
use super::item::{Item, ItemKind};
use crate::base::{ItemKey, Mode, Time};

/// Items by a rank of their own, and then by age.
pub(crate) struct Ranking<Rank>(BTreeSet<(Rank, u64, ItemKey)>);

impl<Rank: Copy + Ord> Ranking<Rank> {
    fn new() -> Self {
        Self(BTreeSet::new())
    }

    fn index(&mut self, rank: Rank, item: &Item, key: ItemKey, present: bool) {
        let entry = (rank, item.serial, key);
        _ = if present { self.0.insert(entry) } else { self.0.remove(&entry) };
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = ItemKey> {
        self.0.iter().map(|&(_, _, key)| key)
    }

    /// The items from this rank and serial on, and those before them.
    pub(crate) fn split_at(
        &self,
        (rank, serial): (Rank, u64),
    ) -> (impl Iterator<Item = ItemKey>, impl Iterator<Item = ItemKey>) {
        let later = self.0.range((rank, serial - 1, ItemKey::default())..);
        let later = later.filter(move |it| (it.0, it.1) >= (rank, serial));
        let earlier = self.0.iter().take_while(move |it| (it.0, it.1) < (rank, serial));
        (later.map(|it| it.2), earlier.map(|it| it.2))
    }
}

impl Ranking<Time> {
    pub(crate) fn first(&self) -> Time {
        self.0.first().map_or(Time::NEVER, |&(time, ..)| time)
    }

    pub(crate) fn due_by(&self, time: Time) -> impl DoubleEndedIterator<Item = (Time, ItemKey)> {
        self.0.range(..(time, u64::MAX, ItemKey::default())).map(|&(time, _, key)| (time, key))
    }
}

/// Everything but `blocks` follows from the items' state: see [`ModeIndex::index`].
pub(crate) struct ModeIndex {
    pub(crate) name: Mode,
    pub(crate) common: bool,
    /// How many items keep the mode from being empty.
    pub(crate) keep_alive: usize,
    pub(crate) descriptors: usize,
    /// How many frame callbacks it has, whether or not a frame is requested.
    pub(crate) frame_callbacks: usize,
    pub(crate) timers: Ranking<Time>,
    latest_wakes: Ranking<Time>,
    pub(crate) frames: Ranking<Time>,
    /// Requested frames that wait for a host's vsync.
    pub(crate) awaited_frames: Ranking<()>,
    /// By whose turn is next, and by when each must run.
    pub(crate) jobs: Ranking<i64>,
    pub(crate) forced_jobs: Ranking<Time>,
    pub(crate) held_tasks: Ranking<u64>,
    pub(crate) listed_sources: Ranking<i64>,
    pub(crate) observers: Ranking<i64>,
    pub(crate) idle_handlers: Ranking<()>,
    pub(crate) muted_descriptors: Ranking<()>,
    pub(crate) blocks: Blocks,
}

impl ModeIndex {
    pub(crate) fn new(name: Mode) -> Self {
        Self {
            name,
            common: false,
            keep_alive: 0,
            descriptors: 0,
            frame_callbacks: 0,
            timers: Ranking::new(),
            latest_wakes: Ranking::new(),
            frames: Ranking::new(),
            awaited_frames: Ranking::new(),
            jobs: Ranking::new(),
            forced_jobs: Ranking::new(),
            held_tasks: Ranking::new(),
            listed_sources: Ranking::new(),
            observers: Ranking::new(),
            idle_handlers: Ranking::new(),
            muted_descriptors: Ranking::new(),
            blocks: Blocks::default(),
        }
    }

    /// Indexes an item as its state requires, or takes it out again. Its state must not change
    /// in between.
    pub(crate) fn index(&mut self, key: ItemKey, item: &Item, present: bool) {
        let count = |count: &mut usize| *count = if present { *count + 1 } else { *count - 1 };
        match &item.kind {
            ItemKind::Timer(timer) => {
                count(&mut self.keep_alive);
                if !item.busy {
                    self.timers.index(timer.date, item, key, present);
                    self.latest_wakes.index(timer.latest_wake(), item, key, present);
                }
            }
            ItemKind::Frames(frames) => {
                count(&mut self.frame_callbacks);
                if let Some(target) = frames.target.filter(|_| !item.busy) {
                    count(&mut self.keep_alive);
                    match frames.awaits_vsync_since {
                        Some(_) => self.awaited_frames.index((), item, key, present),
                        None => self.frames.index(target, item, key, present),
                    }
                }
            }
            ItemKind::Source(source) => {
                count(&mut self.keep_alive);
                if source.listed {
                    self.listed_sources.index(item.order, item, key, present);
                }
            }
            ItemKind::Descriptor(descriptor) => {
                count(&mut self.keep_alive);
                count(&mut self.descriptors);
                if descriptor.muted {
                    self.muted_descriptors.index((), item, key, present);
                }
            }
            ItemKind::Job(job) => {
                if !item.busy {
                    count(&mut self.keep_alive);
                    self.jobs.index(item.order, item, key, present);
                    self.forced_jobs.index(job.forced_at, item, key, present);
                }
            }
            ItemKind::Task(task) => {
                count(&mut self.keep_alive);
                if let Some(turn) = task.held_turn {
                    self.held_tasks.index(turn, item, key, present);
                }
            }
            ItemKind::Watch(_) => {}
            ItemKind::Observer(_) => self.observers.index(item.order, item, key, present),
            ItemKind::Idle(_) => self.idle_handlers.index((), item, key, present),
        }
    }

    /// When a sleep must end, given a deadline of its own. Tolerance is spent only to share a
    /// wake-up, with that deadline or with a later timer.
    pub(crate) fn end_of_sleep(&self, deadline: Time) -> Time {
        let deadline = deadline.min(self.frames.first());
        let bound = self.latest_wakes.first();
        if deadline <= bound && deadline != Time::NEVER {
            return deadline;
        }
        self.timers.due_by(bound.min(Time::LAST)).next_back().map_or(bound, |(date, _)| date)
    }
}
