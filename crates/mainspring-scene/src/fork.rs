//! The child of a `fork` has the real stage, but not the threads that were using it.
//!
//! A lock that one of them held would stay locked for good, so the forking thread takes it first.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use crate::stage::real_stage;
use crate::state::State;

thread_local! {
    /// It has no destructor, so a thread may fork even as it ends.
    static LOCK: ManuallyDrop<Cell<Option<MutexGuard<'static, State>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

/// A handler that is installed later runs before this one, and so may take locks that come before
/// the stage's.
#[expect(unsafe_code)]
pub(crate) fn install_handlers() {
    // SAFETY: the handlers are safe functions, which the C library forgets if their code is
    // unloaded. The call fails only for lack of memory.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

extern "C" fn before() {
    LOCK.with(|lock| lock.set(Some(real_stage().lock())));
}

extern "C" fn in_parent() {
    drop(LOCK.with(|lock| lock.take()));
}

extern "C" fn in_child() {
    if let Some(mut state) = LOCK.with(|lock| lock.take()) {
        // To wake a thread that is gone could take a lock that it held.
        state.waiters.forget_wakers();
    }
}
