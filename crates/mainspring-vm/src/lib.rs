//! Holds the garbage collectors of ART and HotSpot's G1 while a scene is open.
//!
//! [`install`] hooks the background [tasks](Task) of the runtime in this process. A thread that
//! starts one then waits at the gate of the [real stage](mainspring_scene::Stage::real), and runs it
//! afterwards: it is delayed, never skipped. If anything stands in the way, nothing is patched.
//!
//! ```
//! # #[cfg(any(target_os = "linux", target_os = "android"))] {
//! use mainspring_scene::Stage;
//! use mainspring_vm::Options;
//! use std::time::Duration;
//!
//! let installation = mainspring_vm::install(&Options::new());
//! if let Err(cause) = &installation {
//!     eprintln!("the collector is not held: {cause}");
//! }
//! let _launch = Stage::real().scene("launch", Duration::from_secs(2));
//! # }
//! ```
//!
//! A hold ends when the process has grown by the stage's
//! [memory budget](mainspring_scene::Stage::set_memory_budget). Only Java can tell how full the Java
//! heap is, so the valve for that is in the crate `mainspring-jni`, which most programs should use.
//! [`examine`] checks a runtime's library on disk, on any system.

mod diagnosis;
mod error;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod live;
mod probe;
mod profile;
mod task;

pub use diagnosis::{Diagnosis, examine};
pub use error::Error;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use live::{Installation, Options, install};
pub use profile::Runtime;
pub use task::Task;
