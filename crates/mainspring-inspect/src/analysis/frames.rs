//! Frame times, for `report` and `top` alike.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// Its target: from now in an activity, and from the start of the trace in a report.
    pub at_ms: f64,
    /// From its target to its end.
    pub time_ms: f64,
    /// From its target to its deadline.
    pub budget_ms: f64,
    pub late: bool,
}

/// A summary of one or more frames.
#[cfg(feature = "__command")]
#[derive(Debug)]
pub struct FrameStats {
    pub late: usize,
    pub median_ms: f64,
    pub worst_ms: f64,
    pub median_budget_ms: f64,
}

#[cfg(feature = "__command")]
impl FrameStats {
    /// None if there are no frames.
    pub fn of(frames: &[Frame]) -> Option<Self> {
        let median = |field: fn(&Frame) -> f64| {
            let mut values: Vec<_> = frames.iter().map(field).collect();
            let middle = values.len().checked_sub(1)? / 2;
            Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        Some(Self {
            late: frames.iter().filter(|frame| frame.late).count(),
            median_ms: median(|frame| frame.time_ms)?,
            worst_ms: frames.iter().map(|frame| frame.time_ms).fold(0.0, f64::max),
            median_budget_ms: median(|frame| frame.budget_ms)?,
        })
    }
}
