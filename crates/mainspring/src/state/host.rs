//! How a loop asks its host for a turn.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use crate::backend::{HostPoller, Notifier};

pub(crate) struct Host {
    notifier: Weak<dyn Notifier>,
    has_descriptor: Cell<bool>,
    wake_thread: RefCell<Weak<WakeThread>>,
}

impl Host {
    pub(crate) fn new(notifier: Weak<dyn Notifier>) -> Self {
        Self { notifier, has_descriptor: Cell::new(false), wake_thread: RefCell::default() }
    }

    /// Notes that a host has been given the descriptor, which starts readable.
    #[cfg(unix)]
    pub(crate) fn note_descriptor(&self) {
        self.has_descriptor.set(true);
        self.notify();
    }

    pub(crate) fn has_wake_thread(&self) -> bool {
        self.wake_thread.borrow().strong_count() > 0
    }

    pub(crate) fn set_wake_thread(&self, thread: &Arc<WakeThread>) {
        self.wake_thread.replace(Arc::downgrade(thread));
    }

    pub(crate) fn resume_wake_thread(&self) {
        if let Some(thread) = self.wake_thread.borrow().upgrade() {
            thread.set(State::Polling);
        }
    }

    /// Makes the host's descriptor readable. Android's Looper has no other way to be asked.
    pub(crate) fn ask_for_turn(&self) {
        if self.has_descriptor.get() {
            self.notify();
        }
    }

    /// Has the host turn again, after something other than a whole turn has left the loop unparked.
    pub(crate) fn recall(&self) {
        if self.has_descriptor.get() || self.has_wake_thread() {
            self.notify();
        }
        self.resume_wake_thread();
    }

    fn notify(&self) {
        if let Some(notifier) = self.notifier.upgrade() {
            notifier.notify();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The host has been told, or is in a turn.
    Paused,
    Polling,
    Ended,
}

/// What the thread behind a wake callback shares with the loop.
pub(crate) struct WakeThread {
    poller: Arc<dyn HostPoller>,
    state: Mutex<State>,
    changed: Condvar,
}

impl WakeThread {
    /// It starts by polling, in case the host has had its last turn already.
    pub(crate) fn new(poller: Arc<dyn HostPoller>) -> Self {
        Self { poller, state: Mutex::new(State::Polling), changed: Condvar::new() }
    }

    /// Calls `wake` at most once for each turn that left the loop idle, until [`WakeThread::end`].
    pub(crate) fn run(&self, wake: impl Fn()) {
        loop {
            let state = self.changed.wait_while(self.state(), |state| *state == State::Paused);
            match &mut *state.unwrap_or_else(PoisonError::into_inner) {
                State::Ended => return,
                state => *state = State::Paused,
            }
            // After a failure too, so that the host turns and meets the error itself.
            _ = self.poller.wait();
            if *self.state() != State::Ended {
                wake();
            }
        }
    }

    /// Ends [`WakeThread::run`], once the loop's notifier has been called.
    pub(crate) fn end(&self) {
        self.set(State::Ended);
    }

    fn set(&self, state: State) {
        let mut current = self.state();
        if *current != State::Ended && std::mem::replace(&mut *current, state) != state {
            self.changed.notify_one();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
