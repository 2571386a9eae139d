//! One module a subcommand.

#[cfg(unix)]
mod call;
mod doctor;
#[cfg(unix)]
mod dump;
#[cfg(unix)]
mod objects;
#[cfg(unix)]
mod ps;
mod report;
mod symbols;
#[cfg(unix)]
mod top;
#[cfg(unix)]
mod trace;
mod vtable;
mod watch;

use anyhow::Result;
use mainspring_native::ElfFile;

use crate::exit::Answer;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Watch(watch::Watch),
    #[cfg(unix)]
    Ps(ps::Ps),
    #[cfg(unix)]
    Dump(dump::Dump),
    #[cfg(unix)]
    Top(top::Top),
    #[cfg(unix)]
    Trace(trace::Trace),
    Report(report::Report),
    #[cfg(unix)]
    Objects(objects::Objects),
    #[cfg(unix)]
    Call(call::Call),
    Symbols(symbols::Symbols),
    Vtable(vtable::Vtable),
    Doctor(doctor::Doctor),
}

impl Command {
    pub fn run(self, output: &mut Output) -> Result<Answer> {
        match self {
            Self::Watch(command) => command.run(),
            #[cfg(unix)]
            Self::Ps(command) => command.run(output),
            #[cfg(unix)]
            Self::Dump(command) => command.run(output),
            #[cfg(unix)]
            Self::Top(command) => command.run(output),
            #[cfg(unix)]
            Self::Trace(command) => command.run(output),
            Self::Report(command) => command.run(output),
            #[cfg(unix)]
            Self::Objects(command) => command.run(output),
            #[cfg(unix)]
            Self::Call(command) => command.run(output),
            Self::Symbols(command) => command.run(output),
            Self::Vtable(command) => command.run(output),
            Self::Doctor(command) => command.run(output),
        }
    }
}

/// An address of `file`, in as many digits as its widest.
fn hex(file: &ElfFile, address: u64) -> String {
    format!("{address:0digits$x}", digits = 2 * file.machine().word_size() as usize)
}
