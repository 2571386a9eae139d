//! Any other system or processor, where a program only runs.

use std::env::consts::{ARCH, OS};
use std::io;
use std::process::Command;
use std::time::Duration;

use crate::Event;

/// There is none on this system.
#[derive(Debug)]
pub enum Watcher {}

impl Watcher {
    /// It cannot be called.
    pub fn run(&mut self, _: Duration, _: &mut dyn FnMut(Event)) -> bool {
        match *self {}
    }
}

/// Fails, and names this system.
pub fn start_watcher(_: impl FnOnce(Watcher)) -> io::Result<()> {
    let cause = format!("watching needs Linux on x86_64, and this is {OS} on {ARCH}");
    Err(io::Error::new(io::ErrorKind::Unsupported, cause))
}

/// Runs the program in place of this process, and returns only if it cannot.
pub fn exec(command: &mut Command) -> io::Error {
    #[cfg(unix)]
    return std::os::unix::process::CommandExt::exec(command);
    #[cfg(not(unix))]
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}
