//! The `record` suite: what the recorder and the inspector add to a message.
//!
//! `docs/benchmark.md` gives the method.

mod watch;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use harness::Row;
use mainspring::record::{Kind, Recording};
use mainspring_inspect::Inspector;
use workload::chain;
use workload::ours::new_loop;
use workload::work::Pending;

const CAPACITY: usize = 16_384;

fn main() -> ExitCode {
    if let Some(code) = watch::run_if_child() {
        return code;
    }
    let rows = [
        Row::new("post-chain-recorded", "ns", recorded, || chain::tokio(Pending::Nothing)),
        Row::new("post-chain-inspected", "ns", inspected, recorded).with_rounds(61),
        Row::new("watch-overhead", "ms", watch::watched, watch::unwatched),
    ];
    harness::main("record", &rows)
}

fn recorded() -> Result<f64> {
    let main = new_loop(Pending::Nothing)?;
    let recorder = main.record(CAPACITY)?;
    let cost = chain::ours(&main)?;
    check_records(&recorder.read())?;
    Ok(cost)
}

fn inspected() -> Result<f64> {
    let main = new_loop(Pending::Nothing)?;
    let inspector = Inspector::start(&main)?;
    let cost = chain::ours(&main)?;
    let recording = inspector.recorder().read();
    check_records(&recording)?;
    ensure!(!recording.observations().samples.is_empty(), "no stack was sampled");
    Ok(cost)
}

fn check_records(recording: &Recording) -> Result<()> {
    let messages: Vec<_> =
        recording.records().iter().filter(|record| record.kind() == Kind::Message).collect();
    let count = recording.lost() + messages.len() as u64;
    // A pause of the whole thread between two batches gets a record of its own.
    ensure!(
        (chain::MESSAGES..chain::MESSAGES + 64).contains(&count),
        "{count} messages were recorded"
    );
    let is_linked = messages
        .windows(2)
        .all(|pair| pair[1].cause().is_some_and(|cause| cause.record() == Some(pair[0].id())));
    ensure!(is_linked, "a record does not name the message that posted it");
    Ok(())
}
