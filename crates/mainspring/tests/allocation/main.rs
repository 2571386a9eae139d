//! What messages cost in memory, as a counting allocator sees it.

#[path = "../support/mod.rs"]
mod support;

mod bursts;
mod cancelled;
mod counter;
mod fast_bins;
mod steady_state;
