//! A terminal viewer for huge logs, running on Mainspring.
//!
//! The main thread only answers keys and draws. Offloads index the [`log`] and [`search`] it, and
//! send what they find to the [`viewer`] in batches. The viewer is shown in a [`terminal`], or
//! runs [`headless`]. While the user is watching it move, the offloads make way: see [`scenes`].

#![forbid(unsafe_code)]

mod cli;
mod diagnostics;
mod flood;
mod headless;
mod log;
mod scenes;
mod search;
mod terminal;
mod text;
mod viewer;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mainspring::RunLoop;

use crate::cli::Options;
use crate::diagnostics::Trace;
use crate::log::Input;
use crate::search::{Pattern, Syntax};
use crate::viewer::Setup;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<()> {
    let options = Options::from_args()?;
    let syntax = if options.regex { Syntax::Regex } else { Syntax::Plain };
    let pattern = options.search.map(|text| Pattern::new(text.as_bytes(), syntax)).transpose()?;
    let tty = if options.headless || options.json { None } else { terminal::open() };
    let input = Input::choose(options.file.as_deref(), tty.is_some())?;
    let setup = Setup { input, pattern, syntax, follow: options.follow };

    match tty {
        Some(tty) => terminal::run(tty, setup, options.flood, options.diagnostics),
        None => {
            let main = RunLoop::new()?;
            let trace = options.diagnostics.start(&main, &setup.input.file)?;
            let report = headless::run(&main, setup, options.flood);
            let saved = trace.map_or(Ok(()), Trace::save);
            let report = report?;
            print(&if options.json { report.to_json() } else { report.to_string() }).and(saved)
        }
    }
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
