//! One stretch of a loop's timeline.

use std::fmt;
use std::panic::Location;
use std::time::{Duration, Instant};

use crate::base::{CauseInfo, Epoch, Mode, Origin, Time};

/// What a [`Record`] is of, or what is [pending](super::Pending).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A handler's message, or a posted closure.
    Message,
    /// A [`Timer`](crate::Timer).
    Timer,
    /// A signalled [`Source`](crate::Source).
    Source,
    /// A [`Descriptor`](crate::Descriptor).
    Descriptor,
    /// An [`Observer`](crate::Observer).
    Observer,
    /// An [`IdleHandler`](crate::IdleHandler).
    IdleHandler,
    /// A block from [`RunLoop::perform`](crate::RunLoop::perform).
    Block,
    /// A [`Task`](crate::task::Task). Each poll has a record.
    Task,
    /// A [`Deferred`](crate::Deferred) job. Each slice has a record.
    Job,
    /// A frame of [`Frames`](crate::Frames), or a [host's](crate::RunLoop::record_host_frame).
    Frame,
    /// A run in some mode, or a host's turn. It is no callback.
    Run,
    /// A [`Barrier`](crate::Barrier), for as long as it stood. It is no callback.
    Barrier,
    /// The loop's own work between callbacks, such as dropping a cancelled message. It gets a
    /// record once it has taken a millisecond.
    Housekeeping,
    /// A host's own code, from [`RunLoop::record_host`](crate::RunLoop::record_host).
    Host,
    /// A part of a callback, from [`span`](crate::record::span). It is no callback itself.
    Span,
    /// A wait inside a callback, from [`expect_wait`](crate::record::expect_wait). It is no
    /// callback, and no stall.
    ExpectedWait,
}

impl Kind {
    /// By their discriminants.
    pub(crate) const ALL: [Self; 16] = [
        Self::Message,
        Self::Timer,
        Self::Source,
        Self::Descriptor,
        Self::Observer,
        Self::IdleHandler,
        Self::Block,
        Self::Task,
        Self::Job,
        Self::Frame,
        Self::Run,
        Self::Barrier,
        Self::Housekeeping,
        Self::Host,
        Self::Span,
        Self::ExpectedWait,
    ];

    /// Its name in lower case, such as `idle handler`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Timer => "timer",
            Self::Source => "source",
            Self::Descriptor => "descriptor",
            Self::Observer => "observer",
            Self::IdleHandler => "idle handler",
            Self::Block => "block",
            Self::Task => "task",
            Self::Job => "job",
            Self::Frame => "frame",
            Self::Run => "run",
            Self::Barrier => "barrier",
            Self::Housekeeping => "housekeeping",
            Self::Host => "host",
            Self::Span => "span",
            Self::ExpectedWait => "expected wait",
        }
    }

    /// Whether it is work that has the thread to itself, and so can stall the loop.
    pub fn is_callback(self) -> bool {
        !matches!(self, Self::Run | Self::Barrier | Self::Span | Self::ExpectedWait)
    }

    /// Whether the callback around it is not timed meanwhile.
    pub(crate) fn pauses_callback(self) -> bool {
        matches!(self, Self::Run | Self::ExpectedWait)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One callback, run or barrier. Its times are on the loop's clock, to about a microsecond.
#[derive(Clone, Copy)]
pub struct Record {
    pub(crate) id: u64,
    pub(crate) kind: Kind,
    pub(crate) origin: Origin,
    pub(crate) mode: Mode,
    pub(crate) depth: u8,
    pub(crate) nesting: u8,
    pub(crate) is_urgent: bool,
    pub(crate) detail: Detail,
    pub(crate) cause: CauseInfo,
    /// Those of these four that it lacks are [`Time::NEVER`].
    pub(crate) due: Time,
    pub(crate) deadline: Time,
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) epoch: Epoch,
}

/// What tells apart the work of one line, such as a wrapper's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Detail {
    pub(crate) label: Option<&'static str>,
    pub(crate) via: Option<Via>,
}

/// A second line that belongs to a piece of work: the one that made a message's handler, or the
/// future that a task waits on. It displays as `handler from src/main.rs:12:10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Via {
    pub(crate) what: &'static str,
    pub(crate) origin: Origin,
}

impl Via {
    /// `handler`, or the name of a future, such as `sleep`.
    pub fn what(&self) -> &'static str {
        self.what
    }

    /// The line that made it.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.what, self.origin)
    }
}

impl Record {
    /// Tells it from its loop's other records. One that begins later has a greater id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// What it is a record of.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The line that scheduled it: that sent the message, requested the frame, spawned the task,
    /// made the item, or began the run.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }

    /// The mode that it ran in. A barrier outside any run has the default one.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// How many runs were in progress around it: 0 for an outermost run, and 1 for its callbacks.
    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    /// How many records of any kind but barriers were in progress around it.
    pub fn nesting(&self) -> usize {
        self.nesting.into()
    }

    /// The work's [label](crate::record::label), or the name of a span or of a host's callback.
    pub fn label(&self) -> Option<&'static str> {
        self.detail.label
    }

    /// A message's handler, or the one of Mainspring's futures at which a task's poll resumed.
    pub fn via(&self) -> Option<Via> {
        self.detail.via
    }

    /// Whether it is an urgent message, or the poll of an urgent task.
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// What scheduled it, if that happened while something recorded.
    pub fn cause(&self) -> Option<Cause> {
        let CauseInfo { at, thread, record } = self.cause;
        Some(Cause { time: self.epoch.checked(at)?, thread, record })
    }

    /// When it was due: a timer's date, a frame's target, or when it was sent, raised or woken.
    /// Descriptors, observers, idle handlers and jobs have no such time, nor has what was sent
    /// while nothing recorded.
    pub fn due(&self) -> Option<Instant> {
        self.epoch.checked(self.due)
    }

    /// When it should have ended: the boundary after a frame's target, or the end of a slice's
    /// budget. A frame that ends later is late.
    pub fn deadline(&self) -> Option<Instant> {
        self.epoch.checked(self.deadline)
    }

    /// When it began.
    pub fn start(&self) -> Instant {
        self.epoch.instant_of(self.start)
    }

    /// When it ended, unless it is still in progress.
    pub fn end(&self) -> Option<Instant> {
        self.epoch.checked(self.end)
    }

    /// How long after it was due it began.
    pub fn lateness(&self) -> Option<Duration> {
        (self.due != Time::NEVER).then(|| self.start.since(self.due))
    }

    /// How long it took, with any run that it nested, unless it is still in progress.
    pub fn duration(&self) -> Option<Duration> {
        (self.end != Time::NEVER).then(|| self.end.since(self.start))
    }
}

/// Such as `message from src/main.rs:12:10`, with any label and second line.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.label().iter().try_for_each(|label| write!(f, " {label:?}"))?;
        write!(f, " from {}", self.origin)?;
        self.via().iter().try_for_each(|via| write!(f, " via the {via}"))
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("id", &self.id)
            .field("kind", &self.kind)
            .field("origin", &format_args!("{}", self.origin))
            .field("label", &self.label())
            .field("mode", &self.mode)
            .field("cause", &self.cause())
            .field("lateness", &self.lateness())
            .field("duration", &self.duration())
            .finish_non_exhaustive()
    }
}

/// The send, request, raise, wake or registration behind a [`Record`].
///
/// A repeating timer, a job and the like keep the cause of their registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    time: Instant,
    thread: u32,
    record: u64,
}

impl Cause {
    /// When it happened.
    pub fn time(&self) -> Instant {
        self.time
    }

    /// The thread that it happened on, numbered as [`Recording::thread`](crate::record::Recording::thread).
    pub fn thread(&self) -> u32 {
        self.thread
    }

    /// The [id](Record::id) of the callback that it happened in, if that thread was in one of a
    /// loop that records.
    pub fn record(&self) -> Option<u64> {
        (self.record != 0).then_some(self.record)
    }
}
