//! What a loop's pool says about itself, and who waits for room to send.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use slab::Slab;

use crate::base::{Origin, Process, thread_number};

/// One offload, from [`Recording::offloads`](crate::record::Recording::offloads). Its times are on
/// the loop's clock.
#[derive(Clone, Copy, Debug)]
pub struct OffloadRecord {
    pub(crate) id: u64,
    pub(crate) origin: Origin,
    pub(crate) state: OffloadState,
    pub(crate) is_urgent: bool,
    pub(crate) queued_at: Instant,
    pub(crate) queued_in: u64,
    pub(crate) start: Option<(u32, Instant)>,
    pub(crate) end: Option<Instant>,
}

/// How far an offload has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OffloadState {
    /// It is computing, or is blocked and has not said so.
    Running,
    /// It sleeps, waits for room to send, or is in [`Worker::wait`](crate::pool::Worker::wait).
    Waiting,
    /// It rests during a scene.
    Paced,
    /// It has not begun.
    Queued,
    /// Its closure has returned or panicked.
    Ended,
}

impl OffloadState {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paced => "paced",
            Self::Queued => "queued",
            Self::Ended => "ended",
        }
    }
}

impl OffloadRecord {
    /// The line that started it.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }

    /// How far it had got.
    pub fn state(&self) -> OffloadState {
        self.state
    }

    /// Whether it was urgent by then.
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// When the loop queued it.
    pub fn queued_at(&self) -> Instant {
        self.queued_at
    }

    /// The [id](super::Record::id) of the callback that queued it.
    pub fn queued_in(&self) -> Option<u64> {
        (self.queued_in != 0).then_some(self.queued_in)
    }

    /// Its thread, numbered as [`Recording::thread`](crate::record::Recording::thread), once it has begun.
    pub fn thread(&self) -> Option<u32> {
        self.start.map(|(thread, _)| thread)
    }

    /// When it began.
    pub fn start(&self) -> Option<Instant> {
        self.start.map(|(_, time)| time)
    }

    /// When it ended.
    pub fn end(&self) -> Option<Instant> {
        self.end
    }
}

/// A thread that is blocked because a stream's batch or a handler is full.
#[derive(Clone, Copy, Debug)]
pub struct WaitingSender {
    origin: Origin,
    thread: u32,
    since: Instant,
}

impl WaitingSender {
    /// The line of the send.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }

    /// Its thread, numbered as [`Recording::thread`](crate::record::Recording::thread).
    pub fn thread(&self) -> u32 {
        self.thread
    }

    /// When it began to wait, on the loop's clock.
    pub fn since(&self) -> Instant {
        self.since
    }
}

/// One recorder's latest offloads, in the order of their ends.
pub(crate) struct OffloadLog {
    ended: Mutex<VecDeque<OffloadRecord>>,
    capacity: usize,
    process: Process,
}

impl OffloadLog {
    /// Joins those that ended at `since` or later with `open`, which was listed before this call.
    pub(crate) fn read(
        &self,
        since: Option<Instant>,
        open: Vec<OffloadRecord>,
    ) -> Vec<OffloadRecord> {
        let mut all = Vec::new();
        if !self.process.is_ancestor() {
            all.extend(lock(&self.ended).iter().filter(|record| record.end >= since));
        }
        all.extend(open);
        // The sort is stable, so of one that ended meanwhile the later record stays.
        all.sort_by_key(|record| record.id);
        all.dedup_by_key(|record| record.id);
        all
    }
}

/// Where a loop's workers and senders report. The loop's own thread waits for these locks only to
/// start a recorder or to read one.
pub(crate) struct OffloadJournal {
    logs: Mutex<Vec<Weak<OffloadLog>>>,
    senders: Mutex<Slab<WaitingSender>>,
    /// A forked child may find the locks held.
    process: Process,
}

impl OffloadJournal {
    pub(crate) fn new() -> Self {
        Self { logs: Mutex::default(), senders: Mutex::default(), process: Process::current() }
    }

    /// Keeps the last `capacity` offloads, for as long as the log lives.
    pub(crate) fn start_log(&self, capacity: usize) -> Arc<OffloadLog> {
        let log = Arc::new(OffloadLog { ended: Mutex::default(), capacity, process: self.process });
        if !self.process.is_ancestor() {
            let mut logs = lock(&self.logs);
            logs.retain(|log| log.strong_count() > 0);
            logs.push(Arc::downgrade(&log));
        }
        log
    }

    pub(crate) fn add(&self, record: impl Fn() -> OffloadRecord) {
        for log in lock(&self.logs).iter().filter_map(Weak::upgrade) {
            let mut ended = lock(&log.ended);
            if ended.len() == log.capacity {
                ended.pop_front();
            }
            ended.push_back(record());
        }
    }

    /// Lists the calling thread as waiting for room, until the result is dropped.
    #[track_caller]
    pub(crate) fn note_waiting_sender(self: &Arc<Self>, since: Instant) -> impl Sized + use<> {
        let sender = WaitingSender { origin: Location::caller(), thread: thread_number(), since };
        let key = lock(&self.senders).insert(sender);
        scopeguard::guard(self.clone(), move |this| _ = lock(&this.senders).remove(key))
    }

    /// Oldest first.
    pub(crate) fn waiting_senders(&self) -> Vec<WaitingSender> {
        let mut all = Vec::new();
        if !self.process.is_ancestor() {
            all.extend(lock(&self.senders).iter().map(|(_, sender)| *sender));
        }
        all.sort_by_key(|sender: &WaitingSender| sender.since);
        all
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
