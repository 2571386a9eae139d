//! `mainspring watch`

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::{self, Command};

use anyhow::{Context, Result, ensure};

use crate::exit::Answer;
use crate::{escape, watch};

/// Run any program, and say why its main thread stalls
///
/// The program needs no rebuild. Its main thread must wait in poll, select or epoll, as those of
/// GTK, Qt, winit, tokio, asyncio and node do. The exit status is the program's.
#[derive(clap::Args)]
pub struct Watch {
    /// Report each time that the thread keeps away from its loop for this long
    #[arg(long, value_name = "MS", default_value_t = 50, value_parser = clap::value_parser!(u64).range(10..=86_400_000))]
    stall: u64,

    /// Save a trace, for `mainspring report` or Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Write the reports to this file instead of standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Watch {
    pub fn run(self) -> Result<Answer> {
        let create = |path: &PathBuf| {
            ensure!(path != "-", "standard output is the program's: name a file instead of -");
            let file = File::options().write(true).create(true).truncate(false).open(path);
            file.with_context(|| format!("cannot write {}", path.display()))
        };
        let output = self.output.as_ref().map(create).transpose()?;
        let trace = self.trace.as_ref().map(create).transpose()?;
        let [a, b] = [&self.output, &self.trace].map(|it| fs::canonicalize(it.as_ref()?).ok());
        ensure!(
            a != b || !a.as_ref().is_some_and(|it| it.is_file()),
            "--output and --trace name one file"
        );
        let program = self.command[0].to_string_lossy();

        let report = |watcher| watch::report(watcher, self.stall, output, trace);
        if let Err(error) = mainspring_watch::start_watcher(report) {
            // An earlier run's results must not pass for this one's.
            for path in [a, b].into_iter().flatten().filter(|it| it.is_file()) {
                _ = File::create(path);
            }
            complain(&format!("{program} runs unwatched, since {error}."));
        }
        let error = mainspring_watch::exec(Command::new(&self.command[0]).args(&self.command[1..]));
        complain(&format!("cannot run {program}: {error}"));
        // As a shell does, since any other status may be the program's.
        process::exit(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
    }
}

fn complain(message: &str) {
    _ = writeln!(io::stderr(), "mainspring: {}", escape::text(message));
}
