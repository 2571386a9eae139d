//! An X server that belongs to one test.

use std::env;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

pub struct Xvfb {
    server: Child,
    display: String,
}

impl Xvfb {
    /// Starts a server on a free display, or returns `None` if the test must be skipped.
    pub fn start() -> Option<Self> {
        let server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x768x24"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()) // It complains of each display that is taken.
            .spawn();
        if server.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            assert!(env::var_os("CI").is_none(), "Xvfb is missing, and CI skips no test");
            // Not `eprintln!`, which the harness hides when a test passes.
            io::stderr().write_all(b"skipped: this test needs Xvfb\n").unwrap();
            return None;
        }
        let mut xvfb = Self { server: server.unwrap(), display: String::new() };

        // It prints the display's number once it is ready for clients.
        let number = BufReader::new(xvfb.server.stdout.as_mut().unwrap()).lines().next();
        xvfb.display = format!(":{}", number.expect("Xvfb ended without a display").unwrap());
        Some(xvfb)
    }

    pub fn display(&self) -> &str {
        &self.display
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        // Unlike `Child::kill`, this lets it remove its socket.
        _ = kill_process(Pid::from_child(&self.server), Signal::TERM);
        _ = self.server.wait();
    }
}
