//! Keeps a cell's writer and the tracer apart, and tells the round of each write (rule 4).

#![forbid(unsafe_code)]

use std::sync::atomic::{self, AtomicU16};
use std::time::Duration;

use crate::base::sync::{AtomicU8, Ordering, back_off};

/// Nobody has written since a round scanned the cell.
const CLEAN: u8 = 1;
/// The tracer is inside. It is set only while `WRITING` is not.
const TRACING: u8 = 1 << 1;
/// A writer is inside, or waits for the tracer to leave. Excludes `CLEAN`.
const WRITING: u8 = 1 << 2;
/// With `TRACING`, the bits above hold the tracer's `FORKS`.
#[cfg(unix)]
const ONE_FORK: u8 = 1 << 3;

/// Counts the forks that led to this process. A tracer from before the latest has been left behind.
static FORKS: atomic::AtomicU8 = atomic::AtomicU8::new(0);

#[cfg(unix)]
pub(super) fn forget_tracers() {
    FORKS.fetch_add(ONE_FORK, Ordering::Relaxed);
}

#[inline]
fn own_tracer() -> u8 {
    TRACING | FORKS.load(Ordering::Relaxed)
}

#[inline]
fn has_tracer(flags: u8) -> bool {
    flags & !(CLEAN | WRITING) == own_tracer()
}

/// A coarse time, which wraps.
#[derive(Clone, Copy)]
pub(crate) struct Tick(u16);

const MILLISECONDS_PER_TICK: u128 = 16;
/// For how many ticks a cell stays hot, after a round has found that a loop wrote to it.
const HOT_TICKS: u16 = 16;
// Besides a tick, `heat` can hold these.
const NEVER_WIDE: u16 = 0;
const COLD: u16 = 1;
const JUST_WRITTEN: u16 = 2;

impl Tick {
    pub(crate) fn at(uptime: Duration) -> Self {
        Self(((uptime.as_millis() / MILLISECONDS_PER_TICK) as u16).max(JUST_WRITTEN + 1))
    }
}

/// Lets in one writer or one tracer. The cell's lock sees to the first "one", the pin to the second.
pub(super) struct TraceLock {
    flags: AtomicU8,
    /// When a loop last wrote, once a round has found the cell wide. It is only a hint, so the models leave it out.
    heat: AtomicU16,
}

impl TraceLock {
    #[inline]
    pub(super) fn new() -> Self {
        Self { flags: AtomicU8::new(0), heat: AtomicU16::new(NEVER_WIDE) }
    }

    #[inline]
    pub(super) fn lock_for_write(&self) {
        // A tracer that came back at once could starve a writer that only waited for it to leave. So
        // the writer sets `WRITING` first, which sends the tracer out and keeps it out.
        let enter = |flags| Some(flags & !CLEAN | WRITING);
        let (Ok(old) | Err(old)) =
            self.flags.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter);
        if old & TRACING != 0 {
            self.wait_for_tracer();
        }
        if self.heat.load(Ordering::Relaxed) != NEVER_WIDE && mainspring_scene::is_loop_thread() {
            self.heat.store(JUST_WRITTEN, Ordering::Relaxed);
        }
    }

    #[cold]
    fn wait_for_tracer(&self) {
        (0..).take_while(|_| has_tracer(self.flags.load(Ordering::Acquire))).for_each(back_off);
    }

    #[inline]
    pub(super) fn unlock_write(&self) {
        self.flags.store(0, Ordering::Release);
    }

    #[inline]
    pub(super) fn has_writer(&self) -> bool {
        self.flags.load(Ordering::Relaxed) & WRITING != 0
    }

    /// Notes that the cell is wide, and says whether a loop has lately written to it, and so may
    /// again at any moment. The tracer is inside. Without the time, no cell is hot.
    ///
    /// A tracer that is preempted in a cell makes its writer wait for a whole time slice. So it keeps
    /// out of a wide cell that is hot. That loses little: a cell that is in use is not garbage. The
    /// writes that first filled it do not count, or all new garbage would be hot.
    pub(super) fn is_hot(&self, now: Option<Tick>) -> bool {
        let heat = match (self.heat.load(Ordering::Relaxed), now) {
            (NEVER_WIDE | COLD, _) | (_, None) => COLD,
            (JUST_WRITTEN, Some(Tick(now))) => now,
            // A round that began later may have left a later tick.
            (seen, Some(Tick(now)))
                if now.wrapping_sub(seen).cast_signed().unsigned_abs() < HOT_TICKS =>
            {
                seen
            }
            _ => COLD,
        };
        self.heat.store(heat, Ordering::Relaxed);
        heat != COLD
    }

    /// Fails if there is a writer, or with `must_be_clean`, if there has been one since the scan.
    #[inline]
    pub(super) fn try_lock_for_trace(&self, must_be_clean: bool) -> Option<TraceGuard<'_>> {
        let may_enter = |flags| flags == CLEAN || (flags == 0 && !must_be_clean);
        let enter = |flags| may_enter(flags).then_some(CLEAN | own_tracer());
        self.flags.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).ok()?;
        Some(TraceGuard(self))
    }
}

pub(super) struct TraceGuard<'a>(&'a TraceLock);

impl Drop for TraceGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.flags.fetch_and(CLEAN | WRITING, Ordering::Release);
    }
}
