//! What has been seen of one thread.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::TICK;
use crate::meter::Reading;
use crate::stack::Stack;
use crate::wait::Wait;

/// What has been seen of one thread. Each list is in the order of time, and may have gaps.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    /// How it spent its time.
    pub usage: Vec<Usage>,
    /// Where it was.
    pub samples: Vec<Sample>,
    /// Who ran while it waited for a core.
    pub contention: Vec<Contention>,
    /// When the whole process was stopped.
    pub stops: Vec<Range<Instant>>,
    /// What could not be seen and why, as sentences.
    pub missing: Vec<String>,
}

/// How a thread spent the time between two readings. For the rest of that time it was blocked.
#[derive(Clone, Debug)]
pub struct Usage {
    /// From one reading to the next.
    pub time: Range<Instant>,
    /// On a core.
    pub running: Duration,
    /// Ready to run, with no core free.
    pub waiting_for_core: Duration,
    /// The page faults that read no disk.
    pub minor_faults: u64,
    /// Those that did.
    pub major_faults: u64,
    /// Whether the thread was idle, so that any wait for a core came at the end, as it woke.
    pub is_idle: bool,
}

/// Where a thread was seen, once or several times in a row.
#[derive(Clone, Debug)]
pub struct Sample {
    /// From the first time to the last.
    pub time: Range<Instant>,
    /// How many times.
    pub count: u32,
    /// Its stack.
    pub stack: Stack,
    /// What it was blocked on, unless it was running.
    pub wait: Option<Wait>,
}

/// Who had the cores, about the time that a thread waited for one.
#[derive(Clone, Debug)]
pub struct Contention {
    /// The time that it stands for.
    pub time: Range<Instant>,
    /// Threads of the same process and other processes, each with how many cores it kept busy.
    /// Those of one name are summed.
    pub users: Vec<(String, f64)>,
}

impl Usage {
    /// From two readings of one thread.
    pub fn between(from: &Reading, to: &Reading) -> Self {
        let length = to.time - from.time;
        let running = to.running.saturating_sub(from.running).min(length);
        let waiting_for_core = match to.sleeps {
            // It never blocked, so a hypervisor had the core for any time that the kernel missed.
            Some(_) if to.sleeps == from.sleeps => length - running,
            _ => to.waiting_for_core.saturating_sub(from.waiting_for_core).min(length - running),
        };
        Self {
            time: from.time..to.time,
            running,
            waiting_for_core,
            minor_faults: to.minor_faults.saturating_sub(from.minor_faults),
            major_faults: to.major_faults.saturating_sub(from.major_faults),
            is_idle: false,
        }
    }
}

impl Observations {
    /// Moves later observations to the end of these.
    pub fn append(&mut self, later: Self) {
        self.usage.extend(later.usage);
        later.samples.into_iter().for_each(|sample| self.add_sample(sample));
        self.contention.extend(later.contention);
        self.stops.extend(later.stops);
        later.missing.into_iter().for_each(|sentence| self.add_missing(sentence));
    }

    /// One that goes on from the last is joined to it, so that a long wait takes no room.
    pub(crate) fn add_sample(&mut self, sample: Sample) {
        match self.samples.last_mut() {
            Some(last)
                if sample.wait.is_some()
                    && (&last.wait, last.time.end) == (&sample.wait, sample.time.start) =>
            {
                (last.time.end, last.count) =
                    (sample.time.end, last.count.saturating_add(sample.count));
            }
            _ => self.samples.push(sample),
        }
    }

    /// Notes what could not be seen, unless that has been said.
    pub fn add_missing(&mut self, sentence: String) {
        if !self.missing.contains(&sentence) {
            self.missing.push(sentence);
        }
    }

    /// Makes the samples fewer, by up to half. Each that stays counts for a neighbour too, so a long
    /// stall keeps samples from its whole length.
    pub fn thin_samples(&mut self) {
        thin(
            &mut self.samples,
            |it| it.count.into(),
            |kept, next| {
                let is_near = next.time.start - kept.time.end <= TICK * 16;
                if is_near {
                    let (time, count) =
                        (kept.time.start..next.time.end, kept.count.saturating_add(next.count));
                    let heavier = if next.count > kept.count { next } else { &*kept };
                    *kept = Sample { time, count, ..heavier.clone() };
                }
                is_near
            },
        );
    }

    /// Makes the entries of usage fewer, by up to half, and keeps their sums.
    pub fn thin_usage(&mut self) {
        thin(
            &mut self.usage,
            |it| (it.time.end - it.time.start).as_micros() as u64,
            |kept, next| {
                let is_next = kept.time.end == next.time.start;
                if is_next {
                    (kept.time.end, kept.is_idle) = (next.time.end, false);
                    kept.running += next.running;
                    kept.waiting_for_core += next.waiting_for_core;
                    kept.minor_faults += next.minor_faults;
                    kept.major_faults += next.major_faults;
                }
                is_next
            },
        );
    }

    /// A copy of those that end at `since` or later.
    pub fn since(&self, since: Instant) -> Self {
        fn tail<T: Clone>(all: &[T], is_old: impl Fn(&T) -> bool) -> Vec<T> {
            all[all.partition_point(is_old)..].to_vec()
        }
        Self {
            usage: tail(&self.usage, |it| it.time.end < since),
            samples: tail(&self.samples, |it| it.time.end < since),
            contention: tail(&self.contention, |it| it.time.end < since),
            stops: tail(&self.stops, |it| it.end < since),
            missing: self.missing.clone(),
        }
    }

    /// Leaves out what the thread waited on by name (paths, network addresses and child programs),
    /// and the folders of source files.
    pub fn redact(&mut self) {
        Stack::resolve(self.samples.iter().map(|sample| &sample.stack));
        for sample in &mut self.samples {
            sample.stack = sample.stack.redacted();
            sample.wait = sample.wait.as_ref().map(Wait::redacted);
        }
    }

    /// For how much of `window` the process was stopped.
    pub fn stopped(&self, window: &Range<Instant>) -> Duration {
        touching(&self.stops, window, |it| it).map(|stop| overlap(stop, window)).sum()
    }
}

/// Those of a list in the order of time that touch `window`.
pub(crate) fn touching<'a, T>(
    all: &'a [T],
    window: &Range<Instant>,
    time: fn(&T) -> &Range<Instant>,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let Range { start, end } = *window;
    let first = all.partition_point(|it| time(it).end < start);
    all[first..].iter().take_while(move |it| time(it).start <= end)
}

pub(crate) fn overlap(a: &Range<Instant>, b: &Range<Instant>) -> Duration {
    a.end.min(b.end) - a.start.max(b.start)
}

/// Joins pairs of neighbours, but not those that weigh much more than most.
fn thin<T>(all: &mut Vec<T>, weight: fn(&T) -> u64, join: fn(&mut T, &T) -> bool) {
    let limit = 2 * all.iter().map(weight).sum::<u64>() / all.len().max(1) as u64;
    let mut has_joined = false;
    all.dedup_by(|next, kept| {
        has_joined = !has_joined && weight(kept).max(weight(next)) <= limit && join(kept, next);
        has_joined
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Frame;

    #[test]
    fn a_stall_that_is_thinned_again_and_again_keeps_its_proportions() {
        let stack = |name: &str| -> Stack {
            let frame = Frame { function: name.into(), file: None, line: None, library: None };
            [Arc::new(frame)].into_iter().collect()
        };
        let (start, mut seen) = (Instant::now(), Observations::default());
        for tick in 0..20_000 {
            let (time, name) = (start + TICK * tick, if tick < 5000 { "first" } else { "rest" });
            seen.add_sample(Sample { time: time..time, count: 1, stack: stack(name), wait: None });
            if seen.samples.len() == 256 {
                seen.thin_samples();
                assert!(seen.samples.len() < 224);
            }
        }
        let stacks = seen.causes(start..start + TICK * 20_000).stacks;
        assert_eq!(stacks[0].1 + stacks[1].1, 20_000);
        assert!((4700..5300).contains(&stacks[1].1), "{}", stacks[1].1);
    }
}
