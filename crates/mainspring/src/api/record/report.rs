//! What a watchdog says.

use std::fmt;
use std::time::Duration;

use crate::ring::{Pending, Record};

/// How many lines of each list a report displays.
const SHOWN: usize = 5;

/// A [`Watchdog`](super::Watchdog)'s finding. It displays as a few lines, fit for a log.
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
            Self::Stalled { callback, elapsed, before } => {
                write!(f, "the {callback} has held the loop for {elapsed:.0?}, and still does")?;
                before.iter().rev().take(SHOWN).try_for_each(|record| {
                    let duration = record.duration().unwrap_or_default();
                    write!(f, "\n  before it: {record}, for {duration:.0?}")
                })
            }
            Self::Recovered { callback, elapsed, waiting } => {
                write!(f, "the {callback} held the loop for {elapsed:.0?}")?;
                waiting.iter().take(SHOWN).try_for_each(|pending| {
                    let (count, kind, origin) = (pending.count(), pending.kind(), pending.origin());
                    write!(f, "\n  behind it: {count} × {kind} from {origin}")
                })
            }
            Self::BarrierStanding { barrier, elapsed } => {
                write!(f, "the {barrier} has stood for {elapsed:.0?}, and holds messages back")
            }
        }
    }
}
