//! Sync barriers.

use super::handle::Handle;
use super::run_loop::RunLoop;
use crate::storage::Ticket;

impl<S: 'static> RunLoop<S> {
    /// Holds back every synchronous message that is due after this moment, until the barrier is
    /// removed.
    #[track_caller]
    pub fn barrier(&self) -> Barrier {
        Barrier { handle: self.handle(), ticket: Some(self.engine.post_barrier()) }
    }
}

/// The guard of a sync barrier, from [`RunLoop::barrier`]. It may be dropped on any thread.
///
/// A barrier holds messages and idle handlers. [Asynchronous](crate::When::asynchronous) messages
/// pass it, and frames, timers, sources and blocks never meet it.
///
/// ```
/// # use mainspring::{Mode, RunLoop, When};
/// let main = RunLoop::<Vec<&str>>::new()?;
/// let barrier = main.barrier();
/// main.post(|log, _| log.push("uses the layout"))?;
/// main.post_when(When::NOW.asynchronous(), move |log, _| {
///     log.push("layout");
///     barrier.remove();
/// })?;
///
/// let mut log = Vec::new();
/// main.run_in(&mut log, Mode::DEFAULT)?;
/// assert_eq!(log, ["layout", "uses the layout"]);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard removes the barrier"]
pub struct Barrier {
    handle: Handle,
    ticket: Option<Ticket>,
}

impl Barrier {
    /// Removes the barrier, and says whether it still stood. Dropping the guard does the same.
    pub fn remove(mut self) -> bool {
        self.lift()
    }

    /// Gives up the guard, and leaves the barrier standing until the loop quits.
    pub fn detach(mut self) {
        self.ticket = None;
    }

    fn lift(&mut self) -> bool {
        self.ticket.take().is_some_and(|ticket| self.handle.cancel(ticket))
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        self.lift();
    }
}
