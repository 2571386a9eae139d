//! How a run ended.

use std::io::{self, Write};
use std::process::{ExitCode, Termination};

use crate::tty;

/// How [`Terminal::run`](crate::Terminal::run) ended. Return it from `main`.
///
/// After a signal, the process then dies of that signal, once your destructors have run. That is
/// how a shell knows to end the script or the loop that started the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "return it from `main`, so that the shell learns of a signal"]
pub enum Exit {
    /// The program quit or stopped its loop. The exit status is 0.
    Normal,
    /// The loop was quit by the signal with this number. Ctrl-C is 2, on Windows too.
    Signal(i32),
}

impl Termination for Exit {
    fn report(self) -> ExitCode {
        let Self::Signal(signal) = self else { return ExitCode::SUCCESS };
        _ = io::stdout().flush();
        tty::die_of(signal);
        // The first process of a container is immune, so it gives the status that a shell would.
        ExitCode::from(128 | signal as u8)
    }
}
