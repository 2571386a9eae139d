//! Lets a class's initialiser run once, as Java does, while other threads wait.
//! The initialiser's own lookups go ahead, and a failure is permanent.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use crate::Error;

#[derive(Default)]
pub(crate) struct Initialisation {
    done: AtomicBool,
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
enum State {
    #[default]
    Pending,
    Running(ThreadId),
    Ended(Result<(), String>),
}

impl Initialisation {
    /// Whether it has ended well.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.done.load(Ordering::Acquire)
    }

    pub fn once(&self, body: impl FnOnce() -> Result<(), Error>) -> Result<(), String> {
        let me = thread::current().id();
        let is_elsewhere = |state: &mut State| matches!(state, State::Running(id) if *id != me);
        let waited = self.ended.wait_while(self.lock(), is_elsewhere);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        match &*state {
            State::Pending => *state = State::Running(me),
            State::Running(_) => return Ok(()),
            State::Ended(result) => return result.clone(),
        }
        drop(state);

        // A body's own panic is an error already. This is for that of a destructor after it.
        let result = panic::catch_unwind(AssertUnwindSafe(|| body().map_err(|e| e.to_string())));
        let ended = result.as_ref().map_or(Err("its initialiser panicked".into()), Clone::clone);
        self.done.store(ended.is_ok(), Ordering::Release);
        *self.lock() = State::Ended(ended.clone());
        self.ended.notify_all();
        ended
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
