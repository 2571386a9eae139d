//! Keeps a cell's writer and the tracer apart, and tells the round of each write (rule 4).

#![forbid(unsafe_code)]

use crate::base::sync::{AtomicU8, Ordering, back_off};

/// Nobody has written since a round scanned the cell.
const CLEAN: u8 = 1;
/// The tracer is inside. It is set only while `WRITING` is not.
const TRACING: u8 = 1 << 1;
/// A writer is inside, or waits for the tracer to leave. Excludes `CLEAN`.
const WRITING: u8 = 1 << 2;

/// Lets in one writer or one tracer. The lock sees to the first "one", and the pin to the second.
pub(super) struct TraceLock(AtomicU8);

impl TraceLock {
    #[inline]
    pub(super) fn new() -> Self {
        Self(AtomicU8::new(0))
    }

    #[inline]
    pub(super) fn lock_for_write(&self) {
        // A tracer that came back at once could starve a writer that only waited for it to leave. So
        // the writer sets `WRITING` first, which sends the tracer out and keeps it out.
        let enter = |flags| Some(flags & TRACING | WRITING);
        let (Ok(old) | Err(old)) = self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter);
        if old & TRACING != 0 {
            self.wait_for_tracer();
        }
    }

    #[cold]
    fn wait_for_tracer(&self) {
        (0..).take_while(|_| self.0.load(Ordering::Acquire) & TRACING != 0).for_each(back_off);
    }

    #[inline]
    pub(super) fn unlock_write(&self) {
        self.0.store(0, Ordering::Release);
    }

    #[inline]
    pub(super) fn has_writer(&self) -> bool {
        self.0.load(Ordering::Relaxed) & WRITING != 0
    }

    /// Fails if there is a writer, or with `must_be_clean`, if there has been one since the scan.
    #[inline]
    pub(super) fn try_lock_for_trace(&self, must_be_clean: bool) -> Option<TraceGuard<'_>> {
        let may_enter = |flags| flags == CLEAN || (flags == 0 && !must_be_clean);
        let enter = |flags| may_enter(flags).then_some(CLEAN | TRACING);
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).ok()?;
        Some(TraceGuard(self))
    }
}

pub(super) struct TraceGuard<'a>(&'a TraceLock);

impl Drop for TraceGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_and(!TRACING, Ordering::Release);
    }
}
