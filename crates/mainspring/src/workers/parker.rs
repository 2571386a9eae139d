//! Where one thread sleeps until another wants it.

use std::sync::{Arc, PoisonError};
use std::task::Wake;
use std::time::Instant;

use crate::base::sync::{Condvar, Mutex};

/// Unlike a thread's own parker, it is not shared with the user's code on that thread.
#[derive(Default)]
pub(super) struct Parker {
    state: Mutex<State>,
    unparked: Condvar,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Empty,
    Parked,
    Unparked,
}

impl Parker {
    /// Returns at `until`, or once there has been an unpark since the last return.
    pub(super) fn park(&self, until: Option<Instant>) {
        // loom replays each schedule, so none may depend on the real clock.
        let until = until.filter(|_| !cfg!(mainspring_loom));
        let mut state = self.state.lock();
        while *state != State::Unparked {
            *state = State::Parked;
            state = match until.map(|until| until.saturating_duration_since(Instant::now())) {
                None => self.unparked.wait(state).unwrap_or_else(PoisonError::into_inner),
                Some(left) if left.is_zero() => break,
                Some(left) => {
                    self.unparked
                        .wait_timeout(state, left)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0
                }
            };
        }
        *state = State::Empty;
    }

    /// It makes a system call only if the thread is parked.
    pub(super) fn unpark(&self) {
        let was = std::mem::replace(&mut *self.state.lock(), State::Unparked);
        if was == State::Parked {
            self.unparked.notify_one();
        }
    }

    /// Takes an unpark without waiting for one.
    pub(super) fn take_unpark(&self) -> bool {
        std::mem::take(&mut *self.state.lock()) == State::Unparked
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}
