//! What a run measures.

use std::fs;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// Nanoseconds for each unit of work.
    Time,
    /// Milliseconds from a frame's boundary to its end.
    Median,
    P99,
    Worst,
    /// Megabytes.
    PeakRss,
    /// The percentage of a dropped value's memory that went back to the kernel.
    Returned,
}

pub type Figures = Vec<(Figure, f64)>;

/// One of the sizes in `/proc/self/status`.
pub fn megabytes(name: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    let kilobytes: f64 = line.context("no such size")?.trim_matches([':', ' ', '\t']).parse()?;
    Ok(kilobytes / 1024.0)
}
