//! Where reports go. They wait for the end of a program that has drawn on the terminal.

use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Write};

use crate::styled::Line;
use crate::words;

/// Reports beyond this many bytes are only counted. The summary still covers them.
const MOST_HELD: usize = 1 << 20;

pub struct Printer {
    file: Option<File>,
    in_colour: bool,
    /// It stays so, since such a program turns line editing on while it runs a command.
    is_taken: bool,
    held: String,
    left_out: usize,
}

impl Printer {
    /// It writes to standard error if there is no file.
    pub fn new(file: Option<File>) -> Self {
        let in_colour = file.is_none()
            && io::stderr().is_terminal()
            && env::var_os("TERM").is_some_and(|name| name != "dumb")
            && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { file, in_colour, is_taken: false, held: String::new(), left_out: 0 }
    }

    /// Whether to call [`Self::flush_if_free`] now and then.
    pub fn may_lose_terminal(&self) -> bool {
        self.file.is_none() && !self.is_taken && io::stderr().is_terminal()
    }

    pub fn empty_file(&self) {
        self.file.iter().for_each(super::empty);
    }

    pub fn print(&mut self, lines: Vec<Line>) {
        if self.held.len() < MOST_HELD {
            self.hold(lines);
        } else {
            self.left_out += 1;
        }
        self.flush_if_free();
    }

    pub fn flush_if_free(&mut self) {
        self.is_taken = self.is_taken || self.file.is_none() && is_terminal_taken();
        if !self.is_taken {
            self.flush();
        }
    }

    /// Prints what has waited and then `lines`, whatever state the terminal is in.
    pub fn finish(mut self, lines: Vec<Line>) {
        self.flush();
        self.hold(lines);
        self.flush();
    }

    fn hold(&mut self, lines: Vec<Line>) {
        self.held.extend(lines.iter().map(|line| line.render(self.in_colour) + "\n"));
    }

    fn flush(&mut self) {
        let mut text = std::mem::take(&mut self.held);
        if self.left_out > 0 {
            let count = words::count(std::mem::take(&mut self.left_out), "more report");
            text += &format!("\nmainspring: {count} came while the terminal was in use.\n");
        }
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(text.as_bytes())) {
            self.file = None;
            self.held = format!("mainspring: cannot write the reports: {error}\n{text}");
            self.flush_if_free();
        } else if self.file.is_none() {
            // The program must go on, also if nobody reads.
            _ = io::stderr().write_all(text.as_bytes());
        }
    }
}

/// A program that draws on a terminal first turns off its line editing.
fn is_terminal_taken() -> bool {
    #[cfg(unix)]
    return rustix::termios::tcgetattr(io::stderr())
        .is_ok_and(|it| !it.local_modes.contains(rustix::termios::LocalModes::ICANON));
    #[cfg(not(unix))]
    false
}
