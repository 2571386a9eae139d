//! What a stage keeps under its lock, and the rules for who passes and who is woken.
//!
//! No thread watches the clock. Each waiter instead promises to look again at a time of its own,
//! and one invariant leaves none behind: **a sleeping waiter's time is no later than the last open
//! scene's expiry.** Opening or renewing a scene only moves that expiry later, so it wakes nobody.
//! Ending one may move it earlier, and wakes those who would oversleep.

mod budget;
mod scenes;
mod waiters;

use std::task::Waker;
use std::time::Instant;

use budget::Budget;
pub(crate) use scenes::SceneId;
use scenes::Scenes;
pub(crate) use waiters::Ticket;
use waiters::{Waiters, Wakeups};

use crate::event::Listeners;
use crate::{Event, OpenScene, Release};

#[derive(Default)]
pub(crate) struct State {
    pub(crate) scenes: Scenes,
    pub(crate) waiters: Waiters,
    pub(crate) listeners: Listeners,
    pub(crate) budget: Budget,
    is_shut_down: bool,
}

/// The gate's answer to a kind of work, whatever a waiter's own deadline.
pub(crate) enum Decision {
    Pass(Release),
    WaitUntil(Instant),
}

impl State {
    pub(crate) fn decide(&self, kind: &'static str, is_budgeted: bool) -> Decision {
        match self.scenes.last_expiry() {
            _ if self.is_shut_down => Decision::Pass(Release::Shutdown),
            None => Decision::Pass(Release::NoScene),
            Some(_) if self.waiters.is_under_pressure(kind) => Decision::Pass(Release::Pressure),
            Some(_) if is_budgeted && self.budget.is_spent() => {
                Decision::Pass(Release::MemoryBudget)
            }
            Some(expiry) => Decision::WaitUntil(expiry),
        }
    }

    /// Forgets the scenes whose limits have passed, so a leaked guard leaves nothing here.
    pub(crate) fn expire_scenes(&mut self, now: Instant) {
        while let Some(scene) = self.scenes.pop_expired(now) {
            self.scene_ended(scene.expiry, scene);
        }
    }

    pub(crate) fn end_scene(&mut self, id: SceneId, now: Instant) -> Wakeups {
        if let Some(scene) = self.scenes.remove(id) {
            self.scene_ended(now, scene);
        }
        match self.scenes.last_expiry() {
            Some(expiry) => self.waiters.take_later_than(expiry),
            None => self.waiters.take_all(),
        }
    }

    fn scene_ended(&mut self, end: Instant, scene: OpenScene) {
        self.listeners.emit(|| Event::SceneEnded { scene, end });
        if self.scenes.is_empty() {
            self.budget.end_run();
        }
    }

    /// Judges the budget at once, since no waiter on a simulated stage wakes to take readings.
    pub(crate) fn check_simulated_memory(&mut self) -> Wakeups {
        if self.budget.baseline().is_some() {
            self.budget.record(Some(self.budget.simulated_memory));
        }
        if self.budget.is_spent() { self.waiters.take_all() } else { Wakeups::default() }
    }

    /// Returns the waker that the waiter left.
    pub(crate) fn end_hold(
        &mut self,
        ticket: Ticket,
        release: Option<Release>,
        now: Instant,
    ) -> Option<Waker> {
        self.listeners.emit(|| Event::HoldEnded { hold: ticket.hold, end: now, release });
        self.waiters.leave(ticket, release, now)
    }

    pub(crate) fn shut_down(&mut self) -> Wakeups {
        self.is_shut_down = true;
        self.waiters.take_all()
    }

    pub(crate) fn status(&self) -> Status {
        let scene = if self.scenes.is_empty() { 0 } else { Status::SCENE };
        let shut_down = if self.is_shut_down { Status::SHUT_DOWN } else { 0 };
        Status(scene | shut_down)
    }
}

/// The part of the state that can be read without the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Status(pub(crate) u8);

impl Status {
    const SCENE: u8 = 1;
    const SHUT_DOWN: u8 = 2;

    /// Stays true after the last scene expires, until somebody takes the lock and sees that.
    #[inline]
    pub(crate) fn may_be_in_scene(self) -> bool {
        self.0 & Self::SCENE != 0
    }

    /// Why every waiter passes, if that is plain without the lock.
    #[inline]
    pub(crate) fn release(self) -> Option<Release> {
        match self.0 {
            0 => Some(Release::NoScene),
            Self::SCENE => None,
            _ => Some(Release::Shutdown),
        }
    }
}
