//! The primitives that threads share: std's, or loom's under `--cfg mainspring_loom`.

use std::ops::Deref;
use std::sync::{PoisonError, TryLockError};

#[cfg(mainspring_loom)]
pub(crate) use loom::{cell::UnsafeCell, sync as imp, thread, thread_local};
#[cfg(not(mainspring_loom))]
pub(crate) use std::{sync as imp, thread, thread_local};

pub(crate) use imp::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
pub(crate) use imp::{Condvar, MutexGuard};

/// A mutex that ignores poison, since no user code runs under ours.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

/// std's cell with the interface of loom's.
#[cfg(not(mainspring_loom))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(mainspring_loom))]
impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Keeps a value off its neighbours' cache lines.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Gives the processor to a thread that was preempted in the middle of a send.
///
/// It sleeps, because a yield does nothing for a thread of lower priority.
pub(crate) fn backoff() {
    #[cfg(mainspring_loom)]
    loom::thread::yield_now();
    #[cfg(not(mainspring_loom))]
    std::thread::sleep(std::time::Duration::from_micros(20));
}

/// Waits without giving up the processor, for spans far shorter than a sleep.
pub(crate) fn spin_for(span: std::time::Duration) {
    let start = std::time::Instant::now();
    while !cfg!(mainspring_loom) && start.elapsed() < span {
        std::hint::spin_loop();
    }
}
