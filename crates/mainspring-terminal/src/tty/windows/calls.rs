//! The two calls for which `crossterm_winapi` has no safe form.

#![allow(unsafe_code)]

use std::sync::Once;

use crossterm_winapi::Handle;
use winapi::um::consoleapi::SetConsoleCtrlHandler;
use winapi::um::synchapi::WaitForSingleObject;
use winapi::um::winbase::INFINITE;
use winapi::um::wincon::{CTRL_BREAK_EVENT, CTRL_C_EVENT};

use crate::tty::modes;

/// Blocks until the console has input, and takes none of it.
pub(super) fn wait_for_input(console: &Handle) {
    // SAFETY: the handle is open while it is borrowed. If the wait fails, so does the next read.
    unsafe { WaitForSingleObject(**console, INFINITE) };
}

/// Restores the console before Ctrl-Break, or the closing of its window, ends the process.
pub(super) fn catch_exits() {
    extern "system" fn on_event(event: u32) -> i32 {
        let is_the_borrowers = modes::is_lent() && matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
        if !is_the_borrowers {
            modes::restore_at_exit();
        }
        is_the_borrowers.into()
    }
    static ONCE: Once = Once::new();
    // SAFETY: the handler is safe to call on any thread, at any time.
    ONCE.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(on_event), 1) });
}
