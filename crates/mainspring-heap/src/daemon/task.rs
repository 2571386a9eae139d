//! A user's task, and its refusal.

use std::error::Error;
use std::fmt;
use std::time::{Duration, Instant};

use super::queue::Serial;
use super::shared::Shared;
use super::state::after;

/// A task that is waiting to run, from [`Daemon::schedule`](crate::Daemon::schedule).
///
/// Dropping this cancels it, unless it has begun.
///
/// ```
/// use mainspring_heap::Daemon;
/// use std::time::Duration;
///
/// let evict = Daemon::global().schedule("evict", Duration::from_secs(60), || ())?;
/// assert!(evict.reschedule(Duration::from_secs(120))); // The cache was used again.
/// assert!(evict.cancel());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the task is cancelled when this is dropped; `detach` lets it run"]
pub struct ScheduledTask {
    /// `None` once it is detached.
    shared: Option<&'static Shared>,
    serial: Serial,
}

impl ScheduledTask {
    pub(super) fn new(shared: &'static Shared, serial: Serial) -> Self {
        Self { shared: Some(shared), serial }
    }

    /// When it is due on the stage's clock, unless it has begun or been cancelled.
    pub fn due(&self) -> Option<Instant> {
        self.shared?.lock().queue.due_time(self.serial)
    }

    /// Makes it due `delay` from now. Says whether it was still waiting; if not, nothing changes.
    pub fn reschedule(&self, delay: Duration) -> bool {
        let Some(shared) = self.shared else { return false };
        shared.change(|state, now| state.queue.retime(self.serial, after(now, delay)))
    }

    /// Drops its closure here, unrun. Says whether it was still waiting.
    pub fn cancel(&self) -> bool {
        let Some(shared) = self.shared else { return false };
        shared.change(|state, _| state.queue.remove_task(self.serial)).is_some()
    }

    /// Gives up the guard, and lets the task run.
    pub fn detach(mut self) {
        self.shared = None;
    }
}

impl fmt::Debug for ScheduledTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScheduledTask").field("due", &self.due()).finish()
    }
}

impl Drop for ScheduledTask {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// The error of scheduling a task on a daemon that has been told to stop. It holds the closure.
pub struct Stopped<F>(pub(super) F);

impl<F> Stopped<F> {
    /// The closure that was refused.
    pub fn into_inner(self) -> F {
        self.0
    }
}

impl<F> fmt::Debug for Stopped<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stopped").finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Stopped<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the heap daemon has been stopped")
    }
}

impl<F> Error for Stopped<F> {}
