//! `mainspring dump`

use std::sync::Arc;

use anyhow::Result;
use mainspring_inspect::__command::protocol::{self, Loop, Pending, Reason, Thread};
use serde_json::json;

use crate::exit::Answer;
use crate::output::Output;
use crate::report::text;
use crate::state::{self, in_progress, lasting};
use crate::styled::Line;
use crate::styled::Style::{Faint, Origin, Plain, Strong};
use crate::target::{self, Target};
use crate::words::{self, time};

/// Anything that lasts longer has no limit worth telling.
const YEAR_MS: f64 = 365.0 * 24.0 * 3.6e6;

/// Show each loop's mode, its open scenes, and its pending work with the reason why it waits
///
/// Of a loop that is stuck, it shows what is running, why, and the stacks of all threads.
#[derive(clap::Args)]
pub struct Dump {
    #[command(flatten)]
    target: Target,

    /// How long to wait for a busy loop to list its pending work
    #[arg(long, value_name = "MS", default_value_t = 1000, value_parser = target::timeout_parser())]
    timeout: u64,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Dump {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        let client = self.target.find()?;
        let loops = client.dump(self.timeout)?;
        if self.json {
            output.json(&json!({ "pid": client.pid, "loops": loops }))?;
        } else {
            output.styled(loops.iter().map(describe).collect::<Vec<_>>().join(&Line::default()))?;
        }
        Ok(Answer::Yes)
    }
}

fn describe(inspected: &Loop<protocol::Dump>) -> Vec<Line> {
    let Loop { thread, name, running, details: dump, .. } = inspected;
    let title = Line::of(Strong, format_args!("Loop {name}"))
        .and(Plain, format_args!(", thread {thread}: "));
    let mut lines = vec![title.then(state::describe(inspected.state()))];
    let mut add = |label: &str, rest: Line| {
        lines.push(Line::of(Faint, format_args!("  {label:9}")).then(rest));
    };

    running.iter().for_each(|each| add("running", in_progress(each)));
    dump.cause.iter().for_each(|cause| add("cause", Line::of(Strong, cause)));
    if let Some(barrier) = &dump.barrier {
        add("barrier", lasting("standing", &barrier.origin, barrier.age_ms));
    }
    for scene in &dump.scenes {
        let left =
            (scene.left_ms < YEAR_MS).then(|| format!(", at most {} more", time(scene.left_ms)));
        add(
            "scene",
            lasting(&scene.name, &scene.origin, scene.age_ms).and(Plain, left.unwrap_or_default()),
        );
    }
    dump.holds.iter().for_each(|hold| add("held", lasting(&hold.kind, &hold.origin, hold.age_ms)));
    for group in &dump.offloads {
        let noun = if group.urgent { "urgent offload" } else { "offload" };
        let what = format!("{}: {}", group.state, words::count(group.count, noun));
        add("pool", lasting(what, &group.origin, group.age_ms));
    }
    if dump.unlisted_offloads > 0 {
        add("pool", Line::of(Plain, format_args!("queued: {} more", dump.unlisted_offloads)));
    }
    for sender in &dump.senders {
        let what = format!("thread {} waits for room to send", sender.thread);
        add("sender", lasting(what, &sender.origin, sender.age_ms));
    }
    match dump.pending.as_deref() {
        None => add("pending", Line::of(Plain, "unknown: the loop did not answer in time")),
        Some([]) => add("pending", Line::of(Plain, "nothing")),
        Some(pending) => lines.extend(by_reason(pending, dump.mode.as_ref())),
    }
    if dump.unlisted > 0 {
        lines.push(Line::of(Faint, format_args!("  and {} more, not looked at", dump.unlisted)));
    }
    lines.extend(dump.threads.iter().flat_map(stack_of));
    lines
}

fn stack_of(Thread { thread, name, blocked_on, frames }: &Thread) -> Vec<Line> {
    let state = blocked_on.as_ref().map_or("running".to_owned(), |it| format!("blocked {it}"));
    let title = Line::of(Strong, format_args!("  Thread {name}"))
        .and(Plain, format_args!(", {thread}: {state}"));
    let frames: Vec<_> = frames.iter().map(|frame| Arc::new(frame.clone().into())).collect();
    [Line::default(), title].into_iter().chain(text::stack(&frames)).collect()
}

fn by_reason(pending: &[Pending], mode: Option<&String>) -> Vec<Line> {
    let amounts: Vec<_> = pending.iter().map(|it| words::count(it.count, &it.kind)).collect();
    let (amounts, origins) =
        (words::widest(&amounts), words::widest(pending.iter().map(|it| &it.origin)));
    let row = |work: &Pending| {
        Line::of(Plain, format_args!("    {:amounts$}  ", words::count(work.count, &work.kind)))
            .and(Origin, format_args!("{:origins$}", work.origin))
            .and(Plain, format_args!("  {}", remarks(work, mode).join("; ")))
    };
    let groups = pending.chunk_by(|a, b| (&a.reason, &a.held_by) == (&b.reason, &b.held_by));
    groups
        .flat_map(|group| {
            [Line::default(), reason(&group[0])].into_iter().chain(group.iter().map(row))
        })
        .collect()
}

fn reason(work: &Pending) -> Line {
    let (reason, culprit) = match &work.reason {
        Reason::Barrier => ("Behind a barrier", "posted at"),
        Reason::Mode => ("Not in this mode", "entered at"),
        Reason::Scene => ("Held by a scene", "opened at"),
        Reason::Busy => ("Ready, but the loop has not got to it", "in"),
        Reason::NotDue => ("Not due", "because of"),
        Reason::Other(unknown) => (unknown.as_str(), "because of"),
    };
    let line = Line::of(Strong, format_args!("  {reason}"));
    match &work.held_by {
        Some(origin) => line.and(Plain, format_args!(", {culprit} ")).and(Origin, origin),
        None => line,
    }
}

fn remarks(work: &Pending, mode: Option<&String>) -> Vec<String> {
    let due = work.due_in_ms.filter(|&wait| wait < YEAR_MS).map(|wait| match wait {
        ..=0.0 => format!("overdue by {}", time(wait.abs())),
        _ if work.kind == "job" => format!("runs within {}", time(wait)),
        _ => format!("due in {}", time(wait)),
    });
    let modes = mode.filter(|mode| !work.modes.contains(mode)).map(|_| match &work.modes[..] {
        [] => "is in no mode".to_owned(),
        modes => format!("runs only in {}", modes.join(", ")),
    });
    let label = work.label.as_ref().map(|label| format!("\"{label}\""));
    let via = work.via.as_ref().map(|via| format!("waits on the {via}"));
    [label, via, due, modes].into_iter().flatten().collect()
}
