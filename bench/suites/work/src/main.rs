//! The `work` suite: the pool and the reserved core.
//!
//! `docs/benchmark.md` gives the method of each row.

mod frames;
mod round_trip;
mod throughput;

use std::process::ExitCode;

use harness::Row;

const ROWS: &[Row] = &[
    Row::new("pool-missed-frames", "frames", frames::beside_offloads, frames::beside_rayon)
        .with_rounds(7),
    Row::new("reserved-missed-frames", "frames", frames::with_reserved_core, frames::beside_rayon)
        .with_rounds(7),
    Row::new("pool-throughput", "ms", throughput::ours, throughput::rayon).with_rounds(11),
    Row::new("offload-round-trip", "µs", round_trip::ours, round_trip::tokio),
];

fn main() -> ExitCode {
    harness::main("work", ROWS)
}
