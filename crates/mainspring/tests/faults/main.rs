//! Faults that users report of other loops, and bad input.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod cancelling;
mod destructors;
mod extreme_times;
mod idling;
mod lost_work;
mod reentry;
mod starvation;
#[cfg(unix)]
mod system;
mod thread_exit;
