//! The loop as its owner sees it.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::rc::Rc;
use std::time::{Duration, Instant};

use mainspring_scene::Stage;

use super::handle::Handle;
use crate::backend::System;
use crate::base::{Context, Error, Mode, Modes, Outcome, Run, SendError, Until, When};
use crate::engine::Engine;
use crate::pass::run_engine;
use crate::shared::Wakeup;
use crate::storage::{Payload, Ticket};

/// An event loop, which lends a state of type `S` to each of its callbacks.
///
/// A thread has one at a time, and it stays on that thread. Other threads reach it through a
/// [`Sender`](crate::Sender), a [`Poster`](crate::Poster) or a [`Handle`]. Dropping it drops all
/// that is pending; guards and handles may outlive it, and then do nothing.
///
/// ```
/// use mainspring::RunLoop;
/// use std::time::Duration;
///
/// let main = RunLoop::<Vec<&str>>::new()?;
/// main.post(|log, _| log.push("now"))?;
/// main.post_after(Duration::from_millis(1), |log, main| {
///     log.push("later");
///     main.quit();
/// })?;
///
/// let mut log = Vec::new();
/// main.run(&mut log)?;
/// assert_eq!(log, ["now", "later"]);
/// # Ok::<(), mainspring::Error>(())
/// ```
pub struct RunLoop<S> {
    pub(crate) engine: Rc<Engine>,
    state: PhantomData<fn(&mut S)>,
}

/// Making and running a loop.
impl<S: 'static> RunLoop<S> {
    /// Makes this thread's loop, on the real clock.
    ///
    /// # Errors
    /// [`Error::LoopExists`], or [`Error::Io`] if its three descriptors cannot be had.
    pub fn new() -> Result<Self, Error> {
        Engine::install(Stage::real(), Box::new(System::new()?)).map(Self::over)
    }

    /// `S` must be the type that the engine's loop was made with.
    pub(crate) fn over(engine: Rc<Engine>) -> Self {
        Self { engine, state: PhantomData }
    }

    /// Runs in the default mode until [`quit`](Self::quit) or [`stop`](Self::stop), even with
    /// nothing registered.
    ///
    /// A callback's panic unwinds out of here and leaves the loop whole: run it again, and all other
    /// work is still there.
    ///
    /// # Errors
    /// As for [`RunLoop::run_in`].
    #[track_caller]
    pub fn run(&self, state: &mut S) -> Result<Outcome, Error> {
        self.run_in(state, Run { until: Until::Nothing, ..Run::new(Mode::DEFAULT) })
    }

    /// Runs in a [`Mode`], or as a [`Run`] says. Unlike [`run`](Self::run), it also ends when the
    /// mode is empty. A callback may call it with the state that it was lent, to nest a run.
    ///
    /// # Errors
    /// [`Error::Failed`], [`Error::NestedTooDeep`], [`Error::RunNotAllowed`],
    /// [`Error::EndlessSleep`] on the simulated clock,
    /// [`Error::Forked`], or [`Error::Io`] if the system fails to wait.
    #[track_caller]
    pub fn run_in(&self, state: &mut S, run: impl Into<Run>) -> Result<Outcome, Error> {
        run_engine(&self.engine, Context::new(state, self), run.into())
    }

    /// Ends the innermost run after its pass, which in a mode with frames is cut short after 1 ms.
    /// With no run it does nothing, unless a [host acts on it](Self::take_stop).
    pub fn stop(&self) {
        self.engine.shared.stop();
    }

    /// Stops every run, and makes the outermost return [`Error::Failed`] with this error. With no run
    /// in progress, the next one does so at once. Only the first error is kept, and the loop can
    /// run again afterwards.
    ///
    /// ```
    /// # use mainspring::RunLoop;
    /// let main = RunLoop::<String>::new()?;
    /// main.post(|text, main| match std::fs::read_to_string("no such file") {
    ///     Ok(read) => *text = read,
    ///     Err(error) => main.fail(error),
    /// })?;
    /// assert!(main.run(&mut String::new()).is_err());
    /// # Ok::<(), mainspring::Error>(())
    /// ```
    pub fn fail(&self, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) {
        self.handle().fail(error);
    }

    /// Drops all messages and barriers, refuses new messages, and ends every run, now and later.
    ///
    /// It does nothing if the loop [refuses to quit](Self::refuse_quit), or after an earlier quit
    /// of either kind.
    pub fn quit(&self) {
        self.handle().quit();
    }

    /// Like [`quit`](Self::quit), but the messages that are due by now still run.
    pub fn quit_safely(&self) {
        self.handle().quit_safely();
    }

    /// Whether the loop has accepted a quit of either kind.
    pub fn is_quitting(&self) -> bool {
        self.handle().is_quitting()
    }

    /// Makes every later `quit` and `quit_safely` do nothing, as Android's main loop refuses them.
    /// `stop` still works, and a loop that is quitting already goes on doing so.
    pub fn refuse_quit(&self) {
        self.engine.shared.control.refuse_quit();
    }

    /// Makes this the loop that [`Handle::main`] gives, until it is dropped.
    ///
    /// # Errors
    /// [`Error::MainLoopExists`].
    pub fn make_main(&self) -> Result<(), Error> {
        self.handle().make_main()
    }

    /// A handle for other threads and for libraries, which does not name `S`.
    pub fn handle(&self) -> Handle {
        Handle(self.engine.shared.clone())
    }

    /// The time on this loop's clock. Code that uses it also works on the simulated one.
    pub fn now(&self) -> Instant {
        self.stage().now()
    }

    /// The stage that this loop belongs to.
    pub fn stage(&self) -> &Stage {
        self.engine.shared.clock.stage()
    }

    /// The line that scheduled the callback which is running, or `None` outside any.
    pub fn current_origin(&self) -> Option<&'static Location<'static>> {
        self.engine.runs.current_origin()
    }
}

/// Posting closures. They need not be `Send`, and up to 40 bytes of captures need no allocation.
impl<S: 'static> RunLoop<S> {
    /// Queues `closure` after everything that is due.
    ///
    /// # Errors
    /// Gives it back if the loop is quitting.
    #[inline]
    #[track_caller]
    pub fn post<F>(&self, closure: F) -> Result<Ticket, SendError<F>>
    where
        F: FnOnce(&mut S, &Self) + 'static,
    {
        self.post_when(When::NOW, closure)
    }

    /// Queues `closure` to run after `delay`.
    ///
    /// # Errors
    /// As for [`RunLoop::post`].
    #[inline]
    #[track_caller]
    pub fn post_after<F>(&self, delay: Duration, closure: F) -> Result<Ticket, SendError<F>>
    where
        F: FnOnce(&mut S, &Self) + 'static,
    {
        self.post_when(When::after(delay), closure)
    }

    /// Queues `closure` for a time, at the front, or to pass barriers.
    ///
    /// # Errors
    /// As for [`RunLoop::post`].
    #[inline]
    #[track_caller]
    pub fn post_when<F>(&self, when: When, closure: F) -> Result<Ticket, SendError<F>>
    where
        F: FnOnce(&mut S, &Self) + 'static,
    {
        self.engine.post(when, closure, |closure| Payload::closure(erase(closure)))
    }

    /// Drops a pending message or closure, and says whether it was pending.
    pub fn cancel(&self, ticket: Ticket) -> bool {
        self.engine.cancel(ticket)
    }

    /// Whether no message is due and no barrier stands, which is when idle handlers may run.
    pub fn is_idle(&self) -> bool {
        self.engine.prepare_for_query();
        let mut queue = self.engine.queue.borrow_mut();
        while !queue.settle() {}
        queue.is_idle()
    }
}

/// Modes, and blocks queued for them.
impl<S: 'static> RunLoop<S> {
    /// The mode of the innermost run, or `None` with no run.
    pub fn current_mode(&self) -> Option<Mode> {
        self.engine.runs.current_mode()
    }

    /// Every mode that was ever made common or given an item or a block, oldest first.
    pub fn modes(&self) -> Vec<Mode> {
        self.engine.drain_inbox_if_asked();
        self.engine.registry().mode_names()
    }

    /// Makes a mode common for good: it serves messages, and gets every item of the common modes.
    pub fn add_common_mode(&self, mode: Mode) {
        self.engine.change_registry(|registry| registry.add_common_mode(mode));
    }

    /// Queues a block, which a run in one of these modes calls without sleeping first.
    ///
    /// Unlike a message, a block can go to a private mode, and it has no date and no ticket.
    ///
    /// # Errors
    /// Gives it back if the loop is quitting.
    #[track_caller]
    pub fn perform<F>(&self, modes: impl Into<Modes>, block: F) -> Result<(), SendError<F>>
    where
        F: FnOnce(&mut S, &Self) + 'static,
    {
        self.perform_with(modes.into(), Wakeup::Waking, block)
    }

    /// Like [`RunLoop::perform`], but the block does not keep a run from sleeping.
    ///
    /// # Errors
    /// The same.
    #[track_caller]
    pub fn perform_quietly<F>(&self, modes: impl Into<Modes>, block: F) -> Result<(), SendError<F>>
    where
        F: FnOnce(&mut S, &Self) + 'static,
    {
        self.perform_with(modes.into(), Wakeup::Quiet, block)
    }

    #[track_caller]
    fn perform_with<F>(&self, modes: Modes, wakeup: Wakeup, block: F) -> Result<(), SendError<F>>
    where
        F: FnOnce(&mut S, &Self) + 'static,
    {
        if let Err(reason) = self.engine.shared.check_open() {
            return Err(SendError { reason, value: block });
        }
        self.engine.perform(modes, wakeup, Box::new(erase(block)));
        Ok(())
    }
}

impl<S> fmt::Debug for RunLoop<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = self.engine.runs.current_mode();
        f.debug_struct("RunLoop").field("current_mode", &mode).finish_non_exhaustive()
    }
}

/// The same closure, of the same size, as the engine calls it.
#[inline]
pub(crate) fn erase<S: 'static, F>(closure: F) -> impl FnOnce(&mut Context<'_>) + use<S, F>
where
    F: FnOnce(&mut S, &RunLoop<S>),
{
    move |context| {
        let (state, run_loop) = context.parts();
        closure(state, run_loop);
    }
}
