//! What a watchdog says.

use std::fmt;
use std::time::Duration;

use mainspring_sample::{Causes, TimeText};

use crate::ring::{Pending, Record};

/// How many lines of each list a report displays.
const SHOWN: usize = 5;
/// How many functions of a stack it displays.
const SHOWN_FRAMES: usize = 12;

/// A [`Watchdog`](super::Watchdog)'s finding. It displays as a few lines, fit for a log.
///
/// The `causes` are empty unless the loop has an inspector, or another recorder that samples stacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Report {
    /// A callback has overrun the threshold, and is still running.
    #[non_exhaustive]
    Stalled {
        /// The callback.
        callback: Record,
        /// How long it has held the thread so far.
        elapsed: Duration,
        /// Up to 16 callbacks that ran before it, oldest first.
        before: Vec<Record>,
        /// What the thread has been doing.
        causes: Causes,
    },
    /// A callback that overran has returned, or has nested a run. This follows its
    /// [`Stalled`](Self::Stalled), unless it ended before the watchdog had looked.
    #[non_exhaustive]
    Recovered {
        /// The callback.
        callback: Record,
        /// How long it held the thread.
        elapsed: Duration,
        /// The work that was due and waited behind it, longest first.
        waiting: Vec<Pending>,
        /// What the thread was doing.
        causes: Causes,
    },
    /// A frame or urgent work has begun, after waiting for the threshold behind callbacks of which
    /// none overran.
    #[non_exhaustive]
    Delayed {
        /// The frame, message or poll.
        callback: Record,
        /// How long it waited.
        elapsed: Duration,
        /// Up to 16 callbacks that ran before it, oldest first.
        before: Vec<Record>,
        /// What the thread was doing meanwhile.
        causes: Causes,
    },
    /// The oldest barrier has stood for the threshold, not counting a stall.
    #[non_exhaustive]
    BarrierStanding {
        /// The barrier.
        barrier: Record,
        /// How long it has stood so far.
        elapsed: Duration,
    },
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stalled { callback, elapsed, before, causes } => {
                let elapsed = TimeText(*elapsed);
                write!(f, "the {callback} has held the loop for {elapsed}, and still does")?;
                write_causes(f, causes)?;
                write_before(f, before)
            }
            Self::Recovered { callback, elapsed, waiting, causes } => {
                write!(f, "the {callback} held the loop for {}", TimeText(*elapsed))?;
                write_causes(f, causes)?;
                waiting.iter().take(SHOWN).try_for_each(|pending| {
                    let (count, kind, origin) = (pending.count(), pending.kind(), pending.origin());
                    write!(f, "\n  behind it: {count} × {kind} from {origin}")
                })
            }
            Self::Delayed { callback, elapsed, before, causes } => {
                write!(f, "the {callback} waited {} behind other callbacks", TimeText(*elapsed))?;
                write_causes(f, causes)?;
                write_before(f, before)
            }
            Self::BarrierStanding { barrier, elapsed } => {
                let elapsed = TimeText(*elapsed);
                write!(f, "the {barrier} has stood for {elapsed}, and holds messages back")
            }
        }
    }
}

fn write_causes(f: &mut fmt::Formatter<'_>, causes: &Causes) -> fmt::Result {
    let sentence = causes.to_string();
    if !sentence.is_empty() {
        // A path may hold anything, and must not pass for another line of the log.
        let escape =
            |it: char| if it.is_control() { it.escape_default().collect() } else { it.to_string() };
        write!(f, "\n  cause: {}", sentence.chars().map(escape).collect::<String>())?;
    }
    let frames = causes.stacks.first().map_or(&[][..], |(stack, _)| stack.frames());
    let frames = frames.iter().take_while(|it| !it.is_dispatch()).filter(|it| !it.is_runtime());
    frames.take(SHOWN_FRAMES).try_for_each(|frame| write!(f, "\n    at {frame}"))
}

fn write_before(f: &mut fmt::Formatter<'_>, before: &[Record]) -> fmt::Result {
    before.iter().rev().take(SHOWN).try_for_each(|record| {
        let duration = TimeText(record.duration().unwrap_or_default());
        write!(f, "\n  before it: {record}, for {duration}")
    })
}
