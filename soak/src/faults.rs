//! The injected faults: panics, signals and exhausted descriptors.

use std::error::Error;
use std::fs::File;
use std::time::Duration;
use std::{io, iter, panic, thread};

use fastrand::Rng;
use mainspring::RunLoop;
use nix::errno::Errno;
use nix::sys::pthread::{Pthread, pthread_kill};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::counts::Count;
use crate::wait::eventually;

/// The first resident loop counts it.
pub const SERVED: Signal = Signal::SIGUSR1;
/// It only cuts a loop's system call short.
pub const INTERRUPTING: Signal = Signal::SIGUSR2;

/// Low enough to use up in a moment, and to leave the rest of the machine alone.
const DESCRIPTORS: u64 = 256;

/// The payload of a panic that is no failure.
pub struct Injected;

pub fn inject_panic() -> ! {
    Count::Panics.note();
    panic::panic_any(Injected)
}

pub fn send_signals(rng: &mut Rng, loops: &[Pthread]) {
    for _ in 0..4 {
        for &thread in loops {
            pthread_kill(thread, INTERRUPTING).expect("a resident loop lives");
        }
        // One at a time, since repeats may be merged.
        let served = Count::Signals.get();
        kill(Pid::this(), SERVED).expect("a process may signal itself");
        eventually(|| {
            (Count::Signals.get() > served).then_some(()).ok_or("a signal is lost".into())
        });
        thread::sleep(Duration::from_micros(rng.u64(..2_000)));
    }
}

pub fn limit_descriptors() {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).expect("the limit can be read");
    setrlimit(Resource::RLIMIT_NOFILE, soft.min(DESCRIPTORS), hard).expect("it can be lowered");
}

/// Takes every descriptor, then gives them back one by one, so that each step of a set-up fails.
pub fn exhaust_descriptors(rng: &mut Rng) {
    thread::sleep(Duration::from_micros(rng.u64(..3_000)));
    let mut hoard: Vec<_> = iter::from_fn(|| unless_exhausted(File::open("/dev/null"))).collect();
    for _ in 0..8 {
        if let Some(main) = unless_exhausted(RunLoop::<()>::new()) {
            unless_exhausted(main.unix_signals([INTERRUPTING as i32], |_, _, _| {}));
        }
        thread::sleep(Duration::from_micros(rng.u64(..1_000)));
        hoard.pop();
    }
}

/// Any error is a failure, unless its cause is a lack of descriptors.
#[track_caller]
pub fn unless_exhausted<T, E: Error>(result: Result<T, E>) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let cause = io::Error::from(Errno::EMFILE).to_string();
    assert!(error.to_string().contains(&cause), "{error}");
    Count::Shortages.note();
    None
}
