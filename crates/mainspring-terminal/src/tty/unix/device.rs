//! The terminal device on Unix.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use ratatui::layout::Size;
use rustix::fs::{Mode, OFlags};
use rustix::process::{self, Signal};
use rustix::stdio;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

static DEVICE: OnceLock<Device> = OnceLock::new();

pub(super) struct Device {
    path: CString,
    output: File,
    /// As they were found. A borrower that crashes may leave others, which must not be kept.
    modes: OnceLock<Termios>,
}

impl Device {
    pub(super) fn open() -> io::Result<&'static Self> {
        if let Some(device) = Self::get() {
            return Ok(device);
        }
        // The real name comes first, because kqueue refuses /dev/tty.
        let streams = [stdio::stdout(), stdio::stdin(), stdio::stderr()];
        let names = streams.into_iter().filter_map(|it| termios::ttyname(it, Vec::new()).ok());
        let device = names.chain([c"/dev/tty".to_owned()]).find_map(|path| {
            let output = open(&path, OFlags::WRONLY).ok()?;
            Some(Self { path, output, modes: OnceLock::new() })
        });
        let device =
            device.ok_or(io::Error::new(io::ErrorKind::NotFound, "there is no terminal"))?;
        Ok(DEVICE.get_or_init(|| device))
    }

    /// The device, if it is open. A signal handler may call this.
    pub(super) fn get() -> Option<&'static Self> {
        DEVICE.get()
    }

    /// Reads do not block, since another program in the pipeline may take a key first. The flag
    /// belongs to this opening alone, so standard input is unaffected.
    pub(super) fn open_input(&self) -> io::Result<File> {
        open(&self.path, OFlags::RDONLY | OFlags::NONBLOCK)
    }

    pub(super) fn size(&self) -> io::Result<Size> {
        let size = termios::tcgetwinsize(&self.output)?;
        // A serial line has no size.
        let or = |cells, usual| if cells == 0 { usual } else { cells };
        Ok(Size::new(or(size.ws_col, 80), or(size.ws_row, 24)))
    }

    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.output).write_all(bytes)
    }

    /// Whether this process's job is in the foreground, or `None` if it has no say in that.
    pub(super) fn is_foreground(&self) -> Option<bool> {
        termios::tcgetpgrp(&self.output).ok().map(|group| group == process::getpgrp())
    }

    /// Stops a job that is in the background, and returns whether it is in the foreground.
    ///
    /// Setting the modes would stop it too, but then again after each signal, so that `kill %1`
    /// could never end it.
    pub(super) fn await_foreground(&self) -> bool {
        if self.is_foreground() == Some(false) {
            _ = process::kill_current_process_group(Signal::TTOU);
        }
        self.is_foreground() != Some(false)
    }

    pub(super) fn enter_raw_mode(&self) -> io::Result<()> {
        let current = termios::tcgetattr(&self.output)?;
        let mut modes = self.modes.get_or_init(|| current).clone();
        modes.make_raw();
        // Ctrl-\ stays a signal, as the way out of a program whose loop is stuck.
        modes.local_modes |= LocalModes::ISIG;
        modes.special_codes[SpecialCodeIndex::VINTR] = libc::_POSIX_VDISABLE;
        modes.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
        Ok(termios::tcsetattr(&self.output, OptionalActions::Now, &modes)?)
    }

    pub(super) fn leave_raw_mode(&self) -> io::Result<()> {
        // In the background, the shell has set modes of its own.
        match self.modes.get().filter(|_| self.is_foreground() != Some(false)) {
            Some(modes) => Ok(termios::tcsetattr(&self.output, OptionalActions::Now, modes)?),
            None => Ok(()),
        }
    }
}

fn open(path: &CString, flags: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(path, flags | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?.into())
}
