//! Idle handlers.

use super::registration::{Registration, exclusive, guard_methods};
use crate::api::run_loop::RunLoop;
use crate::state::ItemKind;

impl<S: 'static> RunLoop<S> {
    /// Calls `callback` once in each gap between messages: when none is due and no barrier stands.
    #[track_caller]
    pub fn idle_handler(
        &self,
        mut callback: impl FnMut(&mut S, &Self, &IdleHandler) + 'static,
    ) -> IdleHandler {
        let callback =
            exclusive(move |state, main, item, ()| callback(state, main, &IdleHandler(item)));
        IdleHandler(Registration::new(self, ItemKind::Idle(callback)))
    }
}

/// The guard of an idle handler, from [`RunLoop::idle_handler`].
///
/// Idle handlers run in the common modes, in the order they were added. They stay until cancelled,
/// or until they panic. A flood of messages starves them.
///
/// ```
/// # use mainspring::{Mode, RunLoop};
/// let main = RunLoop::<Vec<&str>>::new()?;
/// let _warm_up = main.idle_handler(|log, _, idle| {
///     log.push("warm the cache");
///     idle.cancel();
/// });
/// main.post(|log, _| log.push("first screen"))?;
///
/// let mut log = Vec::new();
/// main.run_in(&mut log, Mode::DEFAULT)?;
/// assert_eq!(log, ["first screen", "warm the cache"]);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard removes the idle handler; keep it or detach it"]
pub struct IdleHandler(Registration);

impl IdleHandler {
    guard_methods!();
}
