//! Telling a forked child from its parent, without a system call.

use std::sync::atomic::{AtomicU32, Ordering};

/// How many forks lie between the first loop and this process. Only a new child writes it, while it
/// has one thread.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process that something was made in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        #[cfg(all(unix, not(miri)))]
        count_forks();
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// Whether this process is a fork of that one.
    #[inline]
    pub(crate) fn is_ancestor(self) -> bool {
        self.0 != FORKS.load(Ordering::Relaxed)
    }
}

#[cfg(all(unix, not(miri)))]
#[expect(unsafe_code)]
fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTER: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler only changes an atomic, which the child of any fork may do. The call fails
    // only for lack of memory.
    REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}
