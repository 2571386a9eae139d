//! A terminal viewer for huge logs, running on Mainspring.
//!
//! The main thread only answers keys and draws. Offloads index the [`log`] and [`search`] it, and
//! send what they find to the [`viewer`] in batches. `mainspring-terminal` shows the viewer, on a
//! terminal or in memory.

#![forbid(unsafe_code)]

mod cli;
mod diagnostics;
mod flood;
mod log;
mod search;
mod text;
mod viewer;
mod visible;

use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::{ExitCode, Termination};

use anyhow::{Context, Result};
use mainspring::RunLoop;
use mainspring_terminal::{Exit, Terminal};

use crate::cli::Options;
use crate::diagnostics::Trace;
use crate::log::Input;
use crate::search::{Pattern, Syntax};
use crate::viewer::{Setup, Viewer};

fn main() -> ExitCode {
    match run() {
        Ok(exit) => exit.report(),
        Err(error) => {
            complain(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<Exit> {
    let options = Options::from_args()?;
    let syntax = if options.regex { Syntax::Regex } else { Syntax::Plain };
    let pattern = options.search.map(|text| Pattern::new(text.as_bytes(), syntax)).transpose()?;
    let is_interactive = !options.headless && !options.json && io::stdout().is_terminal();
    let input = Input::choose(options.file.as_deref(), is_interactive)?;

    let main = RunLoop::new()?;
    let trace = options.diagnostics.start(&main, &input.file)?;
    let setup = Setup { input, pattern, syntax, follow: options.follow, flood: options.flood };
    let mut viewer = match is_interactive {
        true => Viewer::new(&main, Terminal::open(&main)?, setup),
        false => Viewer::headless(&main, setup)?,
    };
    flood::start(&main, options.flood, |viewer| viewer.flood -= 1)?;

    let ended = viewer.terminal.clone().run(&main, &mut viewer);
    let saved = trace.map_or(Ok(()), Trace::save);
    let exit = ended?;
    viewer.failure.take().map_or(Ok(()), Err)?;
    viewer.report(options.json).map_or(Ok(()), |report| print(&report))?;
    saved.map(|()| exit)
}

fn print(output: &str) -> Result<()> {
    match writeln!(io::stdout(), "{output}") {
        // Whoever was reading, `head` say, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error, whatever the file names and arguments in it contain.
fn complain(message: &str) {
    // If this fails there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "logview: {}", text::printable(message.as_bytes()));
}
