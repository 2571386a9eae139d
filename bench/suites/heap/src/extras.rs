//! What is measured beside the rows. It goes to standard error, which `--json` leaves free.

use anyhow::{Result, ensure};

use crate::RUNS;
use crate::figures::Figure::*;
use crate::runs::median;

const FRAME_BUDGET_MS: f64 = 8.3;
const MIN_RETURNED_PERCENT: f64 = 90.0;
/// For the workloads that no row has run.
const FEW: usize = 3;

/// With `check`, a bound that is missed is an error.
pub fn report(check: bool) -> Result<()> {
    eprintln!("\nMeasuring dumpster, other sizes and the trim");
    compare()?;
    let are_met = [frames_fit()?, trim_returns_memory()?];
    for (workload, way) in [
        ("big-drop-drained", "by drain_later"),
        ("big-drop-paced", "with PacedAllocator"),
        ("big-drop-mimalloc-paced", "with PacedAllocator around mimalloc"),
    ] {
        eprintln!("Worst frame beside the big drop, {way}: {:.2} ms", median(workload, Worst, 1)?);
    }
    ensure!(!check || are_met == [true; 2], "not every bound beside the rows was met");
    Ok(())
}

fn compare() -> Result<()> {
    eprintln!(
        "{:10}{:>12}{:>14}{:>12}{:>12}{:>10}",
        "", "trees", "median frame", "p99", "worst", "peak RSS"
    );
    for (name, trees, frames, runs) in [
        ("ours", "trees", "frames", RUNS),
        ("dumpster", "trees-dumpster", "frames-dumpster", FEW),
        ("gc-arena", "trees-arena", "frames-arena", RUNS),
        ("Arc", "trees-arc", "frames-arc", RUNS),
    ] {
        let trees = median(trees, Time, runs)?;
        let [usual, p99, worst, rss] =
            [Median, P99, Worst, PeakRss].map(|it| median(frames, it, runs));
        eprintln!(
            "{name:10}{trees:9.1} ns{:11.2} ms{:9.2} ms{:9.2} ms{:7.0} MB",
            usual?, p99?, worst?, rss?
        );
    }
    Ok(())
}

fn frames_fit() -> Result<bool> {
    let mut all_fit = true;
    for (millions, workload, runs) in
        [(0.1, "frames-small", FEW), (1.1, "frames", RUNS), (4.4, "frames-large", FEW)]
    {
        let worst = median(workload, Worst, runs)?;
        let verdict = verdict(worst < FRAME_BUDGET_MS);
        eprintln!(
            "Worst frame at {millions} million live nodes: {worst:.2} ms, under {FRAME_BUDGET_MS}: {verdict}"
        );
        all_fit &= worst < FRAME_BUDGET_MS;
    }
    Ok(all_fit)
}

fn trim_returns_memory() -> Result<bool> {
    let returned = median("trim", Returned, 1)?;
    let is_met = returned >= MIN_RETURNED_PERCENT;
    eprintln!(
        "Returned by the trim after the big drop: {returned:.1}%, at least {MIN_RETURNED_PERCENT}: {}",
        verdict(is_met)
    );
    Ok(is_met)
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
