//! What a recorder keeps beside its ring: how the thread spent its time, its stacks, and the worst
//! incidents.
//!
//! The loop never waits for the lock. It queues its notes, and whoever has the lock next files them.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::Instant;

use mainspring_sample::{Meter, Observations, Reading, Sampler, ThreadDump, Usage};

use super::buffer::Ring;
use super::record::{Kind, Record};
use crate::base::{Process, nanos};

pub(super) const WORST_KEPT: usize = 16;
/// How many other incidents keep their observations when those around them go.
const RECENT_KEPT: usize = 256;
const QUEUED_NOTES: usize = 64;
/// The most entries in each list of observations.
const MOST_ENTRIES: usize = 4096;

pub(super) enum Note {
    Reading {
        reading: Reading,
        was_idle: bool,
    },
    /// It has records if it is among the worst.
    Incident {
        window: Range<Instant>,
        records: Vec<Record>,
    },
}

pub(crate) struct History {
    ring: Arc<Ring>,
    meter: Option<Meter>,
    store: Mutex<Store>,
    sampling: OnceLock<Sampling>,
    /// A forked child has none of the threads, and may find their locks held.
    process: Process,
    is_over: AtomicBool,
}

struct Store {
    notes: Receiver<Note>,
    seen: Observations,
    last_reading: Option<Reading>,
    recent: VecDeque<Range<Instant>>,
    /// Longest first.
    worst: Vec<(Range<Instant>, Vec<Record>)>,
    limit: usize,
}

struct Sampling {
    /// With the ring's count at the last tick.
    sampler: Mutex<(Sampler, u64)>,
    thread: Thread,
    began: Instant,
    /// When the loop first woke the thread since that last asked, in nanoseconds from `began`, or 0.
    woken_at: AtomicU64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For the loop.
impl History {
    pub(super) fn new(
        ring: Arc<Ring>,
        capacity: usize,
        is_simulated: bool,
    ) -> (Self, SyncSender<Note>) {
        let meter = (!is_simulated).then(Meter::of_this_thread).flatten();
        let ((sender, notes), limit) =
            (mpsc::sync_channel(QUEUED_NOTES), capacity.clamp(256, MOST_ENTRIES));
        let mut seen = Observations::default();
        if meter.is_some() {
            seen.usage.reserve_exact(limit + QUEUED_NOTES);
        } else if !is_simulated {
            seen.add_missing(
                "This system does not tell how long a thread waited for a core.".into(),
            );
        }
        let store = Store {
            notes,
            seen,
            last_reading: meter.as_ref().and_then(Meter::read_own),
            recent: VecDeque::with_capacity(RECENT_KEPT),
            worst: Vec::new(),
            limit,
        };
        let (store, sampling, process) = (Mutex::new(store), OnceLock::new(), Process::current());
        (Self { ring, meter, store, sampling, process, is_over: false.into() }, sender)
    }

    pub(super) fn read_own_totals(&self) -> Option<Reading> {
        self.meter.as_ref().filter(|_| !self.process.is_ancestor())?.read_own()
    }

    pub(super) fn absorb_notes_if_free(&self) {
        if let Ok(mut store) = self.store.try_lock() {
            store.absorb_notes();
        }
    }

    /// It makes a system call only if the sampler's thread is parked.
    pub(super) fn wake_sampler(&self) {
        if let Some(Sampling { thread, began, woken_at, .. }) = self.sampling.get() {
            let now = nanos(began.elapsed());
            _ = woken_at.compare_exchange(0, now, Ordering::Relaxed, Ordering::Relaxed);
            thread.unpark();
        }
    }

    pub(super) fn close(&self) {
        self.is_over.store(true, Ordering::Release);
        self.wake_sampler();
    }
}

/// For the sampler's thread.
#[cfg(feature = "stacks")]
impl History {
    pub(crate) fn start_sampling(&self, sampler: Sampler, thread: Thread) {
        let (sampler, began) = (Mutex::new((sampler, 0)), Instant::now());
        _ = self.sampling.set(Sampling { sampler, thread, began, woken_at: 0.into() });
        self.wake_sampler();
    }

    pub(crate) fn add_missing(&self, sentence: String) {
        lock(&self.store).seen.add_missing(sentence);
    }

    pub(crate) fn add_stop(&self, stop: Option<Range<Instant>>) {
        if let Some(stop) = stop {
            self.add(Observations { stops: vec![stop], ..Observations::default() });
        }
    }

    pub(crate) fn take_wake_time(&self) -> Option<Instant> {
        let Sampling { began, woken_at, .. } = self.sampling.get()?;
        let nanos = woken_at.swap(0, Ordering::Relaxed);
        (nanos != 0).then(|| *began + std::time::Duration::from_nanos(nanos))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }
}

/// For any thread.
impl History {
    /// Samples the loop's thread if that is busy. Says whether sampling can pause until the loop's
    /// next record.
    pub(crate) fn tick(&self, is_loop_waiting: bool) -> bool {
        let Some(sampling) = self.sampling() else { return true };
        let (sampler, written) = &mut *lock(&sampling.sampler);
        let has_moved = std::mem::replace(written, self.ring.written()) != *written;
        let is_busy = match self.ring.running().iter().rfind(|it| it.kind != Kind::Span) {
            Some(record) if record.kind == Kind::Run => !is_loop_waiting,
            Some(record) => record.kind.is_callback(),
            // Between two callbacks of a run that began before the recorder, perhaps.
            None => has_moved && !is_loop_waiting,
        };
        let mut seen = Observations::default();
        let is_done = if is_busy {
            sampler.sample(&mut seen);
            false
        } else {
            sampler.rest(&mut seen)
        };
        self.add(seen);
        is_done
    }

    /// Collects what the sampler's thread would at its next tick.
    pub(crate) fn catch_up(&self, is_loop_waiting: bool) {
        if !self.tick(is_loop_waiting) {
            // This tick may have started the timer, and only that thread stops it.
            self.wake_sampler();
        }
    }

    pub(crate) fn dump_threads(&self) -> Vec<ThreadDump> {
        self.sampling().map(|it| lock(&it.sampler).0.dump_threads()).unwrap_or_default()
    }

    /// The observations, and the records of the worst incidents.
    pub(crate) fn read(&self, since: Option<Instant>) -> (Observations, Vec<Record>) {
        let store = if self.process.is_ancestor() {
            self.store.try_lock().ok()
        } else {
            Some(lock(&self.store))
        };
        let Some(mut store) = store else { return Default::default() };
        // The loop reads its totals when a callback ends, which one that is stuck does not.
        let meter = self.meter.as_ref().filter(|_| !self.ring.running().is_empty());
        let now = meter.and_then(Meter::read);
        store.absorb_notes();
        let mut seen = since.map_or_else(|| store.seen.clone(), |since| store.seen.since(since));
        let open = store.last_reading.zip(now).filter(|(last, now)| last.time < now.time);
        let is_idle = self.ring.current_callback().is_none();
        seen.usage.extend(open.map(|(last, now)| Usage { is_idle, ..Usage::between(&last, &now) }));

        let worst =
            store.worst.iter().filter(|(window, _)| since.is_none_or(|it| window.end >= it));
        (seen, joined(worst.flat_map(|(_, records)| records).copied().collect()))
    }

    fn sampling(&self) -> Option<&Sampling> {
        self.sampling.get().filter(|_| !self.process.is_ancestor())
    }

    fn add(&self, seen: Observations) {
        let callback = self.ring.current_callback().map(|it| it.start());
        let mut store = lock(&self.store);
        store.absorb_notes();
        store.seen.append(seen);
        let Store { seen, limit, recent, worst, .. } = &mut *store;
        let open = callback.map(|start| start..Instant::now());
        let wanted = Wanted { recent, worst, open };
        if wanted.make_room(&mut seen.samples, *limit, |it| &it.time) {
            seen.thin_samples();
            seen.samples.drain(..seen.samples.len().saturating_sub(*limit / 8 * 7));
        }
        if wanted.make_room(&mut seen.contention, *limit / 8, |it| &it.time) {
            seen.contention.drain(..seen.contention.len() / 4);
        }
        if wanted.make_room(&mut seen.stops, *limit / 8, |it| it) {
            seen.stops.drain(..seen.stops.len() / 4);
        }
    }
}

impl Store {
    fn absorb_notes(&mut self) {
        for note in self.notes.try_iter().take(QUEUED_NOTES) {
            match note {
                Note::Reading { reading, was_idle } => {
                    let usage =
                        self.last_reading.replace(reading).map(|it| Usage::between(&it, &reading));
                    self.seen.usage.extend(usage.map(|it| Usage { is_idle: was_idle, ..it }));
                }
                Note::Incident { window, records } => {
                    self.recent.truncate(RECENT_KEPT - 1);
                    self.recent.push_front(window.clone());
                    if !records.is_empty() {
                        self.worst.push((window, records));
                        self.worst.sort_by_key(|(window, _)| Reverse(window.end - window.start));
                        self.worst.truncate(WORST_KEPT);
                    }
                }
            }
        }
        let wanted = Wanted { recent: &self.recent, worst: &self.worst, open: None };
        if wanted.make_room(&mut self.seen.usage, self.limit, |it| &it.time) {
            self.seen.thin_usage();
            self.seen.usage.drain(..self.seen.usage.len().saturating_sub(self.limit / 8 * 7));
        }
    }
}

/// The times whose observations are worth more than others.
struct Wanted<'a> {
    /// Latest first.
    recent: &'a VecDeque<Range<Instant>>,
    worst: &'a [(Range<Instant>, Vec<Record>)],
    /// The callback in progress, which may become an incident.
    open: Option<Range<Instant>>,
}

impl Wanted<'_> {
    /// Frees a quarter of a list that has reached its limit. The newest quarter stays, and of the
    /// rest first what is outside any incident goes, and then what is outside the worst. Says
    /// whether that was not enough.
    fn make_room<T>(
        &self,
        list: &mut Vec<T>,
        limit: usize,
        time: fn(&T) -> &Range<Instant>,
    ) -> bool {
        if list.len() < limit {
            return false;
        }
        let touches = |a: &Range<Instant>, b: &Range<Instant>| a.start <= b.end && b.start <= a.end;
        let newest = time(&list[list.len() - limit / 4]).start;
        let mut excess = list.len() - limit / 4 * 3;
        for keeps_recent in [true, false] {
            list.retain(|entry| {
                let time = time(entry);
                let is_recent = || {
                    let later = self.recent.partition_point(|it| it.end >= time.start);
                    later > 0 && touches(&self.recent[later - 1], time)
                };
                let is_kept = excess == 0
                    || time.start >= newest
                    || self
                        .worst
                        .iter()
                        .map(|(it, _)| it)
                        .chain(&self.open)
                        .any(|it| touches(it, time))
                    || keeps_recent && is_recent();
                excess -= usize::from(!is_kept);
                is_kept
            });
        }
        excess > limit / 8
    }
}

/// Incidents may overlap, and then have pieces of the same record.
fn joined(mut pieces: Vec<Record>) -> Vec<Record> {
    pieces.sort_by_key(|it| (it.id, it.start));
    pieces.dedup_by(|later, earlier| {
        let is_same = later.id == earlier.id && later.start <= earlier.end;
        earlier.end = if is_same { earlier.end.max(later.end) } else { earlier.end };
        is_same
    });
    pieces.sort_by_key(|it| (it.start, it.id));
    pieces
}
