//! What the test binaries share.

#![allow(dead_code, unused_imports, reason = "each binary uses its own part")]

mod child;
mod sim;
mod socket;
mod stream;
mod watchdog;

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{iter, thread};

use mainspring::{Mode, Run, RunLoop};

pub use child::{child_command, in_child_process, is_child, run_child, this_test};
pub use sim::{Sim, flood, note, note_activities, note_passes, simulated};
pub use socket::{read_byte, socket_pair, write_bytes};
pub use stream::{Stream, stream_pair};

pub type TestResult = Result<(), mainspring::Error>;

pub const DEFAULT: Mode = Mode::DEFAULT;
pub const PRIVATE: Mode = Mode::new("private");
pub const HOUR: Duration = Duration::from_secs(3600);

/// How long a test waits for what should happen at once. Only a failure takes this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A thousand years before `now`, or less on Windows, which has no instant before boot.
pub fn long_before(now: Instant) -> Instant {
    let mut spans = iter::successors(Some(1000 * 365 * 24 * HOUR), |&span| Some(span / 2));
    spans.find_map(|span| now.checked_sub(span)).expect("the spans have no end")
}

/// A run that is limited to this many milliseconds.
pub const fn within(mode: Mode, limit: u64) -> Run {
    Run::new(mode).limit(ms(limit))
}

/// A loop on the real clock.
pub fn real<S: 'static>() -> RunLoop<S> {
    watchdog::arm();
    RunLoop::new().expect("the thread has no loop yet")
}

/// Waits for another thread to make `condition` true.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    watchdog::arm();
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never came true");
        thread::yield_now();
    }
}

/// Runs until `stop` or `quit`, while another thread calls `action` as soon as the loop sleeps.
pub fn run_and_meanwhile<S: 'static>(
    main: &RunLoop<S>,
    state: &mut S,
    action: impl FnOnce() + Send,
) -> TestResult {
    let handle = main.handle();
    thread::scope(|scope| {
        scope.spawn(|| {
            // A failure here must be reported, not leave the loop asleep.
            let _on_failure = on_drop(|| {
                if thread::panicking() {
                    handle.quit()
                }
            });
            wait_until(|| handle.is_waiting());
            action();
        });
        main.run(state).map(drop)
    })
}

/// Panics without the hook's report, for a test that [expects it](assert_blows_up).
pub fn blow_up() {
    panic::resume_unwind(Box::new(BlownUp));
}

pub struct BlownUp;

#[track_caller]
pub fn assert_blows_up<T>(code: impl FnOnce() -> T) {
    match panic::catch_unwind(AssertUnwindSafe(code)) {
        Ok(_) => panic!("the panic did not come through"),
        Err(payload) => assert!(payload.is::<BlownUp>(), "another panic came through"),
    }
}

/// A value whose destructor is a closure.
pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(destructor: F) -> OnDrop<F> {
    OnDrop(Some(destructor))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(destructor) = self.0.take() {
            destructor();
        }
    }
}
