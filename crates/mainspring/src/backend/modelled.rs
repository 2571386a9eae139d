//! The backend that loom checks the engine with: no time passes in its waits, so a lost wake-up
//! shows as a deadlock.

use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::{Backend, Event, Io, Notifier, Timeout};
use crate::base::sync::{Condvar, Mutex};
use crate::base::{Error, Interest};

#[derive(Default)]
struct Flag {
    is_notified: Mutex<bool>,
    changed: Condvar,
}

impl Notifier for Flag {
    fn notify(&self) {
        *self.is_notified.lock() = true;
        self.changed.notify_one();
    }
}

pub(crate) struct System(Arc<Flag>);

impl System {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Arc::default()))
    }
}

impl Backend for System {
    fn notifier(&self) -> Weak<dyn Notifier> {
        Arc::<Flag>::downgrade(&self.0)
    }

    fn add(&self, _: &Io, _: u64, _: Interest) -> Result<(), Error> {
        Err(Error::NotPollable)
    }

    fn modify(&self, _: &Io, _: u64, _: Interest) -> io::Result<()> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn remove(&self, _: &Io) -> io::Result<()> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn wait(&self, timeout: Timeout, _: &mut Vec<Event>) -> Result<(), Error> {
        let mut is_notified = self.0.is_notified.lock();
        let is_over = matches!(timeout, Timeout::Until(time) if time <= Instant::now());
        while !*is_notified && !is_over && timeout != Timeout::Zero {
            is_notified = self.0.changed.wait(is_notified).expect("nothing panics under this lock");
        }
        *is_notified = false;
        Ok(())
    }

    fn spin_lead(&self) -> Duration {
        Duration::ZERO
    }
}
