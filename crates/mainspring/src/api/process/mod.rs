//! Child processes, whose output and exit arrive on the loop.
//!
//! ```
//! use mainspring::process::{ChildEvent, Split};
//! use mainspring::{Mode, RunLoop};
//! use std::process::Command;
//!
//! let main = RunLoop::<Vec<Vec<u8>>>::new()?;
//! let _echo = main.spawn_child(Command::new("echo").arg("hello"), Split::Lines, |lines, _, event| {
//!     if let ChildEvent::Stdout(line) = event {
//!         lines.push(line);
//!     }
//! })?;
//!
//! let mut lines = Vec::new();
//! main.run_in(&mut lines, Mode::DEFAULT)?;
//! assert_eq!(lines, [b"hello"]);
//! # Ok::<(), mainspring::Error>(())
//! ```
//!
//! Output is read only as fast as it is taken, so a child that writes faster waits. Each child has a
//! small thread that waits for its exit. No signal is caught.

mod child;
mod output;
mod reaper;
mod unix;

pub use child::{Child, ChildEvent, ChildStream, spawn};
pub use output::Split;
