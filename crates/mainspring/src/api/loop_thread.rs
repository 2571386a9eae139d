//! A loop on a thread of its own.

use std::sync::mpsc;
use std::{io, panic, thread};

use super::handle::Handle;
use super::run_loop::RunLoop;
use crate::base::{Error, Outcome};

/// The guard of a thread that runs a loop, as Android's HandlerThread does.
///
/// Dropping it quits the loop safely and waits for the thread, unless the loop refuses to quit.
///
/// ```
/// # use mainspring::LoopThread;
/// # use std::{rc::Rc, sync::mpsc};
/// let (thread, lookups) = LoopThread::spawn("database", |main| {
///     let table = Rc::new(["zero", "one", "two"]); // Built here, so it need not be `Send`.
///     let lookups = main.handler(|table: &mut Rc<[&str; 3]>, _, (row, reply): (usize, mpsc::Sender<_>)| {
///         _ = reply.send(table[row]);
///     });
///     Ok((table, lookups.detach()))
/// })?;
///
/// let (reply, answer) = mpsc::channel();
/// lookups.send((2, reply))?;
/// assert_eq!(answer.recv(), Ok("two"));
/// thread.handle().quit();
/// thread.join().expect("no callback panicked")?;
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard quits the loop; keep it or detach it"]
pub struct LoopThread {
    handle: Handle,
    thread: Option<thread::JoinHandle<Result<Outcome, Error>>>,
}

impl LoopThread {
    /// Starts a thread with this name, makes a loop on it and calls `setup` there. That returns the
    /// loop's state and a value for the caller, such as senders. Guards
    /// belong in the state, or detached. The loop then runs until it is
    /// quit or stopped.
    ///
    /// # Errors
    /// The error of `setup`, which can wrap its own in [`Error::Setup`], or [`Error::Io`] if there can be no such thread or
    /// loop.
    ///
    /// # Panics
    /// If `setup` does.
    pub fn spawn<S, T, F>(name: &str, setup: F) -> Result<(Self, T), Error>
    where
        S: 'static,
        T: Send + 'static,
        F: FnOnce(&RunLoop<S>) -> Result<(S, T), Error> + Send + 'static,
    {
        if name.contains('\0') {
            let cause = "a thread's name cannot contain a NUL";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause).into());
        }
        let (report, started) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let run_loop = RunLoop::new()?;
            let (mut state, value) = setup(&run_loop)?;
            _ = report.send((run_loop.handle(), value));
            run_loop.run(&mut state)
        })?;
        match started.recv() {
            Ok((handle, value)) => Ok((Self { handle, thread: Some(thread) }, value)),
            Err(mpsc::RecvError) => {
                let ended = thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
                Err(ended.expect_err("a loop runs only after it has reported"))
            }
        }
    }

    /// The handle of the thread's loop.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Waits until the loop has been quit or stopped, and returns what its run did.
    ///
    /// # Errors
    /// The payload of the panic that ended the thread, as [`thread::JoinHandle::join`] gives it.
    pub fn join(mut self) -> thread::Result<Result<Outcome, Error>> {
        self.take_thread().map_or(Ok(Err(Error::Forked)), thread::JoinHandle::join)
    }

    /// Gives up the guard, and lets the loop run on until it is quit or stopped.
    pub fn detach(mut self) {
        self.take_thread();
    }

    /// A forked child has no such thread to join or to detach.
    fn take_thread(&mut self) -> Option<thread::JoinHandle<Result<Outcome, Error>>> {
        if self.handle.0.is_inherited() {
            std::mem::forget(self.thread.take());
        }
        self.thread.take()
    }
}

impl Drop for LoopThread {
    fn drop(&mut self) {
        let Some(thread) = self.take_thread() else { return };
        self.handle.quit_safely();
        if self.handle.is_quitting() && thread.thread().id() != thread::current().id() {
            // The panic hook has reported a panic already.
            _ = thread.join();
        }
    }
}
