//! When a child may be signalled, and when it is reaped.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::base::sync::Mutex;

/// What the system does with one child. loom's model has a stand-in.
pub(super) trait System {
    /// Waits for its exit, and leaves the zombie. It fails if other code has reaped the child.
    fn await_exit(&self) -> io::Result<ExitStatus>;
    /// Whether other code has reaped it, with a `wait` for any child.
    fn is_gone(&self) -> bool;
    /// Signals it, and the group that it leads or led.
    fn send(&self, signal: Signal);
    fn has_group(&self) -> bool;
    fn reap(&self);
    /// Whether this process is a fork of the child's parent.
    fn is_inherited(&self) -> bool;
}

#[derive(Clone, Copy)]
pub(super) enum Signal {
    Terminate,
    Kill,
}

/// A child, shared with the thread that waits for it.
///
/// Once a child is reaped, its id may go to another process or group. So it is reaped under the lock
/// that a signal is sent under, and a group's leader not before its [`KillOnDrop`] is gone.
pub(super) struct Reaper<S> {
    pub(super) child: S,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_exited: bool,
    is_reaped: bool,
    is_guarded: bool,
    status: Option<io::Result<ExitStatus>>,
    waiter: Option<Waker>,
}

/// Kills a child, and the group that it leads or led.
pub(super) struct KillOnDrop<S: System>(pub(super) Arc<Reaper<S>>);

impl<S: System> KillOnDrop<S> {
    /// Some thread must call [`Reaper::await_exit`].
    pub(super) fn new(child: S) -> Self {
        let state = Mutex::new(State { is_guarded: true, ..State::default() });
        Self(Arc::new(Reaper { child, state }))
    }

    pub(super) fn disarm(&self) {
        self.0.change(|state| state.is_guarded = false);
    }
}

impl<S: System> Drop for KillOnDrop<S> {
    fn drop(&mut self) {
        self.0.change(|state| {
            if std::mem::take(&mut state.is_guarded) {
                self.0.send(state, Signal::Kill);
            }
        });
    }
}

impl<S: System> Reaper<S> {
    pub(super) fn await_exit(&self) {
        let status = self.child.await_exit();
        let waiter = self.change(|state| {
            (state.has_exited, state.is_reaped) = (true, status.is_err());
            state.status = Some(status);
            state.waiter.take()
        });
        waiter.flatten().into_iter().for_each(Waker::wake);
    }

    /// Gives the status once, and is pending ever after.
    pub(super) fn poll_exit(&self, waker: &Waker) -> Poll<io::Result<ExitStatus>> {
        let mut waker = Some(waker.clone());
        let mut state = self.state.lock();
        std::mem::swap(&mut state.waiter, &mut waker);
        state.status.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Signals the child, and the group that it leads or led.
    pub(super) fn signal(&self, signal: Signal) {
        self.change(|state| self.send(state, signal));
    }

    /// Kills the child with its group, unless the child has exited.
    pub(super) fn kill_if_running(&self) {
        self.change(|state| (!state.has_exited).then(|| self.send(state, Signal::Kill)));
    }

    fn send(&self, state: &mut State, signal: Signal) {
        state.is_reaped = state.is_reaped || self.child.is_gone();
        if !state.is_reaped {
            self.child.send(signal);
        }
    }

    /// Calls `change`, and then reaps the child if it is time. A fork of this process gets `None`.
    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> Option<R> {
        if self.child.is_inherited() {
            return None;
        }
        let mut state = self.state.lock();
        let result = change(&mut state);
        if state.has_exited && !state.is_reaped && !(state.is_guarded && self.child.has_group()) {
            self.child.reap();
            state.is_reaped = true;
        }
        Some(result)
    }
}
