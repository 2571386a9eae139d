//! The gate, and the reasons for which it opens.

use std::panic::Location;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::parker::Parker;
use crate::state::{Decision, State};
use crate::{Event, Held, Hold, HoldState, Stage};

/// Where one kind of work waits for the scenes to end, from [`Stage::gate`].
///
/// Wait between pieces of work, and never while holding a lock that the main thread may need.
///
/// ```
/// use mainspring_scene::{Release, Stage};
/// use std::time::Duration;
///
/// let stage = Stage::real();
/// let gate = stage.gate("thumbnails");
/// assert_eq!(gate.wait(Duration::from_secs(1)), Release::NoScene);
///
/// // A scene delays the work, but does not starve it.
/// let _scroll = stage.scene("scroll", Duration::from_secs(60));
/// assert_eq!(gate.wait(Duration::from_millis(5)), Release::Deadline);
/// ```
#[derive(Clone, Debug)]
pub struct Gate {
    pub(crate) stage: Stage,
    pub(crate) kind: &'static str,
    pub(crate) memory_gauge: Option<fn() -> Option<u64>>,
}

/// Why a waiter was let through. If several reasons apply, it is told the first of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Release {
    /// [`Stage::shut_down`] was called.
    Shutdown,
    /// No scene is open.
    NoScene,
    /// Its kind of work is under [pressure](Gate::pressure).
    Pressure,
    /// It frees memory, and the process has grown by the [memory budget](Stage::set_memory_budget).
    MemoryBudget,
    /// It has waited as long as it would.
    Deadline,
}

impl Gate {
    pub(crate) fn new(stage: Stage, kind: &'static str) -> Self {
        Self { stage, kind, memory_gauge: None }
    }

    /// Puts this gate's waiters under the [memory budget](Stage::set_memory_budget). Most callers
    /// want `mainspring_resources::budgeted`, which calls this with the process's own gauge.
    ///
    /// `gauge` returns the bytes in use, or `None` if it cannot tell, which spends the budget. Each
    /// held waiter calls it every 10 ms. All gates of a stage share one budget, so they must use the
    /// same gauge. A simulated stage never calls it, and goes by
    /// [`ManualClock::set_memory`](crate::ManualClock::set_memory).
    #[must_use]
    pub fn with_memory_gauge(self, gauge: fn() -> Option<u64>) -> Self {
        Self { memory_gauge: Some(gauge), ..self }
    }

    /// Blocks this thread until the gate opens, or for `at_most` on the stage's clock.
    ///
    /// With no scene open this is one atomic load. A blocked thread sleeps; on a simulated
    /// stage, it stays blocked until another thread opens the gate or moves the clock. A loop's own
    /// thread should not block: see [`Gate::hold`].
    #[inline]
    #[track_caller]
    pub fn wait(&self, at_most: Duration) -> Release {
        match self.stage.status().release() {
            Some(release) => release,
            None => self.block(at_most),
        }
    }

    #[cold]
    #[track_caller]
    fn block(&self, at_most: Duration) -> Release {
        let mut hold = self.hold(at_most);
        let parker = Arc::new(Parker::default());
        let waker = Waker::from(parker.clone());
        loop {
            match hold.poll(&waker) {
                HoldState::Released(release) => return release,
                // Whoever moves a simulated clock wakes the waiters that are due.
                HoldState::Until(_) if self.stage.is_simulated() => parker.park(),
                HoldState::Until(time) => parker.park_until(time),
            }
        }
    }

    /// A waiter that does not block, for loops and futures. Its deadline is `at_most` from now.
    #[track_caller]
    pub fn hold(&self, at_most: Duration) -> Hold {
        Hold::new(self.clone(), at_most)
    }

    /// Whether this kind of work would pass at once. With no scene open this is one atomic load.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.stage.status().release().is_some()
            || self.stage.with_state(|state, _| matches!(self.decide(state), Decision::Pass(_)))
    }

    pub(crate) fn decide(&self, state: &State) -> Decision {
        state.decide(self.kind, self.memory_gauge.is_some())
    }

    /// Lets this kind of work pass, scene or not, for as long as the guard lives.
    pub fn pressure(&self) -> Pressure {
        let wakeups = self.stage.with_state(|state, _| state.waiters.add_pressure(self.kind));
        // The guard comes first, so that a waker's panic does not leave the pressure on.
        let pressure = Pressure { gate: self.clone() };
        wakeups.wake();
        pressure
    }

    /// Runs `work` at once, without waiting at the gate, and tells the stage's
    /// [listeners](Stage::listen) how long it took. That puts background work on a recorder's
    /// timeline, with the line that scheduled it.
    pub fn record_work<R>(
        &self,
        name: &'static str,
        origin: &'static Location<'static>,
        due: Instant,
        work: impl FnOnce() -> R,
    ) -> R {
        let (kind, start) = (self.kind, self.stage.now());
        scopeguard::defer! {
            self.stage.with_state(|state, end| {
                state.listeners.emit(|| Event::WorkEnded { kind, name, origin, due, start, end });
            });
        }
        work()
    }

    /// The stage that this gate belongs to.
    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// How long scenes have held this kind of work.
    pub fn held(&self) -> Held {
        self.stage.with_state(|state, _| state.waiters.held(self.kind))
    }
}

/// Says that a kind of work cannot wait now, from [`Gate::pressure`].
///
/// That kind passes while any such guard lives. Keep the guard until the need is met: a waiter that
/// wakes to find it gone waits on.
///
/// ```
/// use mainspring_scene::{Release, Stage};
/// use std::time::Duration;
///
/// let (stage, _clock) = Stage::simulated();
/// let _scroll = stage.scene("scroll", Duration::from_secs(1));
/// let gate = stage.gate("eviction");
///
/// let cache_is_full = gate.pressure();
/// assert_eq!(gate.wait(Duration::MAX), Release::Pressure);
/// drop(cache_is_full);
/// assert!(!gate.is_open());
/// ```
#[derive(Debug)]
#[must_use = "the pressure ends when this is dropped"]
pub struct Pressure {
    gate: Gate,
}

impl Drop for Pressure {
    fn drop(&mut self) {
        self.gate.stage.with_state(|state, _| state.waiters.remove_pressure(self.gate.kind));
    }
}
