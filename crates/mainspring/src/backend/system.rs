//! The system's backend, kept out of a forked child's reach.
//!
//! A child shares its parent's epoll set and timer. Whatever it did to them it would do to the
//! parent's loop, and each event that it took would be one that the parent lost.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Backend, Event, HostPoller, Io, Native, Notifier, Timeout};
use crate::base::{Error, Interest, Process};

pub(crate) struct System {
    native: Native,
    maker: Process,
}

impl System {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { native: Native::new()?, maker: Process::current() })
    }

    #[inline]
    fn own(&self) -> Result<&Native, Error> {
        if self.maker.is_ancestor() { Err(Error::Forked) } else { Ok(&self.native) }
    }
}

impl Backend for System {
    fn notifier(&self) -> Weak<dyn Notifier> {
        self.native.notifier()
    }

    fn add(&self, io: &Io, token: u64, interest: Interest) -> Result<(), Error> {
        self.own()?.add(io, token, interest)
    }

    fn modify(&self, io: &Io, token: u64, interest: Interest) -> io::Result<()> {
        self.own().map_or(Ok(()), |native| native.modify(io, token, interest))
    }

    fn remove(&self, io: &Io) -> io::Result<()> {
        self.own().map_or(Ok(()), |native| native.remove(io))
    }

    fn wait(&self, timeout: Timeout, events: &mut Vec<Event>) -> Result<(), Error> {
        self.own()?.wait(timeout, events)
    }

    fn arm(&self, timeout: Timeout) -> io::Result<()> {
        self.own().map_or(Ok(()), |native| native.arm(timeout))
    }

    #[cfg(unix)]
    fn host_descriptor(&self) -> Result<std::os::fd::OwnedFd, Error> {
        self.own()?.host_descriptor()
    }

    fn host_poller(&self) -> Result<Arc<dyn HostPoller>, Error> {
        self.own()?.host_poller()
    }

    fn spin_lead(&self) -> Duration {
        self.native.spin_lead()
    }
}
