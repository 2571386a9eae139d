//! A frame clock at 120 Hz.

use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use mainspring_scene::LoopThreadMark;

use crate::figures::{Figure, Figures};

const PERIOD: Duration = Duration::from_nanos(1_000_000_000 / 120);

/// Calls `frame` at each boundary that has not passed, with the number of earlier frames.
///
/// A frame lasts from its boundary, so a late wake-up counts.
pub fn run(mut frame: impl FnMut(usize) -> ControlFlow<()>) -> Figures {
    let _mark = LoopThreadMark::new();
    let mut lengths = Vec::with_capacity(10_000);
    let mut boundary = Instant::now();
    loop {
        while boundary <= Instant::now() {
            boundary += PERIOD;
        }
        thread::sleep(boundary - Instant::now());
        let flow = frame(lengths.len());
        lengths.push(boundary.elapsed().as_secs_f64() * 1e3);
        if flow.is_break() {
            break;
        }
    }
    lengths.sort_by(f64::total_cmp);
    let percentile = |percent: usize| lengths[(lengths.len() * percent).div_ceil(100) - 1];
    vec![
        (Figure::Median, percentile(50)),
        (Figure::P99, percentile(99)),
        (Figure::Worst, percentile(100)),
    ]
}

pub fn until(is_last: bool) -> ControlFlow<()> {
    if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
