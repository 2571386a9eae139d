//! Simulated time, and sums of time that cannot overflow.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Stage;
use crate::sync::{AtomicU64, Ordering};

/// `span` after `start`, where anything over 500 years is as good as never.
pub(crate) fn after(start: Instant, span: Duration) -> Instant {
    const NEVER: Duration = Duration::from_secs(500 * 365 * 24 * 3600);
    start + span.min(NEVER)
}

/// What a simulated stage's clock reads.
#[derive(Debug)]
pub(crate) struct SimulatedTime {
    start: Instant,
    elapsed_nanos: AtomicU64,
}

impl SimulatedTime {
    pub(crate) fn new() -> Self {
        Self { start: Instant::now(), elapsed_nanos: AtomicU64::new(0) }
    }

    pub(crate) fn now(&self) -> Instant {
        self.start + Duration::from_nanos(self.elapsed_nanos.load(Ordering::Acquire))
    }

    fn advance_to(&self, time: Instant) {
        let elapsed = time.saturating_duration_since(self.start);
        let nanos = u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX);
        self.elapsed_nanos.fetch_max(nanos, Ordering::AcqRel);
    }
}

/// Moves a simulated stage's clock, from [`Stage::simulated`].
///
/// Time stands still until it is moved, and never moves back. It stops 584 years after its start.
#[derive(Clone, Debug)]
pub struct ManualClock {
    time: Arc<SimulatedTime>,
    stage: Stage,
}

impl ManualClock {
    pub(crate) fn new(time: Arc<SimulatedTime>, stage: Stage) -> Self {
        Self { time, stage }
    }

    /// The time that the clock reads.
    pub fn now(&self) -> Instant {
        self.time.now()
    }

    /// Moves the clock on by `span`, as [`advance_to`](Self::advance_to) does.
    pub fn advance(&self, span: Duration) {
        self.advance_to(after(self.now(), span));
    }

    /// Moves the clock to `time`, unless it is there or later already.
    ///
    /// Scenes expire on the way, and waiters whose time has come are woken.
    pub fn advance_to(&self, time: Instant) {
        // A waiter reads the clock under the lock: it sees the new time, or is seen below.
        self.time.advance_to(time);
        self.stage.with_state(|state, now| state.waiters.take_due(now)).wake();
    }

    /// Sets how many bytes the simulated process uses, at first none. If that spends the
    /// [memory budget](Stage::set_memory_budget), the waiters under it are woken.
    pub fn set_memory(&self, bytes: u64) {
        let wakeups = self.stage.with_state(|state, _| {
            state.budget.simulated_memory = bytes;
            state.check_simulated_memory()
        });
        wakeups.wake();
    }
}
