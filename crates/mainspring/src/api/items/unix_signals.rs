//! Unix signals as a source.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::registration::{Registration, guard_methods, mode_methods};
use crate::api::run_loop::RunLoop;
use crate::backend::signals::Catcher;
use crate::base::Error;

impl<S: 'static> RunLoop<S> {
    /// Calls `callback` with the number of each of these signals that the process gets. It needs
    /// the `unix-signals` feature.
    ///
    /// # Errors
    /// [`Error::UncatchableSignal`] or [`Error::Io`].
    #[track_caller]
    pub fn unix_signals(
        &self,
        signals: impl IntoIterator<Item = i32>,
        callback: impl Fn(&mut S, &Self, i32) + 'static,
    ) -> Result<UnixSignals, Error> {
        let signals: Vec<_> = signals.into_iter().collect();
        if let Some(&signal) = signals.iter().find(|&&signal| !Catcher::can_catch(signal)) {
            return Err(Error::UncatchableSignal(signal));
        }
        let (catcher, socket) = Catcher::new()?;
        let (catcher, round) = (Rc::new(catcher), RefCell::new(VecDeque::new()));
        let lent = catcher.clone();
        let descriptor = self.readable(socket, move |state, main, _| {
            // They are listed lowest first, so only serving whole rounds starves none.
            if round.borrow().is_empty() {
                round.borrow_mut().extend(lent.take_pending());
            }
            let next = round.borrow_mut().pop_front();
            if let Some(signal) = next {
                // One a call, so that a panic or a nested run loses none.
                lent.keep_readable();
                callback(state, main, signal);
            }
        })?;
        signals.into_iter().try_for_each(|signal| catcher.add(signal))?;
        Ok(UnixSignals(descriptor.urgent().0))
    }
}

/// The guard of a callback for Unix signals, from [`RunLoop::unix_signals`].
///
/// Signals are caught with a handler and never blocked, so a program that this one starts has the
/// mask that it would have had, and their default actions. Handlers that were installed before still
/// run. Repeats of a signal that has not been served yet may be merged.
///
/// Like any item it is in the common modes, so add it to a dialog's mode if Ctrl-C is to work there.
///
/// When a signal's last guard is dropped, the signal does what it did before: Ctrl-C ends the
/// program again. If another handler has been installed since, that one stays.
///
/// ```no_run
/// # use mainspring::RunLoop;
/// let main = RunLoop::<()>::new()?;
/// let _signals = main.unix_signals([libc::SIGINT, libc::SIGTERM], |_, main, _| main.quit())?;
/// main.run(&mut ())?;
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard stops serving the signals; keep it or detach it"]
pub struct UnixSignals(Registration);

impl UnixSignals {
    mode_methods!();
    guard_methods!();
}
