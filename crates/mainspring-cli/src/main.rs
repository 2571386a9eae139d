//! The `mainspring` command.

#![forbid(unsafe_code)]

mod chart;
mod commands;
mod escape;
mod exit;
mod output;
mod report;
#[cfg(unix)]
mod state;
mod styled;
#[cfg(unix)]
mod target;
#[cfg(unix)]
mod top;
mod watch;
mod words;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::output::Output;

/// Says why a Mainspring program's frames are late or its work waits, live or from a trace. Also
/// looks into ELF files: their hidden symbols, their vtables, and whether their collector can be held.
#[derive(Parser)]
#[command(name = "mainspring", version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    let mut output = Output::new();
    let outcome = command.run(&mut output);
    exit::code(outcome, output.flush())
}
