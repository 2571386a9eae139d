//! Waiting for a child's exit, and signalling it until then.

use std::process::{self, Command, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::task::{Poll, Waker};
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process, kill_process_group, waitid,
};

use crate::base::Process;

/// A child, shared with the thread that reaps it.
///
/// Once a child is reaped, its id may go to another process. So that thread first waits without
/// reaping, and then reaps under the lock that a signal is sent under.
pub(super) struct Reaper {
    pub(super) pid: Pid,
    state: Mutex<State>,
    /// A fork of this process is not the child's parent.
    parent: Process,
}

#[derive(Default)]
struct State {
    is_reaped: bool,
    status: Option<io::Result<ExitStatus>>,
    waiter: Option<Waker>,
}

/// The ends of a child's pipes that the parent keeps.
pub(super) type Pipes =
    (Option<process::ChildStdin>, Option<process::ChildStdout>, Option<process::ChildStderr>);

impl Reaper {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Arc<Self>, Pipes)> {
        // The thread comes first, so that no child is ever left without one.
        let (sender, receiver) = mpsc::channel::<(Arc<Self>, process::Child)>();
        thread::Builder::new()
            .name("mainspring-reap".to_owned())
            .spawn(move || receiver.recv().map(|(reaper, child)| reaper.reap(child)))?;
        let mut child = mainspring_resources::with_every_core(|| command.spawn())?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (pid, state) = (Pid::from_child(&child), Mutex::default());
        let reaper = Arc::new(Self { pid, state, parent: Process::current() });
        sender.send((reaper.clone(), child)).expect("the thread waits for this");
        Ok((reaper, pipes))
    }

    fn reap(&self, mut child: process::Child) {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let exited = retry_on_intr(|| waitid(WaitId::Pid(self.pid), options));
        let mut state = self.lock();
        state.status = Some(exited.map_err(io::Error::from).and_then(|_| child.wait()));
        state.is_reaped = true;
        let waiter = state.waiter.take();
        drop(state);
        waiter.into_iter().for_each(Waker::wake);
    }

    /// Gives the status once, and is pending ever after.
    pub(super) fn poll_exit(&self, waker: &Waker) -> Poll<io::Result<ExitStatus>> {
        let mut waker = Some(waker.clone());
        let mut state = self.lock();
        std::mem::swap(&mut state.waiter, &mut waker);
        state.status.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Signals the child, with its process group if it leads one.
    pub(super) fn signal(&self, signal: Signal) {
        if self.parent.is_ancestor() {
            return;
        }
        let state = self.lock();
        if !state.is_reaped {
            let leads_group = getpgid(Some(self.pid)) == Ok(self.pid);
            // It fails only for a child that has become another user's.
            _ = if leads_group { kill_process_group } else { kill_process }(self.pid, signal);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
