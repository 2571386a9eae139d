//! Unix signals as a source.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use signal_hook::consts::{FORBIDDEN, SIGBUS};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use super::registration::{Registration, guard_methods, mode_methods};
use crate::api::run_loop::RunLoop;
use crate::base::Error;

/// Checked before any handler is installed, since that cannot be undone.
fn is_catchable(signal: i32) -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(&signal) {
        return true;
    }
    // After a bus error, as after the faults that are forbidden, the instruction would fault again.
    (1..32).contains(&signal) && !FORBIDDEN.contains(&signal) && signal != SIGBUS
}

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
        if let Some(&signal) = signals.iter().find(|&&signal| !is_catchable(signal)) {
            return Err(Error::UncatchableSignal(signal));
        }
        let (reader, writer) = UnixStream::pair()?;
        writer.set_nonblocking(true)?;
        let reader = Arc::new(reader);
        let delivery =
            SignalDelivery::with_pipe(reader.clone(), writer.try_clone()?, SignalOnly, [0; 0])?;
        let catcher = delivery.handle();
        let (delivery, round) = (RefCell::new(delivery), RefCell::new(VecDeque::new()));
        let descriptor = self.readable(reader, move |state, main, _| {
            // They are listed lowest first, so only serving whole rounds starves none.
            if round.borrow().is_empty() {
                round.borrow_mut().extend(delivery.borrow_mut().pending());
            }
            let next = round.borrow_mut().pop_front();
            if let Some(signal) = next {
                // One a call, so that a panic or a nested run loses none. A full socket is readable.
                _ = (&writer).write(&[0]);
                callback(state, main, signal);
            }
        })?;
        for signal in signals {
            catcher.add_signal(signal)?;
        }
        Ok(UnixSignals(descriptor.0))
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
/// The handler stays for the life of the process: once the guard is dropped, the signal is ignored
/// rather than given its default action again.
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
