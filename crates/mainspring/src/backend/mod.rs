//! The seam between the engine, which decides what runs, and the system, which does the waiting.

use std::io;
#[cfg(unix)]
pub(crate) use std::os::fd::AsFd as AsIo;
#[cfg(windows)]
pub(crate) use std::os::windows::io::AsSocket as AsIo;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::base::{Error, Interest};

mod readiness;
#[cfg(all(unix, feature = "unix-signals"))]
pub(crate) mod signals;
mod simulated;
mod streams;
mod system;

pub(crate) use readiness::are_ready;
pub(crate) use simulated::{Simulated, SimulatedThreads, Timeline};
pub(crate) use streams::{Nonblocking, shut_down_writing};
pub(crate) use system::System;

cfg_if::cfg_if! {
    if #[cfg(mainspring_loom)] {
        mod modelled;
        use modelled::System as Native;
    } else if #[cfg(all(any(target_os = "linux", target_os = "android"), not(mainspring_portable)))] {
        mod epoll;
        use epoll::System as Native;
    } else {
        mod portable;
        use portable::System as Native;
    }
}

/// Whatever owns a descriptor, or on Windows a socket.
pub(crate) type Io = Rc<dyn AsIo>;

/// How long [`Backend::wait`] may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timeout {
    Zero,
    Until(Instant),
    Never,
}

/// What a descriptor is ready for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Readiness {
    pub(crate) readable: bool,
    pub(crate) writable: bool,
    pub(crate) hung_up: bool,
    pub(crate) error: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    /// As given to [`Backend::add`]. It is never below 2^32, so a backend has tokens of its own.
    pub(crate) token: u64,
    pub(crate) readiness: Readiness,
    /// For the loop to sort events by. A backend leaves it zero.
    pub(crate) rank: u64,
}

impl Event {
    #[cfg(not(mainspring_loom))]
    fn new(token: u64, readiness: Readiness) -> Self {
        Self { token, readiness, rank: 0 }
    }
}

/// Ends a wait from any thread. A notification that comes before the wait ends it at once.
pub(crate) trait Notifier: Send + Sync {
    fn notify(&self);
}

/// Lets another thread wait on a host's behalf.
pub(crate) trait HostPoller: Send + Sync {
    /// Returns once the notifier has been called or a descriptor is ready, and leaves that for the loop to find.
    fn wait(&self) -> io::Result<()>;
}

pub(crate) trait Backend {
    /// Weak, so that a handle to a dead loop holds no descriptor open.
    fn notifier(&self) -> Weak<dyn Notifier>;

    /// Watches a descriptor, level-triggered.
    fn add(&self, io: &Io, token: u64, interest: Interest) -> Result<(), Error>;

    /// With [`Interest::None`] the descriptor may be reported once more.
    fn modify(&self, io: &Io, token: u64, interest: Interest) -> io::Result<()>;

    fn remove(&self, io: &Io) -> io::Result<()>;

    /// Waits for a descriptor, the notifier or the timeout, and appends every ready descriptor.
    /// It may return early for no reason.
    fn wait(&self, timeout: Timeout, events: &mut Vec<Event>) -> Result<(), Error>;

    /// A run or a turn begins, which may end without any wait.
    fn begin_run(&self) {}

    /// Makes the host's descriptor readable at the timeout, where there is such a descriptor.
    fn arm(&self, _: Timeout) -> io::Result<()> {
        Ok(())
    }

    /// A descriptor that is readable when a wait would end.
    #[cfg(unix)]
    fn host_descriptor(&self) -> Result<std::os::fd::OwnedFd, Error> {
        Err(Error::Unsupported)
    }

    fn host_poller(&self) -> Result<Arc<dyn HostPoller>, Error> {
        Err(Error::Unsupported)
    }

    /// How long before its date a precise timer has to stop sleeping and spin.
    fn spin_lead(&self) -> Duration;
}
