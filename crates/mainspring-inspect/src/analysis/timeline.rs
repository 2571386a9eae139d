//! A trace in memory, with no more than the analysis needs.

use std::ops::Range;

use mainspring::record::Kind;
use serde::Serialize;

/// Nanoseconds. A point in time is counted from the start of the trace.
pub(crate) type Nanos = i64;

#[derive(Debug)]
pub struct Timeline {
    pub(crate) program: String,
    pub(crate) pid: u32,
    pub(crate) tracks: Vec<Track>,
    /// Each is kept once, since a million slices may share a few lines.
    pub(crate) sites: Vec<Site>,
}

/// One loop's row.
#[derive(Debug)]
pub(crate) struct Track {
    pub(crate) thread: u32,
    pub(crate) name: String,
    /// How many earlier records the ring had overwritten.
    pub(crate) lost: u64,
    /// By start, outer before inner.
    pub(crate) slices: Vec<Slice>,
}

/// A line, and the kind of work that it scheduled.
#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Site {
    pub kind: String,
    pub origin: String,
    /// Of a run.
    pub mode: Option<String>,
}

/// A callback or a run.
#[derive(Debug)]
pub(crate) struct Slice {
    /// An index into [`Timeline::sites`].
    pub(crate) site: usize,
    pub(crate) time: Range<Nanos>,
    pub(crate) frame: Option<FrameTiming>,
    /// Whether it was still running when the trace was taken.
    pub(crate) is_open: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameTiming {
    pub(crate) target: Nanos,
    /// From the frame's end to its deadline. Negative if the frame is late.
    pub(crate) spare: Nanos,
}

impl Site {
    pub(super) fn is_run(&self) -> bool {
        self.kind == Kind::Run.name()
    }
}

/// To the microsecond.
pub(super) fn millis(nanos: Nanos) -> f64 {
    (nanos as f64 / 1e3).round() / 1e3
}
