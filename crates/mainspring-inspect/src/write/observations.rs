//! Writes what was seen of a thread, as metadata that only `report` reads.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use mainspring_sample::{Observations, Stack};

use super::Writer;
use super::layout::TimeBase;
use crate::format::{Args, Micros, Observation, Sample, Usage, metadata};

impl Writer<'_> {
    pub(super) fn observations(
        &mut self,
        tid: u32,
        seen: &Observations,
        base: TimeBase,
    ) -> io::Result<()> {
        let mut write = |seen| {
            let args = Args { seen: Some(Box::new(seen)), ..Args::default() };
            self.metadata(tid, metadata::OBSERVATION, args)
        };
        let during = |time: &Range<Instant>| Observation {
            time_us: Some([time.start, time.end].map(|it| base.micros_at(it))),
            ..Observation::default()
        };
        let micros = |length: Duration| Micros::from_nanos(length.as_nanos() as u64);

        for stop in &seen.stops {
            write(Observation { stopped: true, ..during(stop) })?;
        }
        for usage in &seen.usage {
            let entry = Usage {
                running_us: micros(usage.running),
                waiting_for_core_us: micros(usage.waiting_for_core),
                minor_faults: usage.minor_faults,
                major_faults: usage.major_faults,
                idle: usage.is_idle,
            };
            write(Observation { usage: Some(entry), ..during(&usage.time) })?;
        }
        for contention in &seen.contention {
            write(Observation {
                core_users: Some(contention.users.clone()),
                ..during(&contention.time)
            })?;
        }

        Stack::resolve(seen.samples.iter().map(|sample| &sample.stack));
        let (mut frames, mut stacks) = (HashMap::new(), HashMap::new());
        for sample in &seen.samples {
            let mut numbers = Vec::new();
            for frame in sample.stack.frames() {
                if !frames.contains_key(frame) {
                    frames.insert(frame, frames.len());
                    write(Observation {
                        frame: Some((&**frame).into()),
                        ..Observation::default()
                    })?;
                }
                numbers.push(frames[frame]);
            }
            if !stacks.contains_key(&numbers) {
                stacks.insert(numbers.clone(), stacks.len());
                write(Observation { stack: Some(numbers.clone()), ..Observation::default() })?;
            }
            let blocked_on = sample.wait.as_ref().map(ToString::to_string);
            let entry = Sample { stack: stacks[&numbers], count: sample.count, blocked_on };
            write(Observation { sample: Some(entry), ..during(&sample.time) })?;
        }
        Ok(())
    }
}
