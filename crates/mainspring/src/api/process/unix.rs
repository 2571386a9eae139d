//! The system calls that start, signal and reap a child.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, WaitId, WaitIdOptions, WaitIdStatus, getpgid, kill_process, kill_process_group,
    test_kill_process_group, waitid,
};

use super::reaper::{KillOnDrop, Reaper, Signal, System};
use crate::base::Process;

/// Waits for an exit, and leaves the zombie.
const PEEK: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOWAIT);

/// The ends of a child's pipes that the parent keeps.
pub(super) type Pipes =
    (Option<process::ChildStdin>, Option<process::ChildStdout>, Option<process::ChildStderr>);

pub(super) struct Unix {
    pub(super) pid: Pid,
    parent: Process,
}

/// Starts a child, and the thread that waits for it.
pub(super) fn start(command: &mut Command) -> io::Result<(KillOnDrop<Unix>, Pipes)> {
    pipe_unset_outputs(command);
    // The thread comes first, so that no child is ever left without one.
    let (sender, receiver) = mpsc::channel::<Arc<Reaper<Unix>>>();
    thread::Builder::new()
        .name("mainspring-reap".to_owned())
        .spawn(move || receiver.recv().map(|reaper| reaper.await_exit()))?;
    let child = mainspring_resources::with_every_core(|| command.spawn())?;
    let guard = KillOnDrop::new(Unix { pid: Pid::from_child(&child), parent: Process::current() });
    sender.send(guard.0.clone()).expect("the thread waits for this");
    Ok((guard, (child.stdin, child.stdout, child.stderr)))
}

/// Gives the outputs the defaults of `Command::output`.
///
/// A command tells what has been set only in its `Debug` form. That escapes each line feed in an
/// argument, so no argument can pass for a field.
fn pipe_unset_outputs(command: &mut Command) {
    let fields = format!("{command:#?}");
    if !fields.contains("\n    stdout: Some(") {
        command.stdout(Stdio::piped());
    }
    if !fields.contains("\n    stderr: Some(") {
        command.stderr(Stdio::piped());
    }
}

impl System for Unix {
    fn await_exit(&self) -> io::Result<ExitStatus> {
        let exit = retry_on_intr(|| waitid(WaitId::Pid(self.pid), PEEK))?;
        Ok(exit.map(exit_status).ok_or(Errno::CHILD)?)
    }

    fn is_gone(&self) -> bool {
        waitid(WaitId::Pid(self.pid), PEEK | WaitIdOptions::NOHANG).is_err()
    }

    fn send(&self, signal: Signal) {
        let signal = match signal {
            Signal::Terminate => rustix::process::Signal::TERM,
            Signal::Kill => rustix::process::Signal::KILL,
        };
        // A group with this id can only be the child's. Either call fails if it has no target, or
        // only another user's.
        let is_in_group = getpgid(Some(self.pid)) == Ok(self.pid);
        _ = kill_process_group(self.pid, signal);
        if !is_in_group {
            _ = kill_process(self.pid, signal);
        }
    }

    fn has_group(&self) -> bool {
        test_kill_process_group(self.pid) != Err(Errno::SRCH)
    }

    fn reap(&self) {
        _ = waitid(WaitId::Pid(self.pid), WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
    }

    fn is_inherited(&self) -> bool {
        self.parent.is_ancestor()
    }
}

/// Encodes it as `wait` does.
fn exit_status(exit: WaitIdStatus) -> ExitStatus {
    let code = exit.exit_status().unwrap_or(0) & 0xff;
    let signal = exit.terminating_signal().unwrap_or(0);
    ExitStatus::from_raw(code << 8 | i32::from(exit.dumped()) << 7 | signal)
}
