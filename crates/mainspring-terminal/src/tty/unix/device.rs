//! The terminal device on Unix.

use std::fs::File;
use std::io;
use std::sync::OnceLock;

use ratatui::layout::Size;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{self, Signal};
use rustix::stdio;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

/// Reads must not block, since another program in the pipeline may take a key first, nor writes, so
/// that a signal can end them. The flag belongs to this opening, not to the standard streams.
const FLAGS: OFlags =
    OFlags::RDWR.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

const WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// How often leaving raw mode waits for a terminal that takes no output.
const LAST_WAITS: u32 = 20;

static DEVICE: OnceLock<Device> = OnceLock::new();

pub(super) struct Device {
    pub(super) file: File,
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
            let file = rustix::fs::open(path, FLAGS, Mode::empty()).ok()?.into();
            Some(Self { file, modes: OnceLock::new() })
        });
        let device =
            device.ok_or(io::Error::new(io::ErrorKind::NotFound, "there is no terminal"))?;
        Ok(DEVICE.get_or_init(|| device))
    }

    /// The device, if it is open. A signal handler may call this.
    pub(super) fn get() -> Option<&'static Self> {
        DEVICE.get()
    }

    pub(super) fn size(&self) -> io::Result<Size> {
        let size = termios::tcgetwinsize(&self.file)?;
        // A serial line has no size.
        let or = |cells, usual| if cells == 0 { usual } else { cells };
        Ok(Size::new(or(size.ws_col, 80), or(size.ws_row, 24)))
    }

    /// Whenever the terminal is full, it waits up to 100 ms, and gives up unless `may_go_on`.
    pub(super) fn write(
        &self,
        mut bytes: &[u8],
        mut may_go_on: impl FnMut() -> bool,
    ) -> io::Result<()> {
        while !bytes.is_empty() {
            match rustix::io::write(&self.file, bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if !bytes.is_empty() {
                _ = poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], Some(&WAIT));
                if !may_go_on() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether this process's job is in the foreground, or `None` if it has no say in that.
    pub(super) fn is_foreground(&self) -> Option<bool> {
        termios::tcgetpgrp(&self.file).ok().map(|group| group == process::getpgrp())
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

    pub(super) fn enter_raw_mode(&self, has_quit_key: bool) -> io::Result<()> {
        let current = termios::tcgetattr(&self.file)?;
        let mut modes = self.modes.get_or_init(|| current).clone();
        modes.make_raw();
        // Ctrl-\ stays a signal, as the way out of a program whose loop is stuck.
        modes.local_modes.set(LocalModes::ISIG, has_quit_key);
        modes.special_codes[SpecialCodeIndex::VINTR] = libc::_POSIX_VDISABLE;
        modes.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
        Ok(termios::tcsetattr(&self.file, OptionalActions::Now, &modes)?)
    }

    /// Writes `sequences` last, since that can take two seconds. A signal handler may call this.
    pub(super) fn leave_raw_mode(&self, sequences: &[&[u8]]) {
        // In the background, the shell has set modes of its own.
        if let Some(modes) = self.modes.get().filter(|_| self.is_foreground() != Some(false)) {
            // This and the writes fail only if the terminal is gone.
            _ = termios::tcsetattr(&self.file, OptionalActions::Now, modes);
        }
        let mut waits = 0..LAST_WAITS;
        for sequence in sequences {
            _ = self.write(sequence, || waits.next().is_some());
        }
    }
}
