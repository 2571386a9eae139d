//! What the heap promises its users. Each test has a daemon of its own, on a simulated stage.

#![cfg(not(any(mainspring_loom, mainspring_shuttle)))]

mod builtin_tasks;
mod cycles;
mod derive;
mod destructors;
mod finalizers;
mod helping;
mod later;
mod limit;
mod pointers;
mod random_graphs;
mod references;
mod support;
mod tasks;
mod tracing;
mod triggers;
