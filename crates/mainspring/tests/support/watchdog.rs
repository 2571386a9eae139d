//! Turns a hang or a spin into a failure that names the test.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{env, process, thread};

use super::PATIENCE;
use super::child::EMULATOR;

thread_local! {
    /// Dropped when the test's thread ends, which calls the watchdog off.
    static LEASH: mpsc::Sender<()> = start();
}

/// Aborts the process if this thread is still alive long after any wait should have given up.
pub fn arm() {
    LEASH.with(|_| ());
}

fn start() -> mpsc::Sender<()> {
    let (leash, released) = mpsc::channel();
    let test = thread::current();
    // Under qemu and Wine, a stress test that is sound can take minutes on a busy machine.
    let is_emulated = cfg!(windows) || env::var_os(EMULATOR).is_some();
    let limit = PATIENCE * if is_emulated { 10 } else { 2 };
    thread::spawn(move || {
        if released.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln!`, which the harness would capture and never show.
            _ = writeln!(io::stderr(), "{} hangs", test.name().unwrap_or("a test's thread"));
            process::abort();
        }
    });
    leash
}
