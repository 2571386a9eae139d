//! `mainspring report`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use mainspring_inspect::__command::{
    self as inspect, Blame, Incident, IncidentKind, LoopReport, Share, Timeline,
};

use crate::chart::{self, Chart};
use crate::exit::Answer;
use crate::output::Output;
use crate::styled::Style::{Bad, Faint, Origin, Plain, Strong};
use crate::styled::{self, Line};
use crate::words;

const CHART_ROWS: usize = 4;
/// How many lines of an incident are named. The rest are summed.
const NAMED: usize = 5;
/// A row with less of an incident's time is left out.
const LEAST_PERCENT: f64 = 1.0;
/// More incidents would scroll the chart and the worst of them out of sight.
const WORST_IN_TERMINAL: usize = 3;

/// Say which lines made the frames of a trace late, and which stalled the loop
///
/// A frame's time runs from its target to its end, and it is late if that is after the next
/// boundary. A line is charged only its own time, without any run that it nested.
#[derive(clap::Args)]
pub struct Report {
    /// A file from `mainspring trace` or the program's own `write_trace`, or - for standard input
    file: PathBuf,

    /// Count a callback that keeps the thread this long as a stall
    #[arg(long, value_name = "MS", default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    stall: u64,

    /// Show the N worst late frames and stalls of each loop, and sum the rest [default: 3 in a terminal, or all]
    #[arg(long, value_name = "N")]
    worst: Option<usize>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Report {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        if let Some(pid) = self.mistaken_pid() {
            bail!(
                "there is no file {pid}; to report on a running program, first \
                 save its trace with `mainspring trace {pid}`"
            );
        }
        let timeline = read(&self.file)?;
        let mut report = inspect::Report::new(&timeline, self.stall);
        let is_for_screen = !self.json && io::stdout().is_terminal();
        let worst =
            self.worst.unwrap_or(if is_for_screen { WORST_IN_TERMINAL } else { usize::MAX });
        if self.json {
            report.loops.iter_mut().for_each(|of_loop| of_loop.incidents.truncate(worst));
            output.json(&report)?;
            return Ok(Answer::Yes);
        }

        let inspect::Report { pid, name, loops } = report;
        output.styled([Line::of(Strong, name).and(Plain, format_args!(", pid {pid}"))])?;
        for of_loop in &loops {
            output.styled(self.overview(of_loop))?;
            output.styled(of_loop.incidents.iter().take(worst).flat_map(describe))?;
            let all = of_loop.incidents.len();
            if all > worst {
                let rest = Blame::sum(of_loop.incidents[worst..].iter().map(|it| &it.blame));
                let title = Line::of(Bad, format_args!("{} more", all - worst))
                    .and(Plain, format_args!(", together {}", words::time(rest.time_ms)))
                    .and(Faint, format_args!("; --worst {all} shows each"));
                output.styled(paragraph(title, &rest))?;
            }
        }
        Ok(Answer::Yes)
    }

    /// The commands for a running program take its id where this takes a file.
    fn mistaken_pid(&self) -> Option<u32> {
        let number = self.file.to_str()?.parse().ok();
        number.filter(|_| cfg!(unix) && matches!(self.file.try_exists(), Ok(false)))
    }

    fn overview(&self, of_loop: &LoopReport<'_>) -> Vec<Line> {
        let LoopReport { name, lost, start_ms, end_ms, ref frames, .. } = *of_loop;
        let mut title = Line::of(Strong, format_args!("Loop {name}"))
            .and(Plain, format_args!(": {}", words::time(end_ms - start_ms)));
        if lost > 0 {
            title = title.and(Faint, format_args!(", after {lost} records that were overwritten"));
        }
        let summary = chart::summary(frames).and(Plain, "; ");
        let summary = match of_loop.stalls {
            0 => summary.and(Plain, "no stall"),
            stalls => summary.and(Bad, words::count(stalls, "stall")),
        };
        let summary = summary.and(Plain, format_args!(" of {} ms or more", self.stall));

        let (width, ends) = (styled::screen_size().0, [start_ms, end_ms].map(instant));
        let chart = Chart { frames, span_ms: start_ms..end_ms, ends, width, rows: CHART_ROWS };
        let gap = (!frames.is_empty()).then(Line::default);
        [Line::default(), title, summary].into_iter().chain(gap).chain(chart.draw()).collect()
    }
}

/// Reads standard input for `-`.
fn read(path: &Path) -> Result<Timeline> {
    if path == Path::new("-") {
        return Ok(inspect::read_trace(&mut io::stdin().lock(), "standard input")?);
    }
    let name = path.display().to_string();
    let mut file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    Ok(inspect::read_trace(&mut file, &name)?)
}

fn instant(millis: f64) -> String {
    format!("{:.3} s", millis / 1e3)
}

fn describe(incident: &Incident<'_>) -> Vec<Line> {
    let (at, time) = (instant(incident.at_ms), words::time(incident.blame.time_ms));
    let mut title = match incident.kind {
        IncidentKind::Stall => Line::of(Bad, "Stall").and(Plain, format_args!(" at {at}: {time}")),
        IncidentKind::LateFrame { late_by_ms, .. } => Line::of(Bad, "Late frame").and(
            Plain,
            format_args!(" at {at}: {time}, {} past its deadline", words::time(late_by_ms)),
        ),
    };
    if incident.open {
        title = title.and(Bad, ", and still running");
    }
    paragraph(title, &incident.blame)
}

fn paragraph(title: Line, blame: &Blame<'_>) -> Vec<Line> {
    let is_notable = |millis: f64| 100.0 * millis / blame.time_ms >= LEAST_PERCENT;
    let notable = blame.lines.iter().take(NAMED).take_while(|share| is_notable(share.self_ms));
    let (named, rest) = blame.lines.split_at(notable.count());
    let width = words::widest(named.iter().map(|share| &share.site.origin));
    let name = |share: &Share<'_>| {
        let origin = Line::of(Origin, &share.site.origin);
        let padding = width.saturating_sub(share.site.origin.chars().count());
        (share.self_ms, origin.and(Plain, format_args!("{:padding$}  ", "")).then(work(share)))
    };
    let mut rows: Vec<_> = named.iter().map(name).collect();
    if blame.outside_ms > 0.0 {
        rows.push((blame.outside_ms, Line::of(Faint, "outside any recorded run")));
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    }
    if !rest.is_empty() {
        let others = Line::of(Faint, words::count(rest.len(), "other line"));
        rows.push((rest.iter().map(|share| share.self_ms).sum(), others));
    }
    rows.retain(|&(millis, _)| is_notable(millis));

    let row = |(millis, what): (f64, Line)| {
        let percent = 100.0 * millis / blame.time_ms;
        Line::of(Plain, format_args!("{:>9} {percent:3.0}%  ", words::time(millis))).then(what)
    };
    [Line::default(), title].into_iter().chain(rows.into_iter().map(row)).collect()
}

fn work(share: &Share<'_>) -> Line {
    let line = match (&share.site.mode, share.calls) {
        (Some(mode), _) if mode == "default" => Line::of(Faint, "between callbacks"),
        (Some(mode), _) => Line::of(Faint, format_args!("between callbacks, in mode {mode}")),
        (None, 1) => Line::of(Plain, &share.site.kind),
        (None, calls) => Line::of(Plain, words::count(calls, &share.site.kind)),
    };
    match share.stall_ms {
        Some(stall) => {
            line.and(Plain, ", ").and(Bad, format_args!("a stall of {}", words::time(stall)))
        }
        None => line,
    }
}
