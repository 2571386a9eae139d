//! Restores the terminal when the process is signalled, crashes or calls `exit`.
//!
//! The handlers restore it themselves, since the loop may be stuck. They take only signals that
//! would have killed the process. They stay installed, and outside a run kill it as before.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use libc::{
    SIG_DFL, SIG_IGN, SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGPIPE, SIGQUIT,
    SIGSEGV, SIGSYS, SIGTERM, SIGTRAP, SIGTSTP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU, SIGXFSZ,
    sigaction, sighandler_t,
};
use rustix::time::{ClockId, clock_gettime};

use crate::tty::modes;

/// These ask the program to end, so they quit its loop.
const ENDING: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// These kill it at once.
const FATAL: [c_int; 14] = [
    SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP, SIGUSR1, SIGUSR2,
    SIGVTALRM, SIGXCPU, SIGXFSZ,
];
/// Rust's runtime handles these, to report a stack overflow.
const FAULTS: [c_int; 2] = [SIGBUS, SIGSEGV];

/// A signal this long after the first kills. Sooner ones are echoes: a hang-up comes from both the
/// kernel and the shell, and `timeout` signals both the process and its group.
const GRACE_MILLIS: u32 = 1000;

/// A bit for each signal that ends the run.
static CAUGHT: AtomicU32 = AtomicU32::new(0);
/// The first of those that came, or 0, and when.
static FIRST: AtomicI32 = AtomicI32::new(0);
static FIRST_MILLIS: AtomicU32 = AtomicU32::new(0);
static FAULT_ACTIONS: OnceLock<[sigaction; 2]> = OnceLock::new();

/// While it lives, the signals of [`ENDING`] that the program has left alone end the run.
pub(super) struct Caught(u32);

impl Caught {
    pub(super) fn new() -> Self {
        static ONCE: Once = Once::new();
        ONCE.call_once(catch_exits);
        FIRST.store(0, SeqCst);
        let free = ENDING.into_iter().filter(|&it| is_default(it) || is_ours(it));
        let caught = Self(free.fold(0, |bits, signal| bits | 1 << signal));
        CAUGHT.store(caught.0, SeqCst);
        caught.signals().for_each(|signal| _ = set_handler(signal, address(on_signal)));
        caught
    }

    pub(super) fn signals(&self) -> impl Iterator<Item = c_int> {
        ENDING.into_iter().filter(|signal| self.0 & 1 << signal != 0)
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        CAUGHT.store(0, SeqCst);
    }
}

/// The signal that has asked the latest run to end.
pub(crate) fn ending_signal() -> Option<i32> {
    Some(FIRST.load(SeqCst)).filter(|&signal| signal != 0)
}

pub(super) fn begin_ending(signal: c_int) {
    // The time comes first, so that an echo on another thread never finds an old one.
    FIRST_MILLIS.store(millis(), SeqCst);
    _ = FIRST.compare_exchange(0, signal, SeqCst, SeqCst);
    modes::restore();
}

/// Inside that signal's handler, the process dies when the handler returns.
pub(crate) fn die_of(signal: i32) {
    set_handler(signal, SIG_DFL);
    // SAFETY: it takes any number, and a handler may call it.
    unsafe { libc::raise(signal) };
}

/// Calls `signal_others`, and stops the process until it is continued. With no shell to continue
/// it, the kernel discards the signal.
pub(super) fn stop(signal_others: impl FnOnce()) {
    // Ours is raised on this thread, which therefore stops here and not some time later.
    let earlier = set_handler(SIGTSTP, SIG_IGN);
    signal_others();
    die_of(SIGTSTP);
    set_action(SIGTSTP, &earlier);
}

pub(super) fn is_default(signal: c_int) -> bool {
    action(signal).sa_sigaction == SIG_DFL
}

fn catch_exits() {
    extern "C" fn on_exit() {
        modes::restore_at_exit();
    }
    // SAFETY: the function is safe to call on any thread, at any time.
    unsafe { libc::atexit(on_exit) };
    FAULT_ACTIONS.get_or_init(|| FAULTS.map(action));
    for signal in FATAL {
        if is_default(signal) {
            set_handler(signal, address(on_signal));
        } else if FAULTS.contains(&signal) {
            set_handler(signal, address(on_fault));
        }
    }
}

/// While the terminal is taken, a signal that returns from here has the loop's handler around this
/// one, which keeps `errno`.
extern "C" fn on_signal(signal: c_int) {
    let is_caught = CAUGHT.load(SeqCst) & 1 << signal != 0;
    let is_recent = || millis().wrapping_sub(FIRST_MILLIS.load(SeqCst)) < GRACE_MILLIS;
    let is_echo = ENDING.contains(&signal) && ending_signal().is_some() && is_recent();
    // A later handler has called this one, and the signal is that handler's.
    let is_anothers = !is_caught && !is_ours(signal);
    let is_borrowers = modes::is_lent() && matches!(signal, SIGINT | SIGQUIT);
    if is_anothers || (is_echo || is_borrowers) && !modes::is_forked() {
        return;
    }
    if is_caught && ending_signal().is_none() && !modes::is_forked() {
        begin_ending(signal);
    } else {
        modes::restore_at_exit();
        die_of(signal);
    }
}

/// The instruction faults again, into the earlier handler, whose message can then be read.
extern "C" fn on_fault(signal: c_int) {
    modes::restore();
    let mut earlier = FAULTS.iter().zip(FAULT_ACTIONS.get().into_iter().flatten());
    if let Some((_, action)) = earlier.find(|&(&fault, _)| fault == signal) {
        set_action(signal, action);
    }
}

fn is_ours(signal: c_int) -> bool {
    action(signal).sa_sigaction == address(on_signal)
}

fn address(handler: extern "C" fn(c_int)) -> sighandler_t {
    handler as sighandler_t
}

fn millis() -> u32 {
    let now = clock_gettime(ClockId::Monotonic);
    (now.tv_sec as u32).wrapping_mul(1000).wrapping_add(now.tv_nsec as u32 / 1_000_000)
}

fn empty_action() -> sigaction {
    // SAFETY: all zeroes are a valid `sigaction`: the default action, with an empty mask.
    unsafe { mem::zeroed() }
}

fn action(signal: c_int) -> sigaction {
    let mut action = empty_action();
    // SAFETY: it only writes to `action`.
    unsafe { libc::sigaction(signal, ptr::null(), &mut action) };
    action
}

/// Returns the earlier action.
fn set_handler(signal: c_int, handler: sighandler_t) -> sigaction {
    let (earlier, mut action) = (action(signal), empty_action());
    // After a stack overflow, only the alternate stack has room, and it has little.
    let is_crash = FAULTS.contains(&signal) || signal == SIGABRT;
    action.sa_flags = libc::SA_RESTART | if is_crash { libc::SA_ONSTACK } else { 0 };
    action.sa_sigaction = handler;
    // SAFETY: it only writes to the mask. Signals that come together are then handled in turn.
    unsafe { libc::sigfillset(&mut action.sa_mask) };
    set_action(signal, &action);
    earlier
}

fn set_action(signal: c_int, action: &sigaction) {
    // SAFETY: the action was this signal's before, has no handler, or has one of this module's.
    // Those use only atomics and async-signal-safe calls, and neither allocate nor panic.
    unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
}
