//! Decides when the timer may run, from what is seen of the thread's signal mask.
//!
//! A signal that comes while it is blocked stays pending. A call such as `ppoll`, which waits with a
//! mask of its own, then fails with `EINTR`. During such a call `/proc` shows the call's mask and not
//! the thread's, so one look that finds the signal open proves nothing.

use std::time::Duration;

use super::thread::{Syscall, Thread, ThreadState};
use super::timer::SIGNAL;

/// The signal's own handler blocks it for a moment, as does the C library while it starts a thread
/// or a child. A mask counts as lasting once the thread has run for this long with it.
const LASTING: Duration = Duration::from_millis(12);

pub(super) struct Masking {
    last: Look,
    /// The thread's running time at the first of the looks that have all found the same.
    since: Duration,
    /// Whether the signal may be blocked although it looks open.
    is_in_doubt: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    Open,
    Blocked,
    Hidden,
}

pub(super) enum Verdict {
    Open,
    /// The timer must not run, but few samples are lost so far.
    Unsure,
    Blocked,
}

impl Masking {
    /// On the thread itself, where no call hides its mask.
    pub(super) fn of_this_thread(thread: &Thread) -> Self {
        Self { last: Look::Hidden, since: Duration::ZERO, is_in_doubt: thread.masks(SIGNAL) }
    }

    pub(super) fn look(&mut self, thread: &Thread) -> Verdict {
        let look = match (thread.masks(SIGNAL), thread.state()) {
            (_, Some(ThreadState::Blocked { call: Some(call), .. }))
                if has_own_mask(thread.pid, call) =>
            {
                Look::Hidden
            }
            (true, _) => Look::Blocked,
            (false, _) => Look::Open,
        };
        if look == Look::Open && !self.is_in_doubt {
            self.last = look;
            return Verdict::Open;
        }
        let running = thread.schedstat().map_or(self.since, |it| it.running);
        if std::mem::replace(&mut self.last, look) != look {
            self.since = running;
        }
        let (is_in_doubt, verdict) = match (look, running.saturating_sub(self.since) >= LASTING) {
            (Look::Open, true) => (false, Verdict::Open),
            (Look::Blocked, true) => (true, Verdict::Blocked),
            (Look::Hidden, _) => (true, Verdict::Unsure),
            (_, false) => (self.is_in_doubt, Verdict::Unsure),
        };
        self.is_in_doubt = is_in_doubt;
        verdict
    }
}

fn has_own_mask(pid: u32, Syscall { number, args }: Syscall) -> bool {
    match number {
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait => true,
        libc::SYS_ppoll => args[3] != 0,
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 | libc::SYS_io_uring_enter => args[4] != 0,
        // Its last argument points to the mask's address.
        libc::SYS_pselect6 => super::system::read_bytes(pid, args[5], 8).iter().any(|&it| it != 0),
        _ => false,
    }
}
