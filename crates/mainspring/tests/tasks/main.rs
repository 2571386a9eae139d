//! Deferred work, futures, and turns inside a host, on the simulated clock wherever that can do the
//! job.

#[path = "../support/mod.rs"]
mod support;

mod fixtures;

mod job_budgets;
mod job_deadlines;
mod job_scenes;
mod jobs;

mod ending;
mod local_poster;
mod promptness;
mod remote;
mod spawning;
#[cfg(feature = "tokio")]
mod tokio_context;
mod waiting;
mod wakers;
mod watched;
mod watched_io;

mod hosts;
