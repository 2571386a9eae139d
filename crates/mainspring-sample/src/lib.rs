//! Says what a thread was doing, without disturbing it.
//!
//! | To | Use |
//! |---|---|
//! | learn how long a thread ran and waited for a core | a [`Meter`] |
//! | take its stacks, and see what it is blocked on | a [`Sampler`], with the feature `stacks` |
//! | tell a stopped process from a stall | a [`StopDetector`] |
//! | explain a stretch of time from all that | [`Observations::causes`] |
//!
//! The thread may be in this process, or in one that this process traces. Nothing here starts a
//! thread: the caller decides when to look.
//!
//! ```
//! use mainspring_sample::{Meter, Observations, Usage};
//!
//! # let run = || {
//! let meter = Meter::of_this_thread()?;
//! let before = meter.read_own()?;
//! std::thread::sleep(std::time::Duration::from_millis(20));
//! let after = meter.read_own()?;
//!
//! let seen = Observations { usage: vec![Usage::between(&before, &after)], ..Default::default() };
//! println!("{}", seen.causes(before.time..after.time)); // blocked 20.1 ms
//! # Some(()) };
//! # run();
//! ```

#![cfg_attr(
    not(all(
        feature = "stacks",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    allow(dead_code, reason = "some fields serve only the sampler")
)]

mod causes;
mod meter;
mod observations;
mod stack;
mod stops;
mod wait;

pub use causes::{Causes, Split, TimeText};
pub use meter::{Meter, Reading};
pub use observations::{Contention, Observations, Sample, Usage};
pub use stack::{Frame, Stack};
pub use stops::StopDetector;
pub use wait::Wait;

cfg_if::cfg_if! {
    if #[cfg(all(feature = "stacks", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))] {
        mod linux;
        pub use linux::{Registers, Sampler, Syscall, Thread, ThreadState, check_cpu_timers};
    } else {
        mod unsupported;
        pub use unsupported::Sampler;
    }
}

/// How often a busy thread is sampled. It is the usual tick of the kernel's CPU timers.
pub const TICK: std::time::Duration = std::time::Duration::from_millis(4);

/// What one thread of a process is doing at the moment.
#[derive(Clone, Debug)]
pub struct ThreadDump {
    /// The kernel's id for it.
    pub id: u32,
    /// Its name, which the kernel cuts to 15 bytes.
    pub name: String,
    /// What it is blocked on, and where. None if it is running or waiting for a core.
    pub blocked: Option<(Wait, Stack)>,
}

/// Mainspring's threads that only watch, and hold none of the program's locks.
const WATCHERS: [&str; 4] =
    ["mainspring-dog", "mainspring-prof", "mainspring-sock", "mainspring-peer"];

impl ThreadDump {
    /// Whether it is a watchdog's, a sampler's or an inspector's thread.
    pub fn is_watcher(&self) -> bool {
        WATCHERS.contains(&&*self.name)
    }
}
