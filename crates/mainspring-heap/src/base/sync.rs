//! The primitives of the collector's protocol: std's, or those of a model checker.
//!
//! The models run a collection directly, so the daemon itself always uses std's.

#[cfg(mainspring_loom)]
pub(crate) use loom as imp;
#[cfg(mainspring_shuttle)]
pub(crate) use shuttle as imp;
#[cfg(not(any(mainspring_loom, mainspring_shuttle)))]
pub(crate) use std as imp;

pub(crate) use imp::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, Ordering};
pub(crate) use imp::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Ignores poison: no user code runs under our own locks, and a `GcCell` is not poisoned.
pub(crate) fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Waits a little for a thread that has only a few instructions to go, unless it was preempted.
pub(crate) fn back_off(attempt: usize) {
    if cfg!(any(mainspring_loom, mainspring_shuttle)) {
        imp::thread::yield_now();
    } else if attempt < 200 {
        std::hint::spin_loop();
    } else {
        // Sleeping frees this core for the other thread, which yielding may not.
        std::thread::sleep(std::time::Duration::from_micros(20));
    }
}

#[cfg(not(any(mainspring_loom, mainspring_shuttle)))]
macro_rules! per_process {
    ($name:ident: $type:ty = $value:expr) => {
        static $name: $type = $value;
    };
}

#[cfg(not(any(mainspring_loom, mainspring_shuttle)))]
macro_rules! per_thread {
    ($name:ident: $type:ty = $value:expr) => {
        std::thread_local!(static $name: $type = const { $value });
    };
}

/// One value for each iteration of a model.
#[cfg(any(mainspring_loom, mainspring_shuttle))]
macro_rules! per_process {
    ($name:ident: $type:ty = $value:expr) => {
        $crate::base::sync::imp::lazy_static!(static ref $name: $type = $value;);
    };
}

/// One value for each thread of a model.
#[cfg(any(mainspring_loom, mainspring_shuttle))]
macro_rules! per_thread {
    ($name:ident: $type:ty = $value:expr) => {
        $crate::base::sync::imp::thread_local!(static $name: $type = $value);
    };
}

pub(crate) use {per_process, per_thread};
