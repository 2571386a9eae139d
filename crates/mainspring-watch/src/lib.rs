//! Finds the main-thread stalls of an unmodified program. It serves `mainspring watch`.
//!
//! The calling process *becomes* the program: [`start_watcher`] forks a watcher that traces the
//! caller, and [`exec`] then replaces the caller. So the program has the caller's id, parent,
//! terminal and signals, and nothing has to be passed on to it.
//!
//! ```no_run
//! use std::{process::Command, time::Duration};
//!
//! mainspring_watch::start_watcher(|mut watcher| {
//!     watcher.run(Duration::from_millis(50), &mut |event| eprintln!("{event:?}"));
//! })?;
//! Err(mainspring_watch::exec(&mut Command::new("gedit")))?; // It returns only if it fails.
//! # Ok::<(), std::io::Error>(())
//! ```

use std::ops::Range;
use std::time::Instant;

use mainspring_sample::Observations;

cfg_if::cfg_if! {
    if #[cfg(all(target_os = "linux", target_arch = "x86_64"))] {
        mod linux;
        pub use linux::{Watcher, exec, start_watcher};
    } else {
        mod unsupported;
        pub use unsupported::{Watcher, exec, start_watcher};
    }
}

/// What a [`Watcher`] has found.
#[derive(Debug)]
pub enum Event {
    /// The command's program exists, and has begun. It comes first.
    Started,
    /// The time before a program's loop first waited. It comes before that program's stalls, and
    /// is open if no loop was found.
    Launch(Stretch),
    /// A stall that has lasted a long time so far. It comes again as a `Stall`.
    Hang(Stretch),
    /// A stall that has ended, or that the watching did not outlast.
    Stall(Stretch),
    /// A sentence that says what cannot be seen, and why.
    Missing(String),
    /// The command's own process has ended, and what it started is watched further.
    Outlived,
}

/// A time for which a main thread kept away from its loop.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// The process.
    pub pid: u32,
    /// The name of its program.
    pub program: String,
    /// Its start and its end.
    pub time: Range<Instant>,
    /// Whether the thread had not come back by that end.
    pub is_open: bool,
    /// What the thread did meanwhile.
    pub observations: Observations,
}
