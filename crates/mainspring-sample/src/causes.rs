//! Why a stretch of a thread's time took as long as it did.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::observations::{Observations, Sample, overlap, touching};
use crate::stack::{Frame, Stack};

/// A page fault takes from a quarter of a microsecond up, so this many are a cause in themselves.
const MANY_FAULTS_A_SECOND: f64 = 50_000.0;
/// How many users of the cores a sentence names.
const NAMED_USERS: usize = 3;

/// Why a stretch of a thread's time took as long as it did.
///
/// It displays as one sentence, such as `blocked 310.0 ms opening preview.fifo, in open_preview
/// (src/ui.rs:88)`, or as nothing if nothing is known.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Causes {
    /// Where the time went, if that was measured.
    pub split: Option<Split>,
    /// What the thread was most often seen blocked on.
    pub blocked_on: Option<String>,
    /// Who had the cores if it waited for one, each with how many it kept busy. Busiest first.
    pub core_users: Vec<(String, f64)>,
    /// Its stacks, each with its number of samples. Commonest first.
    pub stacks: Vec<(Stack, u64)>,
    /// The innermost of the program's own functions that most samples of the main cause were in.
    pub function: Option<Frame>,
}

/// A stretch of a thread's time, by what the thread did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// On a core.
    pub running: Duration,
    /// Ready to run, with no core free.
    pub waiting_for_core: Duration,
    /// Waiting for anything else. Time in which the process was stopped is left out.
    pub blocked: Duration,
    /// The page faults that read no disk.
    pub minor_faults: u64,
    /// Those that did.
    pub major_faults: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    WaitingForCore,
    Blocked,
}

impl Split {
    fn main_state(&self) -> (State, Duration) {
        let states = [
            (State::Blocked, self.blocked),
            (State::WaitingForCore, self.waiting_for_core),
            (State::Running, self.running),
        ];
        states.into_iter().max_by_key(|&(_, time)| time).expect("there are three")
    }

    /// Whether the thread waited for a core longer than it did anything else.
    pub fn is_starved(&self) -> bool {
        self.main_state().0 == State::WaitingForCore
    }
}

impl Observations {
    /// Explains `window`. It may read the files of the stacks' functions.
    pub fn causes(&self, window: Range<Instant>) -> Causes {
        let samples = touching(&self.samples, &window, |it| &it.time);
        let mut samples: Vec<_> = samples.map(|it| (it, count_in(it, &window))).collect();
        samples.retain(|&(_, count)| count > 0);
        Stack::resolve(samples.iter().map(|(sample, _)| &sample.stack));

        let split = self.split(&window);
        let waits = samples.iter().filter_map(|(it, n)| Some((it.wait.as_ref()?.to_string(), *n)));
        let blocked_on = tally(waits).into_iter().next().map(|(text, _)| text);
        let is_blocked = split.is_some_and(|it| it.main_state().0 == State::Blocked);
        let of_main_cause = samples.iter().filter(|(sample, _)| {
            sample.wait.as_ref().map(ToString::to_string).as_ref()
                == blocked_on.as_ref().filter(|_| is_blocked)
        });
        let function = culprit(of_main_cause.map(|(it, n)| (it.stack.frames(), *n)).collect());
        let stacks = tally(samples.iter().map(|(sample, count)| (sample.stack.frames(), *count)));
        let has_waited = split.is_some_and(|it| it.waiting_for_core >= Duration::from_millis(1));
        Causes {
            split,
            blocked_on,
            core_users: if has_waited { self.core_users(&window) } else { Vec::new() },
            stacks: stacks.into_iter().map(|(it, n)| (it.iter().cloned().collect(), n)).collect(),
            function,
        }
    }

    /// None unless most of the window was measured.
    fn split(&self, window: &Range<Instant>) -> Option<Split> {
        let (mut split, mut measured) = (Split::default(), Duration::ZERO);
        for usage in touching(&self.usage, window, |it| &it.time) {
            let (inside, length) =
                (overlap(&usage.time, window), usage.time.end - usage.time.start);
            if inside.is_zero() {
                continue;
            }
            let share = inside.div_duration_f64(length);
            let waiting = usage.waiting_for_core.min(length);
            let waiting = match usage.is_idle {
                true => overlap(&(usage.time.end - waiting..usage.time.end), window),
                false => waiting.mul_f64(share),
            };
            split.waiting_for_core += waiting;
            split.running += usage.running.mul_f64(share).min(inside.saturating_sub(waiting));
            let add = |sum: u64, faults: u64| sum.saturating_add((faults as f64 * share) as u64);
            split.minor_faults = add(split.minor_faults, usage.minor_faults);
            split.major_faults = add(split.major_faults, usage.major_faults);
            measured += inside;
        }
        let length = window.end - window.start;
        if measured * 2 <= length {
            return None;
        }
        let scale = length.div_duration_f64(measured);
        split.running = split.running.mul_f64(scale);
        split.waiting_for_core = split.waiting_for_core.mul_f64(scale);
        split.blocked =
            length.saturating_sub(split.running + split.waiting_for_core + self.stopped(window));
        Some(split)
    }

    fn core_users(&self, window: &Range<Instant>) -> Vec<(String, f64)> {
        let (mut users, mut total) = (BTreeMap::<_, f64>::new(), 0.0);
        for contention in touching(&self.contention, window, |it| &it.time) {
            let weight = overlap(&contention.time, window).as_secs_f64();
            total += weight;
            for (name, cores) in contention.users.iter().filter(|_| weight > 0.0) {
                *users.entry(name).or_default() += cores * weight;
            }
        }
        let mut users: Vec<_> = users.into_iter().map(|(it, n)| (it.clone(), n / total)).collect();
        users.sort_by(|a, b| b.1.total_cmp(&a.1));
        users
    }
}

fn count_in(sample: &Sample, window: &Range<Instant>) -> u64 {
    if sample.time.is_empty() {
        return sample.count.into();
    }
    let share = overlap(&sample.time, window).div_duration_f64(sample.time.end - sample.time.start);
    (f64::from(sample.count) * share).round() as u64
}

/// The sum for each key, greatest first.
fn tally<K: Ord>(counts: impl Iterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut sums = BTreeMap::new();
    counts.for_each(|(key, count)| *sums.entry(key).or_default() += count);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, sum)| Reverse(sum));
    sums
}

/// Goes inward from the callback for as long as one function has over half of the samples.
fn culprit(stacks: Vec<(&[Arc<Frame>], u64)>) -> Option<Frame> {
    let total: u64 = stacks.iter().map(|(_, count)| count).sum();
    let inside_callback = |is_wanted: fn(&Frame) -> bool| {
        let paths = stacks.iter().map(|&(frames, count)| {
            let frames = frames.iter().map(|it| &**it).take_while(|it| !it.is_dispatch());
            (frames.filter(|it| is_wanted(it)).collect::<Vec<_>>(), count)
        });
        paths.collect::<Vec<_>>()
    };
    // Without debug information, the program's function may be inlined into the runtime's.
    let paths = [inside_callback(|it| !it.is_runtime()), inside_callback(|_| true)];
    paths.iter().find_map(|paths| {
        // For each function: its samples, and how far it is from the innermost frame in them.
        let mut functions = BTreeMap::<&str, (u64, u64)>::new();
        for (path, count) in paths {
            let mut seen = BTreeMap::new();
            path.iter()
                .zip(0..)
                .for_each(|(it, depth)| _ = seen.entry(&*it.function).or_insert(depth));
            for (function, depth) in seen {
                let sums = functions.entry(function).or_default();
                *sums = (sums.0 + count, sums.1 + depth * count);
            }
        }
        functions.retain(|_, (samples, _)| *samples * 2 > total);
        let distance = |(samples, depths): (u64, u64)| depths as f64 / samples as f64;
        let (function, _) =
            functions.into_iter().min_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))?;
        let lines = paths.iter().filter_map(|(path, count)| {
            Some((*path.iter().find(|it| it.function == function)?, *count))
        });
        tally(lines).first().map(|&(frame, _)| frame.clone())
    })
}

impl fmt::Display for Causes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(split) = self.split else {
            return self.function.iter().try_for_each(|function| write!(f, "ran in {function}"));
        };
        let (state, time) = split.main_state();
        match state {
            State::WaitingForCore => {
                write!(f, "spent {} waiting for a CPU core", TimeText(time))?;
                let users = self.core_users.iter().take(NAMED_USERS);
                let users: Vec<_> = users.map(|(name, _)| &**name).collect();
                // The function is where the thread happened to be, and not to blame.
                return match users.is_empty() {
                    true => Ok(()),
                    false => write!(f, ", behind {}", users.join(", ")),
                };
            }
            State::Blocked => {
                write!(f, "blocked {}", TimeText(time))?;
                self.blocked_on.iter().try_for_each(|wait| write!(f, " {wait}"))?;
            }
            State::Running => {
                write!(f, "ran {}", TimeText(time))?;
                let faults = split.minor_faults.saturating_add(split.major_faults);
                if faults as f64 > time.as_secs_f64().max(0.002) * MANY_FAULTS_A_SECOND {
                    write!(f, " with {faults} page faults")?;
                }
            }
        }
        self.function.iter().try_for_each(|function| write!(f, ", in {function}"))
    }
}

/// Displays a length of time in the unit that suits it, to about three digits.
#[derive(Clone, Copy, Debug)]
pub struct TimeText(pub Duration);

impl fmt::Display for TimeText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.as_nanos() as f64 / 1e6;
        match millis {
            ..0.9995 => write!(f, "{:.0} µs", millis * 1e3),
            ..999.95 => write!(f, "{millis:.1} ms"),
            ..99_995.0 => write!(f, "{:.2} s", millis / 1e3),
            ..6e6 => write!(f, "{:.1} min", millis / 6e4),
            _ => write!(f, "{:.1} h", millis / 3.6e6),
        }
    }
}
