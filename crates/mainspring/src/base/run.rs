//! How to run a loop, and how a run ends.

use std::time::{Duration, Instant};

use super::mode::Mode;

/// The settings of one [`RunLoop::run_in`](crate::RunLoop::run_in). A [`Mode`] converts into a run
/// with no limit.
///
/// ```
/// # use mainspring::{Mode, Outcome, Run, RunLoop};
/// # use std::time::Duration;
/// let (main, _clock) = RunLoop::<u32>::simulated()?;
/// let _tick = main.repeating_timer(Duration::from_secs(1), |ticks, _, _| *ticks += 1)?;
///
/// let mut ticks = 0;
/// let outcome = main.run_in(&mut ticks, Run::new(Mode::DEFAULT).limit(Duration::from_secs(60)))?;
/// assert_eq!((outcome, ticks), (Outcome::TimedOut, 60));
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Run {
    pub(crate) mode: Mode,
    pub(crate) limit: Option<Duration>,
    pub(crate) once: bool,
    pub(crate) until: Until,
}

/// What ends a run besides its limit, `once`, a stop and a quit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    Nothing,
    Empty,
    /// The point at which it would sleep, since a host does that.
    Drained,
}

impl Run {
    /// A run in this mode, which lasts until the mode is empty, or until `stop` or `quit`.
    pub const fn new(mode: Mode) -> Self {
        Self { mode, limit: None, once: false, until: Until::Empty }
    }

    /// Ends the run once this much time has passed. A limit of zero makes one pass, which serves
    /// what is ready and does not sleep.
    pub const fn limit(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Ends the run after the first pass that serves a message, a task, a source or a descriptor.
    pub const fn once(self) -> Self {
        Self { once: true, ..self }
    }
}

impl From<Mode> for Run {
    fn from(mode: Mode) -> Self {
        Self::new(mode)
    }
}

/// Why a run ended. Where several hold, the first listed is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The loop was told to quit, and no message that this run may dispatch is due.
    Quit,
    /// The run was for [`Run::once`], and served a message, a task, a source or a descriptor.
    HandledSource,
    /// The run's [`Run::limit`] passed.
    TimedOut,
    /// The run was stopped.
    Stopped,
    /// The mode has nothing left in it.
    Finished,
}

/// What a host is to do after [`RunLoop::turn`](crate::RunLoop::turn).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a busy loop needs another turn, and one that has quit needs none"]
pub enum Turn {
    /// Work is left. Do the host's own, and turn again without sleeping. The host's descriptor is
    /// readable, but the wake callback is not called.
    Busy,
    /// Sleep until the host's descriptor is readable, or until the wake callback or the deadline.
    Idle {
        /// When the next thing falls due, if anything does. The descriptor covers it.
        deadline: Option<Instant>,
    },
    /// The loop has quit and has dropped its messages and tasks. It needs no more turns.
    Quit,
}
