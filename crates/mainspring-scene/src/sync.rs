//! The primitives that threads share: std's, or loom's under `--cfg mainspring_loom`.

#[cfg(mainspring_loom)]
use loom::sync as imp;
#[cfg(not(mainspring_loom))]
use std::sync as imp;

pub(crate) use imp::atomic::{AtomicU8, AtomicU64, Ordering};
pub(crate) use imp::{Condvar, Mutex, MutexGuard};

/// Ignores poison, since no user code runs under our locks.
pub(crate) fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The process's one `T`, made by `$make` on first use.
#[cfg(not(mainspring_loom))]
macro_rules! process_wide {
    ($type:ty = $make:expr) => {{
        static VALUE: std::sync::LazyLock<$type> = std::sync::LazyLock::new(|| $make);
        &*VALUE
    }};
}

/// One `T` for each iteration of a model, which loom's primitives must not outlive.
#[cfg(mainspring_loom)]
macro_rules! process_wide {
    ($type:ty = $make:expr) => {{
        loom::lazy_static!(static ref VALUE: $type = $make;);
        &*VALUE
    }};
}

pub(crate) use process_wide;
