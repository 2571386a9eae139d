//! The part of a daemon that objects and allocators refer to.
//!
//! An object may outlive its daemon, so a space is never freed. Nothing here takes a lock or
//! allocates, since it may be called from inside the global allocator.

use std::any::Any;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use super::accounting;
use super::sync::{AtomicPtr, unpoisoned};

/// Past the limit, a thread sleeps for this long each time that it flushes its counts...
const SLOWDOWN: Duration = Duration::from_millis(1);
/// ...times up to this many, for a large allocation or far past the limit.
const MAX_SLOWDOWNS: usize = 10;

/// The space of [`Daemon::global`](crate::Daemon::global), once that has started.
pub(crate) static GLOBAL: OnceLock<&'static Space> = OnceLock::new();

pub(crate) struct Space {
    /// The head of the collector's list of suspects.
    pub(crate) suspects: AtomicPtr<()>,
    /// The bytes of its objects, as far as threads have flushed their counts.
    pub(crate) object_bytes: AtomicIsize,
    pub(crate) is_simulated: bool,
    is_global: bool,
    /// The daemon's state, whose type this layer does not know, and its thread.
    daemon: OnceLock<(Weak<dyn Any + Send + Sync>, Thread)>,

    /// At this many bytes the daemon wants to be woken, once.
    pub(crate) wake_at: AtomicUsize,
    /// From this many bytes on, the daemon frees without pauses.
    pub(crate) hurry_at: AtomicUsize,
    /// From this many bytes on, allocating threads are slowed.
    pub(crate) slow_at: AtomicUsize,
    /// The daemon frees without pauses, however many bytes there are.
    pub(crate) is_urgent: AtomicBool,

    pub(crate) panics: AtomicU64,
    pub(crate) pauses: AtomicU64,
    pub(crate) slowdowns: AtomicU64,
    pub(crate) too_deep: AtomicU64,
}

impl Space {
    pub(crate) fn new(is_simulated: bool, is_global: bool) -> &'static Self {
        /// So that leak checkers do not report them.
        static ALL: Mutex<Vec<&'static Space>> = Mutex::new(Vec::new());

        let space = Box::leak(Box::new(Self {
            suspects: AtomicPtr::new(ptr::null_mut()),
            object_bytes: AtomicIsize::new(0),
            is_simulated,
            is_global,
            daemon: OnceLock::new(),
            wake_at: AtomicUsize::new(usize::MAX),
            hurry_at: AtomicUsize::new(usize::MAX),
            slow_at: AtomicUsize::new(usize::MAX),
            is_urgent: AtomicBool::new(false),
            panics: AtomicU64::new(0),
            pauses: AtomicU64::new(0),
            slowdowns: AtomicU64::new(0),
            too_deep: AtomicU64::new(0),
        }));
        unpoisoned(ALL.lock()).push(space);
        space
    }

    pub(crate) fn attach(&self, daemon: Weak<dyn Any + Send + Sync>, thread: &Thread) {
        self.daemon.get_or_init(|| (daemon, thread.clone()));
    }

    /// Its daemon, unless that has been dropped.
    pub(crate) fn daemon<D: Any + Send + Sync>(&self) -> Option<Arc<D>> {
        self.daemon.get()?.0.upgrade()?.downcast().ok()
    }

    pub(crate) fn wake_daemon(&self) {
        if let Some((_, thread)) = self.daemon.get() {
            thread.unpark();
        }
    }

    /// What the thresholds are compared with.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes_of(self.usage())
    }

    pub(crate) fn usage(&self) -> accounting::Usage {
        accounting::Usage {
            objects: self.object_bytes.load(Ordering::SeqCst),
            process: accounting::PROCESS_BYTES.load(Ordering::SeqCst),
        }
    }

    /// The global daemon answers for the whole process, if an allocator counts that.
    pub(crate) fn bytes_of(&self, usage: accounting::Usage) -> usize {
        let process = if self.is_global { usage.process } else { 0 };
        usage.objects.max(process).max(0).cast_unsigned()
    }

    pub(crate) fn is_hurried(&self) -> bool {
        self.is_urgent.load(Ordering::Relaxed)
            || self.bytes() >= self.hurry_at.load(Ordering::Relaxed)
    }

    /// Called by a thread that has just added `growth` bytes to the count.
    pub(crate) fn on_growth(&self, growth: usize) {
        let bytes = self.bytes();
        // The daemon could pick its next level from a size that this growth has outdated, and sleep.
        // So each side writes and then reads, all `SeqCst`: one of them sees the other's write.
        if bytes >= self.wake_at.load(Ordering::SeqCst) {
            self.wake_at.store(usize::MAX, Ordering::SeqCst);
            self.wake_daemon();
        }
        let slow_at = self.slow_at.load(Ordering::Relaxed);
        if bytes >= slow_at
            && !mainspring_scene::is_loop_thread()
            && !accounting::is_daemon_thread()
        {
            let eighths_past = (bytes - slow_at) / (slow_at / 8).max(1);
            let times =
                (growth / accounting::SLACK).saturating_add(eighths_past).clamp(1, MAX_SLOWDOWNS);
            self.slowdowns.fetch_add(1, Ordering::Relaxed);
            self.sleep(SLOWDOWN * times as u32);
        }
    }

    /// Real time means nothing on a simulated stage, so there a sleep is only counted.
    pub(crate) fn sleep(&self, span: Duration) {
        if !self.is_simulated && LOCKS_HELD.try_with(Cell::get) == Ok(0) {
            thread::sleep(span);
        }
    }
}

thread_local!(static LOCKS_HELD: Cell<u32> = const { Cell::new(0) });

/// Keeps the allocator from putting this thread to sleep while it has a lock that a loop may need.
pub(crate) struct NoPause(());

impl NoPause {
    pub(crate) fn begin() -> Self {
        LOCKS_HELD.set(LOCKS_HELD.get() + 1);
        Self(())
    }
}

impl Drop for NoPause {
    fn drop(&mut self) {
        LOCKS_HELD.set(LOCKS_HELD.get() - 1);
    }
}
