//! Draws a thread's samples as nested slices, on a track of their own, for Perfetto.

use std::io;

use mainspring_sample::{Sample, TICK};

use super::layout::{STEP, TimeBase};
use super::{Writer, named};
use crate::format::{Args, Event, Micros, Phase, category, metadata};

/// Above every thread's id, and above the tracks of further recordings.
const CHART_TIDS: u32 = 3 << 29;

/// A function, from the first to the last of the samples in a row that were in it.
struct Bar {
    name: String,
    place: Option<String>,
    depth: u64,
    start: u64,
    end: u64,
}

impl Writer<'_> {
    /// `index` tells the trace's charts apart.
    pub(super) fn flame_chart(
        &mut self,
        index: u32,
        name: &str,
        samples: &[Sample],
        base: TimeBase,
    ) -> io::Result<()> {
        let (bars, tid) = (bars(samples, base), CHART_TIDS + index);
        if !bars.is_empty() {
            self.metadata(tid, metadata::THREAD_NAME, named(format!("{name}: stacks")))?;
        }
        for Bar { name, place, depth, start, end } in bars {
            // Viewers nest slices by time alone, so each lies a little inside its caller.
            let (start, end) = (start + depth * STEP, end.saturating_sub((depth + 1) * STEP));
            let Some(length) = end.checked_sub(start) else { continue };
            let args = Args { origin: Some(place.unwrap_or_default()), ..Args::default() };
            let event = self.event(Phase::Complete, tid, category::STACK, &name, start);
            (self.sink)(&Event {
                dur: Some(Micros::from_nanos(length)),
                args: Some(args),
                ..event
            })?;
        }
        Ok(())
    }
}

/// In the order of their starts, outer before inner.
fn bars(samples: &[Sample], base: TimeBase) -> Vec<Bar> {
    let (mut bars, mut open) = (Vec::<Bar>::new(), Vec::<usize>::new());
    for (index, sample) in
        samples.iter().enumerate().filter(|(_, it)| it.time.end >= base.instant())
    {
        // A sample stands for the time until the next, unless sampling paused.
        let next = samples.get(index + 1).map(|next| next.time.start);
        let end = next.filter(|&next| next <= sample.time.end + 2 * TICK);
        let (start, end) = (
            base.nanos_at(sample.time.start),
            base.nanos_at(end.unwrap_or(sample.time.end + TICK / 2)),
        );

        let functions = sample.stack.frames().iter().rev().map(|frame| {
            let place =
                frame.file.as_ref().zip(frame.line).map(|(file, line)| format!("{file}:{line}"));
            (frame.function.clone(), place.or_else(|| frame.library.clone()))
        });
        let wait = sample.wait.as_ref().map(|wait| (format!("blocked {wait}"), None));
        let mut depth = 0;
        for (name, place) in functions.chain(wait) {
            match open.get(depth).map(|&bar| &mut bars[bar]) {
                Some(bar) if bar.name == name && bar.end == start => bar.end = end,
                _ => {
                    open.truncate(depth);
                    open.push(bars.len());
                    bars.push(Bar { name, place, depth: depth as u64, start, end });
                }
            }
            depth += 1;
        }
        open.truncate(depth);
    }
    bars
}
