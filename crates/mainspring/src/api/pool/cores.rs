//! Reserving a core for the loop.

use mainspring_resources::{ReserveError, ReservedCore, Tid, reserve_core};

use crate::api::run_loop::RunLoop;

impl<S: 'static> RunLoop<S> {
    /// Keeps the process's other threads off one core whenever a scene is open, while the guard lives.
    ///
    /// That covers threads of any library, and needs no privilege. Left alone are those that the
    /// program has pinned, made real-time or [exempted](crate::pool::exempt_from_reservation). The
    /// loop's own thread keeps every core. On a simulated loop this succeeds and does nothing.
    ///
    /// ```
    /// # let main = mainspring::RunLoop::<()>::new()?;
    /// let _core = main.reserve_core().inspect_err(|why| eprintln!("{why}"));
    /// # Ok::<(), mainspring::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the system is not Linux or Android, allows this thread only one core, or refuses a step.
    pub fn reserve_core(&self) -> Result<ReservedCore, ReserveError> {
        reserve_core(self.stage(), Tid::current())
    }
}
