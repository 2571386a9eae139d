//! Waiting for what must come about, however busy the machine is.

use std::thread;
use std::time::{Duration, Instant};

/// A round takes a small part of a second, so what has not happened by now never will.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// Tries `check` until it passes, and fails with its last error if it never does.
#[track_caller]
pub fn eventually(mut check: impl FnMut() -> Result<(), String>) {
    let start = Instant::now();
    while let Err(error) = check() {
        assert!(start.elapsed() < TIMEOUT, "after {TIMEOUT:?}, {error}");
        thread::sleep(Duration::from_millis(1));
    }
}
