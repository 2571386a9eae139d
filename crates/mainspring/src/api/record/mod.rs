//! Saying why the loop was late: what ran, for how long, and which line scheduled it.
//!
//! | To | Use |
//! |---|---|
//! | keep the recent past, cheaply enough for production | a [`Recorder`] |
//! | hear of a callback that is stuck, while it is | a [`Watchdog`] |
//! | be called before and after each callback | a [`Hook`] |
//! | tell the work of one line apart | a [`label`] or a [`span`] |
//! | say that a wait is no stall | [`expect_wait`] |
//! | learn what is waiting, and why | a [`Snapshot`] |
//!
//! None of them sees the contents of a message. With none attached, they cost each send and each
//! callback one predictable branch. The crate `mainspring-inspect` saves recordings as trace files,
//! and serves all this to the `mainspring` command.
//!
//! ```
//! use mainspring::{Mode, RunLoop, record::Kind};
//! use std::time::Duration;
//!
//! let (main, clock) = RunLoop::<()>::simulated()?;
//! let recorder = main.record(4096)?;
//! main.post(move |_, _| clock.advance(Duration::from_millis(120)))?;
//! main.run_in(&mut (), Mode::DEFAULT)?;
//!
//! let recording = recorder.read();
//! let slow = recording.records().iter().find(|record| record.kind() == Kind::Message).unwrap();
//! assert_eq!(slow.duration(), Some(Duration::from_millis(120)));
//! println!("posted at {}", slow.origin());
//! # Ok::<(), mainspring::Error>(())
//! ```

mod heartbeat;
mod hook;
mod marks;
mod recorder;
mod report;
#[cfg(feature = "stacks")]
mod sampling;
mod snapshots;
#[cfg(feature = "tracing")]
mod spans;
mod watchdog;
mod watchdog_thread;

pub use hook::Hook;
pub use mainspring_sample::{Causes, Observations, ThreadDump};
pub use marks::{expect_wait, label, span};
pub use recorder::{Recorder, Recording};
pub use report::Report;
pub use watchdog::Watchdog;

pub use crate::ring::{
    Cause, Kind, OffloadRecord, OffloadState, Pending, Reason, Record, Snapshot, Via, WaitingSender,
};
