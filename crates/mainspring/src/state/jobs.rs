//! What all deferred jobs share: one wait at the gate, and one rest.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use mainspring_scene::{Hold, HoldState, Release};

use crate::base::{Origin, Time};
use crate::shared::Shared;

/// The kind of work that deferred jobs are at the gate.
const GATE: &str = "deferred";

/// Makes the loop ask the gate again.
struct GateWaker(Arc<Shared>);

impl Wake for GateWaker {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

pub(crate) struct Jobs {
    shared: Arc<Shared>,
    /// Their wait at the gate, while a scene holds them.
    hold: RefCell<Option<(Hold, Waker)>>,
    /// Overdue jobs leave the thread to other work until then.
    pub(crate) rest_until: Cell<Time>,
}

impl Jobs {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, hold: RefCell::default(), rest_until: Cell::new(Time::MIN) }
    }

    /// Why the jobs may pass the gate, or else when to ask again at the latest.
    pub(crate) fn ask_gate(&self, origin: impl FnOnce() -> Origin) -> Result<Release, Time> {
        let clock = &self.shared.clock;
        let (mut hold, waker) = self.hold.take().unwrap_or_else(|| {
            let hold = clock.stage().gate(GATE).hold(Duration::MAX).with_origin(origin());
            (hold, Arc::new(GateWaker(self.shared.clone())).into())
        });
        match hold.poll(&waker) {
            HoldState::Released(release) => Ok(release),
            HoldState::Until(instant) => {
                self.hold.replace(Some((hold, waker)));
                Err(clock.time_of(instant))
            }
        }
    }

    pub(crate) fn is_gate_open(&self) -> bool {
        self.shared.clock.stage().gate(GATE).is_open()
    }

    /// Whether the gate turned them away when they last asked.
    pub(crate) fn is_waiting(&self) -> bool {
        self.hold.borrow().is_some()
    }

    pub(crate) fn stop_waiting(&self) {
        self.hold.take();
    }
}
