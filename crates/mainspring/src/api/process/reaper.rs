//! Waiting for a child's exit, and signalling it and its process group.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::task::{Poll, Waker};
use std::{io, thread};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, getpgid, kill_process, kill_process_group,
    test_kill_process_group, waitid,
};

use crate::base::Process;

/// Waits for an exit, and leaves the zombie.
const PEEK: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOWAIT);

/// A child, shared with the thread that waits for it.
///
/// Once a child is reaped, its id may go to another process or group. So it is reaped under the lock
/// that a signal is sent under, and a group's leader not before its [`KillOnDrop`] is gone.
pub(super) struct Reaper {
    pub(super) pid: Pid,
    state: Mutex<State>,
    /// A fork of this process is not the child's parent.
    parent: Process,
}

#[derive(Default)]
struct State {
    has_exited: bool,
    is_reaped: bool,
    is_guarded: bool,
    status: Option<io::Result<ExitStatus>>,
    waiter: Option<Waker>,
}

/// The ends of a child's pipes that the parent keeps.
pub(super) type Pipes =
    (Option<process::ChildStdin>, Option<process::ChildStdout>, Option<process::ChildStderr>);

/// Kills a child, and the group that it leads or led.
pub(super) struct KillOnDrop(pub(super) Arc<Reaper>);

impl KillOnDrop {
    pub(super) fn disarm(&self) {
        self.0.change(|state| state.is_guarded = false);
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.change(|state| {
            if std::mem::take(&mut state.is_guarded) {
                self.0.send(state, Signal::KILL);
            }
        });
    }
}

impl Reaper {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(KillOnDrop, Pipes)> {
        // The thread comes first, so that no child is ever left without one.
        let (sender, receiver) = mpsc::channel::<Arc<Self>>();
        thread::Builder::new()
            .name("mainspring-reap".to_owned())
            .spawn(move || receiver.recv().map(|reaper| reaper.await_exit()))?;
        let child = mainspring_resources::with_every_core(|| command.spawn())?;
        let state = Mutex::new(State { is_guarded: true, ..State::default() });
        let pid = Pid::from_child(&child);
        let reaper = Arc::new(Self { pid, state, parent: Process::current() });
        sender.send(reaper.clone()).expect("the thread waits for this");
        Ok((KillOnDrop(reaper), (child.stdin, child.stdout, child.stderr)))
    }

    fn await_exit(&self) {
        let exit = retry_on_intr(|| waitid(WaitId::Pid(self.pid), PEEK));
        let status = exit.and_then(|exit| exit.map(exit_status).ok_or(Errno::CHILD));
        let waiter = self.change(|state| {
            (state.has_exited, state.is_reaped) = (true, status.is_err());
            state.status = Some(status.map_err(io::Error::from));
            state.waiter.take()
        });
        waiter.flatten().into_iter().for_each(Waker::wake);
    }

    /// Gives the status once, and is pending ever after.
    pub(super) fn poll_exit(&self, waker: &Waker) -> Poll<io::Result<ExitStatus>> {
        let mut waker = Some(waker.clone());
        let mut state = self.lock();
        std::mem::swap(&mut state.waiter, &mut waker);
        state.status.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Signals the child, and the group that it leads or led.
    pub(super) fn signal(&self, signal: Signal) {
        self.change(|state| self.send(state, signal));
    }

    /// Kills the child with its group, unless the child has exited.
    pub(super) fn kill_if_running(&self) {
        self.change(|state| (!state.has_exited).then(|| self.send(state, Signal::KILL)));
    }

    fn send(&self, state: &mut State, signal: Signal) {
        // Other code may have reaped it, with a `wait` for any child.
        state.is_reaped |= waitid(WaitId::Pid(self.pid), PEEK | WaitIdOptions::NOHANG).is_err();
        if !state.is_reaped {
            // A group with this id can only be the child's. Either call fails if it has no target,
            // or only another user's.
            let is_in_group = getpgid(Some(self.pid)) == Ok(self.pid);
            _ = kill_process_group(self.pid, signal);
            if !is_in_group {
                _ = kill_process(self.pid, signal);
            }
        }
    }

    /// Calls `change`, and then reaps the child if it is time. A fork of this process gets `None`.
    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> Option<R> {
        if self.parent.is_ancestor() {
            return None;
        }
        let mut state = self.lock();
        let result = change(&mut state);
        let has_group = || test_kill_process_group(self.pid) != Err(Errno::SRCH);
        if state.has_exited && !state.is_reaped && !(state.is_guarded && has_group()) {
            _ = waitid(WaitId::Pid(self.pid), WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
            state.is_reaped = true;
        }
        Some(result)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Encodes it as `wait` does.
fn exit_status(exit: WaitIdStatus) -> ExitStatus {
    let code = exit.exit_status().unwrap_or(0) & 0xff;
    let signal = exit.terminating_signal().unwrap_or(0);
    ExitStatus::from_raw(code << 8 | i32::from(exit.dumped()) << 7 | signal)
}
