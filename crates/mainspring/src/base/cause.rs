//! Who scheduled a piece of work, and when. It is noted only while something records.

use std::cell::Cell;

use super::clock::{Clock, Time};
use super::process::Process;

struct ThreadInfo {
    /// The thread's number, and the process that it was looked up in.
    number: Cell<Option<(Process, u32)>>,
    running_record: Cell<u64>,
}

// One variable, since on Android each takes one of the process's 128 keys.
thread_local! {
    static THREAD: ThreadInfo =
        const { ThreadInfo { number: Cell::new(None), running_record: Cell::new(0) } };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CauseInfo {
    pub(crate) at: Time,
    pub(crate) thread: u32,
    /// The id of the record of the callback that the thread was in, or zero.
    pub(crate) record: u64,
}

impl CauseInfo {
    pub(crate) const NONE: Self = Self { at: Time::NEVER, thread: 0, record: 0 };

    /// For any thread.
    pub(crate) fn now(clock: &Clock) -> Self {
        Self { at: clock.now(), thread: thread_number(), record: running_record() }
    }
}

/// The id of the record of the callback that this thread is in, or zero.
#[inline]
pub(crate) fn running_record() -> u64 {
    THREAD.with(|thread| thread.running_record.get())
}

/// Returns the id that it replaces.
#[inline]
pub(crate) fn replace_running_record(id: u64) -> u64 {
    THREAD.with(|thread| thread.running_record.replace(id))
}

pub(crate) fn thread_number() -> u32 {
    match THREAD.with(|thread| thread.number.get()) {
        Some((process, number)) if !process.is_ancestor() => number,
        _ => {
            let number = new_thread_number();
            THREAD.with(|thread| thread.number.set(Some((Process::current(), number))));
            number
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn new_thread_number() -> u32 {
    rustix::thread::gettid().as_raw_pid().cast_unsigned()
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn new_thread_number() -> u32 {
    static ISSUED: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);
    ISSUED.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}
