//! How a command ends. The codes are those of `grep` and `diff`.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::escape;
use crate::output::ClosedPipe;

pub const HELP: &str = "\
Exit status:
  0  yes: it was done, or was found in the file, or can be done
  1  no: it is not in the file, or cannot be done, or the call or the check failed
  2  trouble: wrong arguments, or a file or a program that cannot be read";

const NO: u8 = 1;
/// `clap` uses it too.
const TROUBLE: u8 = 2;

/// The answer of a command that had no trouble.
pub enum Answer {
    Yes,
    /// The output says why, or there is nothing to say.
    No,
    /// With a line for standard error.
    NoBecause(String),
}

/// Reports what is left to report of a command and of the last write of its output.
pub fn code(outcome: Result<Answer>, flushed: Result<()>) -> ExitCode {
    match outcome.and_then(|answer| despite_closed_pipe(flushed).map(|()| answer)) {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => NO.into(),
        Ok(Answer::NoBecause(reason)) => complain(reason, NO),
        // There was something to write, and the reader has had all that it wants of it.
        Err(error) if error.is::<ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => complain(format_args!("{error:#}"), TROUBLE),
    }
}

/// For a write after which the answer still counts.
pub fn despite_closed_pipe(written: Result<()>) -> Result<()> {
    written.or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })
}

fn complain(message: impl Display, code: u8) -> ExitCode {
    // If this cannot be written either, the code is all that is left.
    let _ = writeln!(io::stderr(), "mainspring: {}", escape::text(&message.to_string()));
    code.into()
}
