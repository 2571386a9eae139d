//! The stalls of each program, summed by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use mainspring_sample::{Causes, TimeText};
use mainspring_watch::Stretch;

use crate::styled::Line;
use crate::styled::Style::{Bad, Faint, Plain, Strong};
use crate::words;

/// How many causes of a program are printed, and how many are told apart.
const SHOWN: usize = 20;
const MOST_CAUSES: usize = 10_000;

#[derive(Default)]
pub struct Summary(BTreeMap<(u32, String), Program>);

#[derive(Default)]
struct Program {
    launch: Duration,
    causes: HashMap<String, Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    count: usize,
    total: Duration,
    longest: Duration,
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            total: self.total + other.total,
            longest: self.longest.max(other.longest),
        }
    }
}

impl Summary {
    pub fn add_launch(&mut self, launch: &Stretch) {
        // With no loop, "no stall" would mislead.
        if !launch.is_open {
            self.program(launch).launch = launch.time.end - launch.time.start;
        }
    }

    pub fn add_stall(&mut self, stall: &Stretch) {
        let (causes, time) = (&mut self.program(stall).causes, stall.time.end - stall.time.start);
        let cause = Some(cause(&stall.observations.causes(stall.time.clone())))
            .filter(|it| causes.len() < MOST_CAUSES || causes.contains_key(it));
        let sum = causes.entry(cause.unwrap_or_else(|| "other causes".to_owned())).or_default();
        *sum = sum.plus(Sum { count: 1, total: time, longest: time });
    }

    pub fn lines(&self, stall_ms: u64) -> Vec<Line> {
        self.0.iter().flat_map(|((_, name), program)| program.lines(name, stall_ms)).collect()
    }

    fn program(&mut self, stretch: &Stretch) -> &mut Program {
        self.0.entry((stretch.pid, stretch.program.clone())).or_default()
    }
}

impl Program {
    fn lines(&self, name: &str, stall_ms: u64) -> Vec<Line> {
        let mut rows: Vec<_> = self.causes.iter().map(|(it, &sum)| (it.clone(), sum)).collect();
        rows.sort_by_key(|(_, sum)| Reverse(sum.total));
        let sum = |rows: &[(_, Sum)]| rows.iter().fold(Sum::default(), |all, it| all.plus(it.1));
        if rows.len() > SHOWN {
            let rest = rows.split_off(SHOWN);
            rows.push((words::count(rest.len(), "other cause"), sum(&rest)));
        }
        let title = Line::of(Strong, name)
            .and(Plain, format_args!(": launched in {}, then ", TimeText(self.launch)));
        let title = match sum(&rows) {
            Sum { count: 0, .. } => {
                title.and(Plain, format_args!("no stall of {stall_ms} ms or more"))
            }
            Sum { count, total, .. } => title.and(Bad, words::count(count, "stall")).and(
                Plain,
                format_args!(" of {stall_ms} ms or more, together {}", TimeText(total)),
            ),
        };
        let heading =
            (!rows.is_empty()).then(|| Line::of(Faint, "    total  stalls   longest  cause"));
        let row = |(cause, Sum { count, total, longest }): &(String, Sum)| {
            let [total, longest] = [total, longest].map(|it| TimeText(*it).to_string());
            Line::of(Plain, format_args!("{total:>9} {count:>7} {longest:>9}  {cause}"))
        };
        [Line::default(), title].into_iter().chain(heading).chain(rows.iter().map(row)).collect()
    }
}

/// A stall's sentence, without what differs between two stalls of one cause.
fn cause(Causes { split, blocked_on, function, .. }: &Causes) -> String {
    let what = match (split, blocked_on) {
        (None, _) => "not measured".to_owned(),
        (Some(split), _) if split.is_starved() => return "waited for a CPU core".to_owned(),
        (Some(split), _) if split.running >= split.blocked => "ran".to_owned(),
        (_, Some(wait)) => format!("blocked {wait}"),
        (_, None) => "blocked".to_owned(),
    };
    function.iter().fold(what, |what, frame| format!("{what}, in {}", frame.function))
}
