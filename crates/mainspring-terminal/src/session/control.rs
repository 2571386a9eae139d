//! Who has the terminal: the program, the shell or a borrower.
//!
//! Anything may give the terminal up, even a signal handler or another thread's panic. Only
//! [`Session::acquire`] takes it, and that comes before each read and each frame.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use mainspring::{Error, RunLoop, Signal};

use super::Session;
use crate::app::App;
use crate::exit::Exit;
use crate::tty::{self, Claim, Mouse, Notice, Watch};

#[derive(Default)]
pub(super) struct Control {
    /// Present while a run has the real terminal.
    watch: RefCell<Option<Watch>>,
    has_run: Cell<bool>,
    pub(super) panicked: Signal,
    mouse: Cell<Mouse>,
    /// The signal that has ended the run.
    signal: Cell<Option<i32>>,
    /// How many borrowers have the terminal, or wait for it.
    loans: Cell<usize>,
    /// Locked by the borrower that has the terminal. It is true once their run is over.
    loan_lock: RefCell<Arc<Mutex<bool>>>,
}

impl Session {
    #[track_caller]
    pub(crate) fn run<S: App>(
        self: &Rc<Self>,
        main: &RunLoop<S>,
        app: &mut S,
    ) -> Result<Exit, Error> {
        let claim = self.is_tty.then(|| Claim::new(&self.control.panicked)).transpose()?;
        let running = scopeguard::guard((), |()| self.end_run());
        if claim.is_some() {
            let session = self.clone();
            let watch = Watch::new(main, move |app, main, notice| {
                session.report(main, session.on_notice(app, main, notice));
            })?;
            self.modes.borrow().iter().for_each(|&mode| watch.add_mode(mode));
            self.control.watch.replace(Some(watch));
            self.control.has_run.set(true);
            self.tell_loans();
            self.report(main, self.acquire(main).map(drop));
        }
        let ended = main.run(app);
        drop(running);
        let signal = claim.and_then(|_| tty::ending_signal()).or(self.control.signal.take());
        ended.map(|_| signal.map_or(Exit::Normal, Exit::Signal))
    }

    fn end_run(&self) {
        self.with_watch(Watch::end_job_control);
        // Two programs must not share the terminal, and the shell is next.
        *self.control.loan_lock.take().lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.control.watch.take();
    }

    fn on_notice<S: App>(
        self: &Rc<Self>,
        app: &mut S,
        main: &RunLoop<S>,
        notice: Notice,
    ) -> io::Result<()> {
        match notice {
            Notice::Input => self.on_readable(app, main),
            Notice::Change if self.acquire(main)? => tty::size().map(|size| self.resize(size)),
            Notice::Change => Ok(()),
        }
    }

    /// Takes the terminal if it is to be had, and returns whether the program has it.
    pub(super) fn acquire<S: 'static>(&self, main: &RunLoop<S>) -> io::Result<bool> {
        let is_lent = self.control.loans.get() > 0;
        let Some(watch) = &*self.control.watch.borrow() else {
            return match (self.is_tty, self.control.has_run.get()) {
                (true, false) => Err(io::Error::other("the loop must be run by `Terminal::run`")),
                (is_tty, _) => Ok(!is_tty && !is_lent),
            };
        };
        let has_quit_key = !self.input.passes_signal_keys.get();
        if let Some(signal) = tty::ending_signal() {
            self.end(main, signal);
        } else if !is_lent && !tty::is_taken() && tty::take(self.control.mouse.get(), has_quit_key)?
        {
            self.resize(tty::size()?);
            self.repaint();
            self.wake();
        }
        let is_taken = tty::is_taken();
        watch.set_reading(is_taken)?;
        Ok(is_taken)
    }

    pub(super) fn with_watch<R>(&self, code: impl FnOnce(&Watch) -> R) -> Option<R> {
        self.control.watch.borrow().as_ref().map(code)
    }

    pub(super) fn end<S: 'static>(&self, main: &RunLoop<S>, signal: i32) {
        self.control.signal.set(Some(signal));
        main.quit();
        // The loop may refuse to quit, but the terminal is gone either way.
        main.stop();
    }

    pub(super) fn interrupt<S: 'static>(&self, main: &RunLoop<S>) {
        if self.with_watch(Watch::interrupt).unwrap_or(true) {
            self.end(main, tty::SIGINT);
        }
    }

    pub(crate) fn suspend(&self) {
        self.with_watch(Watch::suspend);
        self.was_suspended.set(true);
        self.wake();
    }

    pub(crate) fn set_mouse(&self, mouse: Mouse) {
        if self.control.mouse.replace(mouse) != mouse {
            self.with_watch(|_| tty::set_mouse(mouse));
        }
    }

    #[track_caller]
    pub(crate) fn lend<S: 'static, T: Send + 'static>(
        self: &Rc<Self>,
        main: &RunLoop<S>,
        borrower: impl FnOnce() -> io::Result<T> + Send + 'static,
        on_return: impl FnOnce(&mut S, &RunLoop<S>, Result<T, Error>) + 'static,
    ) {
        self.control.loans.update(|loans| loans + 1);
        self.input.discard();
        self.tell_loans();
        let (lock, session) = (self.control.loan_lock.borrow().clone(), Rc::downgrade(self));
        // Without `worker.wait`, so that a simulated clock stands still until the borrower is done.
        let loan = main.offload(
            move |_| {
                let is_over = lock.lock().unwrap_or_else(PoisonError::into_inner);
                if *is_over { Err(Error::Cancelled) } else { Ok(borrower()?) }
            },
            move |state, main, result| {
                if let Some(session) = session.upgrade() {
                    session.control.loans.update(|loans| loans - 1);
                    session.tell_loans();
                    session.repaint();
                    session.wake();
                }
                on_return(state, main, result.flatten());
            },
        );
        self.modes.borrow().iter().for_each(|&mode| loan.add_mode(mode));
        loan.urgent().detach();
    }

    fn tell_loans(&self) {
        self.with_watch(|_| tty::set_lent(self.control.loans.get() > 0));
    }
}
