//! The simulated backend: real descriptors, but a clock that jumps where the loop would sleep.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::Weak;
use std::time::{Duration, Instant};

use mainspring_scene::{ManualClock, Stage};

use super::system::System;
use super::{Backend, Event, Io, Notifier, Timeout};
use crate::base::{Error, Interest};

type Action = Box<dyn FnOnce()>;

/// A simulated clock, and the actions that are to happen on it.
pub(crate) struct Timeline {
    stage: Stage,
    clock: ManualClock,
    actions: RefCell<BTreeMap<(Instant, u64), Action>>,
    scheduled: Cell<u64>,
}

impl Timeline {
    pub(crate) fn new() -> Self {
        let (stage, clock) = Stage::simulated();
        Self { stage, clock, actions: RefCell::default(), scheduled: Cell::new(0) }
    }

    pub(crate) fn stage(&self) -> &Stage {
        &self.stage
    }

    pub(crate) fn set_memory(&self, bytes: u64) {
        self.clock.set_memory(bytes);
    }

    pub(crate) fn schedule(&self, time: Instant, action: Action) {
        let serial = self.scheduled.replace(self.scheduled.get() + 1);
        self.actions.borrow_mut().insert((time, serial), action);
    }

    /// Moves the clock to `end`, stopping to perform each action on the way.
    pub(crate) fn advance_to(&self, end: Instant) {
        while let Some(time) = self.next_action().filter(|&time| time <= end) {
            self.clock.advance_to(time);
            let first = self.actions.borrow_mut().pop_first();
            if let Some((_, action)) = first {
                action();
            }
        }
        self.clock.advance_to(end);
    }

    fn next_action(&self) -> Option<Instant> {
        self.actions.borrow().first_key_value().map(|(&(time, _), _)| time)
    }
}

pub(crate) struct Simulated {
    descriptors: System,
    watched: Cell<usize>,
    timeline: Rc<Timeline>,
}

impl Simulated {
    pub(crate) fn new(timeline: Rc<Timeline>) -> io::Result<Self> {
        Ok(Self { descriptors: System::new()?, watched: Cell::new(0), timeline })
    }

    fn poll(&self, events: &mut Vec<Event>) -> Result<(), Error> {
        if self.watched.get() == 0 { Ok(()) } else { self.descriptors.wait(Timeout::Zero, events) }
    }
}

impl Drop for Simulated {
    fn drop(&mut self) {
        // An action may hold the clock, and with it itself.
        drop(self.timeline.actions.take());
    }
}

impl Backend for Simulated {
    fn notifier(&self) -> Weak<dyn Notifier> {
        self.descriptors.notifier()
    }

    fn add(&self, io: &Io, token: u64, interest: Interest) -> Result<(), Error> {
        self.descriptors.add(io, token, interest)?;
        self.watched.update(|count| count + 1);
        Ok(())
    }

    fn modify(&self, io: &Io, token: u64, interest: Interest) -> io::Result<()> {
        self.descriptors.modify(io, token, interest)
    }

    fn remove(&self, io: &Io) -> io::Result<()> {
        self.descriptors.remove(io)?;
        self.watched.update(|count| count - 1);
        Ok(())
    }

    fn wait(&self, timeout: Timeout, events: &mut Vec<Event>) -> Result<(), Error> {
        self.poll(events)?;
        if !events.is_empty() {
            return Ok(());
        }
        let end = match (timeout, self.timeline.next_action()) {
            (Timeout::Zero, _) => return Ok(()),
            (Timeout::Until(deadline), action) => action.map_or(deadline, |at| at.min(deadline)),
            (Timeout::Never, action) => action.ok_or(Error::EndlessSleep)?,
        };
        self.timeline.advance_to(end.max(self.timeline.stage.now()));
        self.poll(events)
    }

    fn spin_lead(&self) -> Duration {
        Duration::ZERO
    }
}
