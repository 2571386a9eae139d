//! Stopping, waking and quitting.

use crate::base::Time;
use crate::base::sync::{AtomicU32, AtomicU64, Ordering};

/// A run is in progress. This and the next two bits are about the innermost run.
const RUNNING: u32 = 1;
const STOPPED: u32 = 1 << 1;
/// The run has not yet passed its sleep. Past it, a wake is not needed and is ignored.
const LISTENING: u32 = 1 << 2;
const OF_THE_RUN: u32 = RUNNING | STOPPED | LISTENING;
/// The wake flag. It belongs to the loop and outlives a run.
const WOKEN: u32 = 1 << 3;
/// The loop must drain its inbox before the next message: something was sent that cannot wait for
/// its turn.
const DRAIN: u32 = 1 << 4;
/// Every run counts as stopped, until the outermost has taken the failure.
const FAILED: u32 = 1 << 5;
/// A stop came in an outermost turn or with no run, so it is for the host to act on.
const HOST_STOPPED: u32 = 1 << 6;

/// Values of [`Control::quit`] that are no [`Quit`].
const NOT_QUITTING: u64 = Time::LAST.0 + 1;
const REFUSES_TO_QUIT: u64 = Time::LAST.0 + 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quit {
    DropAll,
    KeepDueAt(Time),
}

/// The flags of the run that a nested one has set aside.
#[derive(Clone, Copy)]
pub(crate) struct OuterRun(u32);

pub(crate) struct Control {
    flags: AtomicU32,
    quit: AtomicU64,
}

impl Control {
    pub(super) fn new() -> Self {
        Self { flags: AtomicU32::new(0), quit: AtomicU64::new(NOT_QUITTING) }
    }

    /// Returns the flags as they were.
    ///
    /// A thread may queue a block and call `wake` just as the loop starts to listen. If the wake only
    /// read "not listening", the loop might not see the block either. So this always writes, even an
    /// unchanged value, which orders the caller's earlier work before the loop's next change.
    fn update(&self, change: impl Fn(u32) -> u32) -> u32 {
        let updated = self
            .flags
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |flags| Some(change(flags)));
        updated.unwrap_or_else(|flags| flags)
    }

    pub(crate) fn begin_run(&self) -> OuterRun {
        OuterRun(self.update(|flags| flags & !OF_THE_RUN | RUNNING | LISTENING) & OF_THE_RUN)
    }

    pub(crate) fn end_run(&self, outer: OuterRun, is_turn: bool) {
        let is_hosts = is_turn && outer.0 & RUNNING == 0;
        self.update(|flags| {
            let for_host = if is_hosts && flags & STOPPED != 0 { HOST_STOPPED } else { 0 };
            flags & !OF_THE_RUN | outer.0 | for_host
        });
    }

    pub(crate) fn take_host_stop(&self) -> bool {
        self.take(HOST_STOPPED)
    }

    pub(crate) fn start_listening(&self) {
        self.flags.fetch_or(LISTENING, Ordering::AcqRel);
    }

    pub(crate) fn stop_listening(&self) {
        self.flags.fetch_and(!LISTENING, Ordering::AcqRel);
    }

    /// Sets the wake flag if a run listens, and says whether one does.
    pub(super) fn wake(&self) -> bool {
        self.update(Self::woken) & LISTENING != 0
    }

    /// Stops the innermost run and wakes it. Says whether it listens.
    pub(super) fn stop(&self) -> bool {
        let stopped = |flags| flags | if flags & RUNNING != 0 { STOPPED } else { HOST_STOPPED };
        self.update(|flags| Self::woken(stopped(flags))) & LISTENING != 0
    }

    /// Stops every run, now and until [`Control::take_failed`].
    pub(super) fn fail(&self) {
        self.update(|flags| Self::woken(flags | FAILED));
    }

    #[inline]
    pub(super) fn take_failed(&self) -> bool {
        self.take(FAILED)
    }

    fn woken(flags: u32) -> u32 {
        if flags & LISTENING != 0 { flags | WOKEN } else { flags }
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.is_set(STOPPED | FAILED)
    }

    pub(crate) fn take_wake(&self) -> bool {
        self.take(WOKEN)
    }

    pub(crate) fn ask_for_drain(&self) {
        self.flags.fetch_or(DRAIN, Ordering::AcqRel);
    }

    #[inline]
    pub(crate) fn needs_drain(&self) -> bool {
        self.is_set(DRAIN)
    }

    #[inline]
    pub(crate) fn needs_drain_or_is_stopped(&self) -> bool {
        self.is_set(DRAIN | STOPPED | FAILED)
    }

    #[inline]
    pub(crate) fn take_drain_request(&self) -> bool {
        self.take(DRAIN)
    }

    #[inline]
    fn is_set(&self, flag: u32) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    #[inline]
    fn take(&self, flag: u32) -> bool {
        self.is_set(flag) && self.flags.fetch_and(!flag, Ordering::AcqRel) & flag != 0
    }

    /// The first request decides how the loop quits. Returns false if the loop refuses.
    pub(super) fn request_quit(&self, quit: Quit) -> bool {
        let request = match quit {
            Quit::DropAll => Time::MIN,
            Quit::KeepDueAt(time) => time,
        };
        self.decide_quit(request.0) != Err(REFUSES_TO_QUIT)
    }

    pub(crate) fn refuse_quit(&self) {
        _ = self.decide_quit(REFUSES_TO_QUIT);
    }

    fn decide_quit(&self, decision: u64) -> Result<u64, u64> {
        self.quit.compare_exchange(NOT_QUITTING, decision, Ordering::AcqRel, Ordering::Acquire)
    }

    pub(crate) fn requested_quit(&self) -> Option<Quit> {
        match Time(self.quit.load(Ordering::Acquire)) {
            Time(NOT_QUITTING | REFUSES_TO_QUIT) => None,
            Time::MIN => Some(Quit::DropAll),
            time => Some(Quit::KeepDueAt(time)),
        }
    }
}
