//! Which space a thread allocates in, and the bytes that it has yet to add to the shared counts.
//!
//! An atomic step for each allocation would cost as much as the allocation. Nothing here allocates,
//! since the global allocator is a caller.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicIsize, Ordering};

use super::space::{GLOBAL, Space};

/// How many bytes a thread may be ahead of a shared count, or behind it.
pub(crate) const SLACK: usize = 32 * 1024;

/// The bytes that have gone through a [`PacedAllocator`](crate::PacedAllocator) and not come back.
pub(crate) static PROCESS_BYTES: AtomicIsize = AtomicIsize::new(0);

/// The two counts of bytes, or a change in them.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) objects: isize,
    pub(crate) process: isize,
}

struct Local {
    /// `None` stands for the global daemon's, until that is first needed.
    space: Cell<Option<&'static Space>>,
    objects: Counter,
    process: Counter,
    /// Zero until the thread is sure to flush as it exits, and again once it has.
    slack: Cell<usize>,
    is_daemon: Cell<bool>,
}

struct Counter {
    unflushed: Cell<isize>,
    flushed: Cell<isize>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            space: Cell::new(None),
            objects: Counter::new(),
            process: Counter::new(),
            slack: Cell::new(0),
            is_daemon: Cell::new(false),
        }
    };
    static FLUSH_AT_EXIT: FlushAtExit = const { FlushAtExit };
}

/// `LocalKey::with`, but inlined.
#[inline]
fn with_local<R>(work: impl FnOnce(&Local) -> R) -> R {
    LOCAL.try_with(work).expect("the thread has not ended")
}

/// The space that this thread allocates in. If it has none yet, it takes that of `default`.
#[inline]
pub(crate) fn space_or(default: fn() -> &'static Space) -> &'static Space {
    with_local(|local| local.space.get().unwrap_or_else(|| local.join(default)))
}

/// Makes `space` this thread's, and returns the one that was.
pub(crate) fn replace_space(space: Option<&'static Space>) -> Option<&'static Space> {
    flush();
    with_local(|local| local.space.replace(space))
}

pub(crate) fn become_daemon_of(space: &'static Space) {
    replace_space(Some(space));
    with_local(|local| local.is_daemon.set(true));
}

/// Whether this is the thread of any daemon.
pub(crate) fn is_daemon_thread() -> bool {
    with_local(|local| local.is_daemon.get())
}

/// Counts a new object of `space`, which is this thread's.
#[inline]
pub(crate) fn charge_object(space: &'static Space, bytes: usize) {
    with_local(|local| {
        if local.objects.add(bytes.cast_signed()) >= local.slack.get() {
            local.flush_counter(&local.objects, &space.object_bytes, Some(space));
        }
    });
}

#[inline]
pub(crate) fn refund_object(space: &'static Space, bytes: usize) {
    with_local(|local| {
        if !local.space.get().is_some_and(|own| ptr::eq(own, space)) {
            space.object_bytes.fetch_sub(bytes.cast_signed(), Ordering::Relaxed);
        } else if local.objects.add(-bytes.cast_signed()) >= local.slack.get() {
            local.flush_counter(&local.objects, &space.object_bytes, Some(space));
        }
    });
}

/// Counts an allocation of any kind, or with a negative `bytes`, a free.
#[inline]
pub(crate) fn charge_process(bytes: isize) {
    // Where thread-locals are emulated, even one with no destructor goes away in the end.
    let charged = LOCAL.try_with(|local| {
        if local.process.add(bytes) >= local.slack.get() {
            local.flush_counter(&local.process, &PROCESS_BYTES, GLOBAL.get().copied());
        }
    });
    if charged.is_err() {
        PROCESS_BYTES.fetch_add(bytes, Ordering::Relaxed);
    }
}

/// Brings the shared counts up to date with this thread. Returns all that it has ever added to them.
pub(crate) fn flush() -> Usage {
    with_local(|local| {
        local.flush();
        Usage { objects: local.objects.flushed.get(), process: local.process.flushed.get() }
    })
}

impl Local {
    #[cold]
    fn join(&self, default: fn() -> &'static Space) -> &'static Space {
        let space = default();
        self.space.set(Some(space));
        space
    }

    #[cold]
    fn flush_counter(&self, counter: &Counter, total: &AtomicIsize, space: Option<&Space>) {
        if self.slack.get() == 0 && FLUSH_AT_EXIT.try_with(|_| ()).is_ok() {
            self.slack.set(SLACK);
        }
        counter.flush(total, space);
    }

    fn flush(&self) {
        if let Some(space) = self.space.get() {
            self.objects.flush(&space.object_bytes, Some(space));
        }
        self.process.flush(&PROCESS_BYTES, GLOBAL.get().copied());
    }
}

impl Counter {
    const fn new() -> Self {
        Self { unflushed: Cell::new(0), flushed: Cell::new(0) }
    }

    /// Returns how far it now is from the shared count.
    #[inline]
    fn add(&self, bytes: isize) -> usize {
        self.unflushed.update(|unflushed| unflushed.wrapping_add(bytes));
        self.unflushed.get().unsigned_abs()
    }

    fn flush(&self, total: &AtomicIsize, space: Option<&Space>) {
        let bytes = self.unflushed.take();
        self.flushed.update(|flushed| flushed.wrapping_add(bytes));
        total.fetch_add(bytes, Ordering::SeqCst);
        if let (Some(space), Ok(growth @ 1..)) = (space, usize::try_from(bytes)) {
            space.on_growth(growth);
        }
    }
}

struct FlushAtExit;

impl Drop for FlushAtExit {
    fn drop(&mut self) {
        _ = LOCAL.try_with(|local| {
            local.slack.set(0);
            local.flush();
        });
    }
}
