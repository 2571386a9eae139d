//! Input, signals and job control on Unix.

mod signals;

use std::io::{self, ErrorKind, Read};

use libc::{SIGCONT, SIGHUP, SIGINT, SIGTSTP, SIGWINCH};
use mainspring::{Descriptor, Error, Interest, Mode, RunLoop, UnixSignals};
use rustix::process::{self, Signal};

use self::signals::Caught;
pub(crate) use self::signals::{die_of, ending_signal};
use super::device::Device;
use super::{Notice, modes};

/// Tells a loop of the terminal's input and signals, for as long as it lives.
pub(crate) struct Watch {
    device: &'static Device,
    readable: Descriptor,
    signals: UnixSignals,
    caught: Caught,
    can_stop: bool,
}

impl Watch {
    #[track_caller]
    pub(crate) fn new<S: 'static>(
        main: &RunLoop<S>,
        notify: impl Fn(&mut S, &RunLoop<S>, Notice) + Clone + 'static,
    ) -> Result<Self, Error> {
        let device = Device::open()?;
        let (caught, can_stop) = (Caught::new(), signals::is_default(SIGTSTP));
        // The loop's handler calls ours, which it replaces, and then wakes the loop.
        let wanted = caught.signals().chain([SIGWINCH, SIGCONT]).chain(can_stop.then_some(SIGTSTP));
        let on_signal = notify.clone();
        let signals = main.unix_signals(wanted, move |state, main, signal| {
            match signal {
                SIGTSTP => stop(|| {}),
                // After a SIGSTOP, the shell may have changed the modes and the screen.
                SIGCONT => modes::restore(),
                _ => {}
            }
            on_signal(state, main, Notice::Change);
        })?;
        let on_input = move |state: &mut S, main: &RunLoop<S>| notify(state, main, Notice::Input);
        let readable = main.readable(&device.file, move |state, main, _| on_input(state, main))?;
        Ok(Self { device, readable: readable.urgent(), signals, caught, can_stop })
    }

    pub(crate) fn add_mode(&self, mode: Mode) {
        self.readable.add_mode(mode);
        self.signals.add_mode(mode);
    }

    pub(crate) fn set_reading(&self, is_reading: bool) -> io::Result<()> {
        let interest = if is_reading { Interest::Readable } else { Interest::None };
        self.readable.set_interest(interest).map_err(|error| match error {
            Error::Io(error) => error,
            other => io::Error::other(other),
        })
    }

    /// Returns some of the input that is waiting, without blocking.
    pub(crate) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = [0; 4096];
        match (&self.device.file).read(&mut bytes) {
            Ok(0) => Err(io::Error::from_raw_os_error(libc::EIO)),
            Ok(count) => Ok(bytes[..count].to_vec()),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }

    /// Does what Ctrl-C does outside raw mode, and returns whether that ends the run.
    pub(crate) fn interrupt(&self) -> bool {
        let ends = self.caught.signals().any(|signal| signal == SIGINT);
        if ends {
            // First, because the shell takes the terminal as soon as a wrapper script has died.
            signals::begin_ending(SIGINT);
        }
        self.signal_job(Signal::INT);
        ends
    }

    /// Does what Ctrl-Z does outside raw mode.
    pub(crate) fn suspend(&self) {
        if self.can_stop {
            stop(|| self.signal_job(Signal::TSTP));
        }
    }

    /// Leaves Ctrl-Z to the kernel, for a wait during which the loop does not run.
    pub(crate) fn end_job_control(&self) {
        self.signals.cancel();
    }

    /// Signals the whole pipeline, if the terminal would have.
    fn signal_job(&self, signal: Signal) {
        // Neither can fail, since a process may always signal itself.
        _ = match self.device.is_foreground() {
            Some(true) => process::kill_current_process_group(signal),
            _ => process::kill_process(process::getpid(), signal),
        };
    }
}

fn stop(signal_others: impl FnOnce()) {
    mainspring::record::expect_wait(|| modes::while_restored(|| signals::stop(signal_others)));
}

/// A terminal that has hung up gives errors before its signal comes, if that comes our way at all.
/// Takes such an error for the signal, and returns its number.
pub(crate) fn end_if_hung_up(error: &io::Error) -> Option<i32> {
    matches!(error.raw_os_error(), Some(libc::EIO | libc::ENXIO)).then(|| {
        signals::begin_ending(SIGHUP);
        SIGHUP
    })
}
