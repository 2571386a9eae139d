//! The simulated backend: real descriptors, but a clock that jumps where the loop would sleep.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mainspring_scene::{ManualClock, Stage};

use super::system::System;
use super::{Backend, Event, Io, Notifier, Timeout};
use crate::base::{Error, Interest};

type Action = Box<dyn FnOnce()>;

/// The threads of a simulated pool, which run only when the loop's thread gives one a turn.
pub(crate) trait SimulatedThreads {
    /// When one can next go on, which may be now.
    fn next_turn(&self) -> Option<Instant>;

    /// Runs one that can go on now, until it sends, waits or ends.
    fn take_turn(self: Arc<Self>);

    /// Decides who is next when the loop could go on too.
    fn goes_before_loop(&self) -> bool;

    /// If one is blocked on something real, waits a moment for it and returns true.
    fn await_outside(&self) -> bool;
}

/// A simulated clock, and the actions that are to happen on it.
pub(crate) struct Timeline {
    stage: Stage,
    clock: ManualClock,
    actions: RefCell<BTreeMap<(Instant, u64), Action>>,
    scheduled: Cell<u64>,
    threads: OnceCell<Arc<dyn SimulatedThreads>>,
}

impl Timeline {
    pub(crate) fn new() -> Self {
        let (stage, clock) = Stage::simulated();
        Self {
            stage,
            clock,
            actions: RefCell::default(),
            scheduled: Cell::new(0),
            threads: OnceCell::new(),
        }
    }

    /// Makes the pool's threads, which need the clock.
    pub(crate) fn add_threads<T: SimulatedThreads + 'static>(
        &self,
        make: impl FnOnce(Stage, ManualClock) -> T,
    ) -> Arc<T> {
        let threads = Arc::new(make(self.stage.clone(), self.clock.clone()));
        _ = self.threads.set(threads.clone());
        threads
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

    /// Moves the clock to `end`, stopping for each action and each thread's turn on the way.
    pub(crate) fn advance_to(&self, end: Instant) {
        while let Some(time) = self.next_event().filter(|&time| time <= end) {
            self.clock.advance_to(time);
            let is_action = self.next_action() == Some(time);
            match is_action.then(|| self.actions.borrow_mut().pop_first()).flatten() {
                Some((_, action)) => action(),
                None => self.threads.get().into_iter().for_each(|it| it.clone().take_turn()),
            }
        }
        self.clock.advance_to(end);
    }

    /// Gives turns to threads that can go on now, and says whether it gave any.
    fn run_threads(&self, is_loop_idle: bool) -> bool {
        let Some(threads) = self.threads.get() else { return false };
        let mut has_run = false;
        while threads.next_turn().is_some_and(|time| time <= self.stage.now())
            && (is_loop_idle && !has_run || threads.goes_before_loop())
        {
            threads.clone().take_turn();
            has_run = true;
        }
        has_run
    }

    fn next_event(&self) -> Option<Instant> {
        let turn = self.threads.get().and_then(|threads| threads.next_turn());
        self.next_action().into_iter().chain(turn).min()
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
        if self.timeline.run_threads(timeout != Timeout::Zero) {
            return self.poll(events);
        }
        let end = match (timeout, self.timeline.next_event()) {
            (Timeout::Zero, _) => return Ok(()),
            (Timeout::Until(deadline), action) => action.map_or(deadline, |at| at.min(deadline)),
            (Timeout::Never, None)
                if self.timeline.threads.get().is_some_and(|it| it.await_outside()) =>
            {
                return self.poll(events);
            }
            (Timeout::Never, action) => action.ok_or(Error::EndlessSleep)?,
        };
        let is_turn = timeout != Timeout::Until(end) && self.timeline.next_action() != Some(end);
        if is_turn {
            // The loop may go between the turns of one moment, so that their results vary in order.
            self.timeline.clock.advance_to(end);
            self.timeline.run_threads(true);
        } else {
            self.timeline.advance_to(end.max(self.timeline.stage.now()));
        }
        self.poll(events)
    }

    fn begin_run(&self) {
        self.timeline.run_threads(false);
    }

    fn spin_lead(&self) -> Duration {
        Duration::ZERO
    }
}
