//! A waiter that does not block.

use std::panic::Location;
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::clock::after;
use crate::state::{Decision, Ticket};
use crate::{Gate, Release};

/// How often a waiter under the memory budget reads its gauge. At 1 GB/s, that overshoots by 10 MB.
const READING_PERIOD: Duration = Duration::from_millis(10);

/// One wait at a gate, for a loop or a future, from [`Gate::hold`].
///
/// It has no timer: its owner polls it again when woken, or at the time that the last poll named.
/// It counts as [held](crate::Held) from the first poll that turns it away until it is released or
/// dropped.
///
/// ```
/// use mainspring_scene::{HoldState, Release, Stage};
/// use std::{task::Waker, time::Duration};
///
/// let (stage, clock) = Stage::simulated();
/// let _launch = stage.scene("launch", Duration::from_secs(2));
/// let expiry = stage.now() + Duration::from_secs(2);
///
/// let mut hold = stage.gate("sync").hold(Duration::from_secs(10));
/// assert_eq!(hold.poll(Waker::noop()), HoldState::Until(expiry));
/// clock.advance_to(expiry);
/// assert_eq!(hold.poll(Waker::noop()), HoldState::Released(Release::NoScene));
/// ```
#[derive(Debug)]
#[must_use = "a hold does nothing unless it is polled"]
pub struct Hold {
    gate: Gate,
    origin: &'static Location<'static>,
    deadline: Instant,
    ticket: Option<Ticket>,
    release: Option<Release>,
    /// When to read the gate's memory gauge next. Never, without one or on a simulated stage.
    next_reading: Option<Instant>,
    /// The memory budget's baseline, as of the last poll.
    baseline: Option<u64>,
}

/// What [`Hold::poll`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum HoldState {
    /// The wait is over. Later polls say the same.
    Released(Release),
    /// Poll again when woken, or at this time on the stage's clock at the latest.
    Until(Instant),
}

impl Hold {
    #[track_caller]
    pub(crate) fn new(gate: Gate, at_most: Duration) -> Self {
        let now = gate.stage.now();
        let takes_readings = gate.memory_gauge.is_some() && !gate.stage.is_simulated();
        Self {
            gate,
            origin: Location::caller(),
            deadline: after(now, at_most),
            ticket: None,
            release: None,
            next_reading: takes_readings.then_some(now),
            baseline: None,
        }
    }

    /// Names the line that scheduled the work, for an executor that waits on that work's behalf.
    /// Otherwise the hold's origin is the line that made it.
    pub fn with_origin(mut self, origin: &'static Location<'static>) -> Self {
        self.origin = origin;
        self
    }

    /// Asks whether the gate is open for this waiter now.
    ///
    /// If not, `waker` is woken should there be cause to ask again before the returned time. Only
    /// the waker of the latest poll is kept.
    pub fn poll(&mut self, waker: &Waker) -> HoldState {
        if self.release.is_none() && self.ticket.is_none() {
            self.release = self.gate.stage.status().release();
        }
        let found = self.release.map_or_else(|| self.poll_locked(waker), HoldState::Released);
        if let HoldState::Released(release) = found {
            self.release = Some(release);
        }
        found
    }

    fn poll_locked(&mut self, waker: &Waker) -> HoldState {
        // Wakers are cloned before the lock is taken, and dropped after it is released.
        let waker = waker.clone();
        let reading = self.read_memory_if_due();
        let (found, _unused_wakers) = self.gate.stage.with_state(|state, now| {
            if self.gate.memory_gauge.is_some()
                && let Decision::WaitUntil(_) = self.gate.decide(state)
            {
                let budget = &mut state.budget;
                budget.resume(self.baseline);
                if self.gate.stage.is_simulated() {
                    budget.record(Some(budget.simulated_memory));
                } else if let Some(memory) = reading {
                    budget.record(memory);
                }
                self.baseline = budget.baseline();
            }
            let release = match self.gate.decide(state) {
                Decision::Pass(release) => release,
                Decision::WaitUntil(_) if self.deadline <= now => Release::Deadline,
                Decision::WaitUntil(expiry) => {
                    let until = expiry.min(self.deadline).min(self.next_reading.unwrap_or(expiry));
                    let waiters = &mut state.waiters;
                    let open = OpenHold { kind: self.gate.kind, origin: self.origin, start: now };
                    let ticket = self.ticket.get_or_insert_with(|| waiters.enter(open));
                    return (HoldState::Until(until), [waiters.sleep(ticket, until, waker), None]);
                }
            };
            let ticket = self.ticket.take();
            let stale = ticket.and_then(|it| state.end_hold(it, Some(release), now));
            (HoldState::Released(release), [stale, Some(waker)])
        });
        found
    }

    /// The gauge makes system calls, so it is read before the lock is taken.
    fn read_memory_if_due(&mut self) -> Option<Option<u64>> {
        let (gauge, due) = self.gate.memory_gauge.zip(self.next_reading)?;
        if self.gate.stage.now() < due || self.gate.is_open() {
            return None;
        }
        let memory = gauge();
        self.next_reading = Some(self.gate.stage.now() + READING_PERIOD);
        Some(memory)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            let stage = &self.gate.stage;
            drop(stage.with_state(|state, now| state.end_hold(ticket, None, now)));
        }
    }
}

/// A waiter that a scene holds, as [`Stage::open_holds`](crate::Stage::open_holds) found it.
#[derive(Clone, Copy, Debug)]
pub struct OpenHold {
    kind: &'static str,
    origin: &'static Location<'static>,
    start: Instant,
}

impl OpenHold {
    /// Its kind of work.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The line that waits.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }

    /// When it was first turned away, on the stage's clock.
    pub fn opened_at(&self) -> Instant {
        self.start
    }
}
