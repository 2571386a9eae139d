//! Taking the terminal over, and restoring it.
//!
//! The state is global and needs no lock, because any thread or signal handler may restore.

use std::io::{self, Write};
use std::process;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::device::Device;

/// The alternate screen, bracketed paste, and focus reports.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?2004h\x1b[?1004h";
/// Undoes those, and the colours and hidden cursor of a frame that was cut short.
const LEAVE: &[u8] = b"\x1b[?1004l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";
const NO_MOUSE: &[u8] = b"\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l";
pub(crate) const CLEAR: &[u8] = b"\x1b[0m\x1b[2J";

/// Cleared when a restore begins, which ends all drawing.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);
/// Cleared when a restore ends. Until then, a thread that is about to end the process restores too.
static IS_CHANGED: AtomicBool = AtomicBool::new(false);
/// The process that took the terminal. A forked child has a copy of this state, but not the terminal.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IS_LENT: AtomicBool = AtomicBool::new(false);
/// How many threads are in [`while_restored`].
static HOLDS: AtomicUsize = AtomicUsize::new(0);

/// Which mouse events a program gets. With any, most terminals select text only while Shift is held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mouse {
    /// None. Many terminals then send the wheel as Up and Down.
    #[default]
    Off,
    /// Clicks, drags and the wheel.
    Buttons,
    /// Those, and every movement of the pointer.
    Motion,
}

impl Mouse {
    fn sequence(self) -> &'static [u8] {
        match self {
            Self::Off => b"",
            Self::Buttons => b"\x1b[?1006h\x1b[?1000h\x1b[?1002h",
            Self::Motion => b"\x1b[?1006h\x1b[?1000h\x1b[?1002h\x1b[?1003h",
        }
    }
}

pub(crate) fn is_taken() -> bool {
    IS_TAKEN.load(SeqCst)
}

/// Enters raw mode and the alternate screen. Returns false if the terminal cannot be had yet.
pub(crate) fn take(mouse: Mouse, has_quit_key: bool) -> io::Result<bool> {
    let device = Device::open()?;
    if HOLDS.load(SeqCst) > 0 || !device.await_foreground() {
        return Ok(false);
    }
    OWNER.store(process::id(), SeqCst);
    IS_TAKEN.store(true, SeqCst);
    IS_CHANGED.store(true, SeqCst);
    let entered = device.enter_raw_mode(has_quit_key);
    let entered =
        entered.and_then(|()| send(device, &[ENTER, NO_MOUSE, mouse.sequence()].concat()));
    // A restore may have come in between, and what followed it is still to be undone.
    if !is_taken() {
        IS_CHANGED.store(true, SeqCst);
        restore();
    }
    entered.map(|()| is_taken())
}

/// Leaves the terminal as it was found, if it is taken. A signal handler may call this.
pub(super) fn restore() {
    let is_changed = IS_TAKEN.swap(false, SeqCst) || IS_CHANGED.load(SeqCst);
    let Some(device) = Device::get().filter(|_| is_changed && !is_forked()) else { return };
    device.leave_raw_mode(&[NO_MOUSE, LEAVE]);
    IS_CHANGED.store(false, SeqCst);
}

/// Restores the terminal even if it is lent, because the process is ending and the shell is next.
pub(super) fn restore_at_exit() {
    IS_CHANGED.fetch_or(is_lent(), SeqCst);
    restore();
}

pub(super) fn is_forked() -> bool {
    ![0, process::id()].contains(&OWNER.load(SeqCst))
}

/// Writes for as long as the terminal is taken, so that nothing lands on the shell's screen.
fn send(device: &Device, bytes: &[u8]) -> io::Result<()> {
    if is_taken() { device.write(bytes, is_taken) } else { Ok(()) }
}

/// Restores the terminal, and keeps it from being taken until `code` returns.
pub(super) fn while_restored(code: impl FnOnce()) {
    HOLDS.fetch_add(1, SeqCst);
    restore();
    code();
    HOLDS.fetch_sub(1, SeqCst);
}

pub(super) fn set_lent(is_lent: bool) {
    let was_lent = IS_LENT.swap(is_lent, SeqCst);
    if is_lent {
        restore();
    } else if was_lent {
        // A borrower that crashed may have left raw mode on, and the shell may be next.
        Device::get().inspect(|device| device.leave_raw_mode(&[]));
    }
}

pub(super) fn is_lent() -> bool {
    IS_LENT.load(SeqCst)
}

pub(crate) fn set_quit_key(is_on: bool) {
    // The next frame meets the same error, and reports it.
    _ = Device::get().filter(|_| is_taken()).map(|device| device.enter_raw_mode(is_on));
}

pub(crate) fn set_mouse(mouse: Mouse) {
    _ = Output([NO_MOUSE, mouse.sequence()].concat()).flush();
}

/// Collects a frame, and sends it in one write, unless the terminal has been restored meanwhile.
#[derive(Default)]
pub(crate) struct Output(Vec<u8>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let device = Device::get().filter(|_| !self.0.is_empty());
        let written = device.map_or(Ok(()), |device| send(device, &self.0));
        self.0.clear();
        written
    }
}
