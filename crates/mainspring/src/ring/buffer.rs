//! What a loop publishes: a ring of ended records, and those in progress.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::record::{Kind, Record};
use super::seqlock::SeqLock;
use crate::base::{Epoch, MAX_NESTED_RUNS, Mode, Time};

/// The readers' end. Reading never holds up the loop.
pub(crate) struct Ring {
    epoch: Epoch,
    ended: Box<[SeqLock]>,
    /// How many records have ended. The nth has the version n.
    written: AtomicU64,
    /// Runs and callbacks in progress, outermost first, up to the first empty cell.
    stack: Box<[SeqLock]>,
    oldest_barrier: SeqLock,
    /// What the cells' mode numbers stand for. The loop locks it once for each mode.
    modes: Mutex<Vec<Mode>>,
    is_over: AtomicBool,
}

impl Ring {
    /// The ended records from `since` on, oldest first, and how many before them were overwritten.
    pub(crate) fn ended_since(&self, since: Time) -> (Vec<Record>, u64) {
        let mut position = self.written();
        let (mut records, mut read) = (Vec::new(), self.reader());
        while position > 0 {
            let cell = &self.ended[((position - 1) % self.ended.len() as u64) as usize];
            match read(cell).filter(|&(version, _)| version == position) {
                Some((_, record)) if record.end >= since => records.push(record),
                Some(_) => position = 1,
                None => break,
            }
            position -= 1;
        }
        records.reverse();
        (records, position)
    }

    /// The runs and callbacks in progress, outermost first.
    pub(crate) fn running(&self) -> Vec<Record> {
        self.stack.iter().map_while(self.reader()).map(|(_, record)| record).collect()
    }

    pub(crate) fn oldest_barrier(&self) -> Option<Record> {
        self.reader()(&self.oldest_barrier).map(|(_, record)| record)
    }

    pub(crate) fn written(&self) -> u64 {
        self.written.load(Ordering::Acquire)
    }

    /// Whether the writer is gone.
    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }

    fn reader(&self) -> impl FnMut(&SeqLock) -> Option<(u64, Record)> {
        let mut known = Vec::new();
        move |cell| {
            cell.read(self.epoch, |number| {
                if number as usize >= known.len() {
                    known.clone_from(&self.modes.lock().unwrap_or_else(PoisonError::into_inner));
                }
                known[number as usize]
            })
        }
    }
}

/// The loop's end of a ring.
pub(crate) struct RingWriter {
    ring: Arc<Ring>,
    next_cell: Cell<usize>,
    height: Cell<usize>,
    barriers: RefCell<BTreeMap<u64, Record>>,
    mode_numbers: RefCell<BTreeMap<Mode, u32>>,
    last_mode: Cell<(Mode, u32)>,
}

impl RingWriter {
    pub(crate) fn new(epoch: Epoch, capacity: usize) -> Self {
        let cells = |count| (0..count).map(|_| SeqLock::default()).collect();
        let ring = Ring {
            epoch,
            ended: cells(capacity),
            written: AtomicU64::new(0),
            stack: cells(2 * MAX_NESTED_RUNS),
            oldest_barrier: SeqLock::default(),
            modes: Mutex::new(vec![Mode::DEFAULT]),
            is_over: AtomicBool::new(false),
        };
        Self {
            ring: Arc::new(ring),
            next_cell: Cell::new(0),
            height: Cell::new(0),
            barriers: RefCell::default(),
            mode_numbers: RefCell::new([(Mode::DEFAULT, 0)].into()),
            last_mode: Cell::new((Mode::DEFAULT, 0)),
        }
    }

    pub(crate) fn ring(&self) -> &Arc<Ring> {
        &self.ring
    }

    /// Whether it has seen the start of a run or callback that is still in progress.
    pub(crate) fn is_nested(&self) -> bool {
        self.height.get() > 0
    }

    #[inline]
    fn number_of(&self, mode: Mode) -> u32 {
        match self.last_mode.get() {
            (last, number) if std::ptr::eq(last.name(), mode.name()) => number,
            _ => self.look_up(mode),
        }
    }

    #[cold]
    fn look_up(&self, mode: Mode) -> u32 {
        let number = *self.mode_numbers.borrow_mut().entry(mode).or_insert_with(|| {
            let mut modes = self.ring.modes.lock().unwrap_or_else(PoisonError::into_inner);
            modes.push(mode);
            modes.len() as u32 - 1
        });
        self.last_mode.set((mode, number));
        number
    }

    #[cold]
    fn note_barrier(&self, barrier: &Record, is_standing: bool) {
        let mut barriers = self.barriers.borrow_mut();
        let before = barriers.keys().next().copied();
        _ = if is_standing {
            barriers.insert(barrier.id, *barrier)
        } else {
            barriers.remove(&barrier.id)
        };
        match barriers.values().next() {
            Some(oldest) if Some(oldest.id) == before => {}
            Some(oldest) => {
                self.ring.oldest_barrier.write(oldest.id, oldest, self.number_of(oldest.mode));
            }
            None => self.ring.oldest_barrier.clear(),
        }
    }

    #[inline(always)]
    pub(crate) fn begin(&self, record: &Record) {
        if record.kind == Kind::Barrier {
            return self.note_barrier(record, true);
        }
        let level = self.height.replace(self.height.get() + 1);
        self.ring.stack[level].write(record.id, record, self.number_of(record.mode));
    }

    #[inline(always)]
    pub(crate) fn end(&self, record: &Record) {
        let ring = &*self.ring;
        let (index, written) = (self.next_cell.get(), ring.written.load(Ordering::Relaxed) + 1);
        ring.ended[index].write(written, record, self.number_of(record.mode));
        ring.written.store(written, Ordering::Release);
        self.next_cell.set(if index + 1 == ring.ended.len() { 0 } else { index + 1 });

        if record.kind == Kind::Barrier {
            return self.note_barrier(record, false);
        }
        self.height.update(|height| height - 1);
        ring.stack[self.height.get()].clear();
    }
}

impl Drop for RingWriter {
    fn drop(&mut self) {
        self.ring.oldest_barrier.clear();
        self.ring.is_over.store(true, Ordering::Release);
    }
}
