//! A loop's pending work, and why each piece has not run.

use std::fmt;
use std::panic::Location;
use std::time::Instant;

use super::record::{Detail, Kind, Via};
use crate::base::{Mode, Origin};

/// A loop's pending work, from [`RunLoop::snapshot`](crate::RunLoop::snapshot) or
/// [`Handle::snapshot`](crate::Handle::snapshot).
///
/// So that it stays quick, it looks at no more than 4,096 of each class of work, such as delayed
/// messages or tasks, and only counts the rest.
///
/// ```
/// # use mainspring::{RunLoop, record::Reason};
/// let main = RunLoop::<()>::new()?;
/// let _forgotten = main.barrier();
/// main.post(|_, _| println!("never"))?;
///
/// let snapshot = main.snapshot();
/// let message = &snapshot.pending()[0];
/// assert_eq!(message.reason(), Reason::Barrier);
/// println!("{} waits for the barrier from {}", message.origin(), message.held_by().unwrap());
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(crate) mode: Option<Mode>,
    pub(crate) pending: Vec<Pending>,
    pub(crate) unlisted: usize,
    pub(crate) time: Instant,
}

impl Snapshot {
    /// The mode of the innermost run. With no run, reasons are given for the default mode.
    pub fn mode(&self) -> Option<Mode> {
        self.mode
    }

    /// The work, by [`Reason`] and then by how long it has been due.
    pub fn pending(&self) -> &[Pending] {
        &self.pending
    }

    /// How many more messages, items, tasks and blocks there were than it looked at.
    pub fn unlisted(&self) -> usize {
        self.unlisted
    }

    /// When it was taken, on the loop's clock.
    pub fn time(&self) -> Instant {
        self.time
    }
}

/// Why work has not run. If several apply, it is the first that would have to change: work that is
/// not due has no other reason, and work outside the mode none but that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// It is behind a barrier.
    Barrier,
    /// It is not in the mode that the loop runs in.
    Mode,
    /// A scene holds it.
    Scene,
    /// It would run, but the loop is busy or is not running.
    Busy,
    /// Its time or its event has not come.
    NotDue,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Barrier => "behind a barrier",
            Self::Mode => "not in this mode",
            Self::Scene => "held by a scene",
            Self::Busy => "the loop is busy or not running",
            Self::NotDue => "not due",
        })
    }
}

/// Pending work of one kind, from one line, that waits for one reason.
#[derive(Clone, Debug)]
pub struct Pending {
    pub(crate) kind: Kind,
    pub(crate) origin: Origin,
    pub(crate) count: usize,
    pub(crate) due: Option<Instant>,
    pub(crate) modes: Vec<Mode>,
    pub(crate) reason: Reason,
    pub(crate) held_by: Option<Origin>,
    pub(crate) detail: Detail,
}

impl Pending {
    /// What it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The line that scheduled it.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }

    /// A task's [label](crate::record::label).
    pub fn label(&self) -> Option<&'static str> {
        self.detail.label
    }

    /// The one of Mainspring's futures that a task waits on, if its last poll was recorded.
    pub fn via(&self) -> Option<Via> {
        self.detail.via
    }

    /// How many pieces there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// When the first of them is or was due, if that is known. For a job it is its deadline.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The modes in which the first that was found can run.
    pub fn modes(&self) -> &[Mode] {
        &self.modes
    }

    /// Why it has not run.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The line behind that reason: the one that posted the barrier, began the run in another mode,
    /// opened the scene, or scheduled the callback in progress.
    pub fn held_by(&self) -> Option<&'static Location<'static>> {
        self.held_by
    }
}
