//! The loops: long-lived ones, which last the whole run, and short-lived ones, which end in the
//! midst of a round.

use std::num::NonZeroUsize;
use std::os::unix::thread::JoinHandleExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use fastrand::Rng;
use mainspring::{Error, Frames, Hz, LoopThread, Outcome, Poster, RunLoop, Sender};
use mainspring_inspect::Inspector;
use nix::sys::pthread::Pthread;

use crate::actions;
use crate::app::{App, STALL};
use crate::client::Tally;
use crate::counts::Count;
use crate::faults::{self, Injected, unless_exhausted};
use crate::ledger::{OrderCheck, Token};

/// Small enough to be overwritten in every round.
const RECORDS: usize = 256;
const CAPACITY: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub struct Message {
    pub token: Token,
    pub order: Option<OrderCheck>,
    pub precedes: Option<OrderCheck>,
    pub seed: u64,
}

impl Message {
    pub fn check_delivery(&self) {
        self.token.run();
        if let Some(order) = &self.order {
            order.pass(&self.token);
        }
        if let Some(others) = &self.precedes {
            others.precede(&self.token);
        }
    }

    pub fn handle(app: &mut App, main: &RunLoop<App>, message: Self) {
        message.check_delivery();
        actions::perform(app, main, Rng::with_seed(message.seed));
    }
}

/// The ways into one loop.
#[derive(Clone)]
pub struct Senders {
    pub is_long_lived: bool,
    pub sender: Sender<Message>,
    pub bounded: Sender<Message>,
    pub poster: Poster<App>,
}

fn set_up(
    main: &RunLoop<App>,
    is_long_lived: bool,
    has_frames: bool,
) -> Result<(App, Senders), Error> {
    main.watchdog(STALL, |_| Count::Reports.note())?.detach();
    // A mode that has frames is paced, and the other long-lived loop's mostly is not.
    if has_frames {
        main.frames(Hz(500), |_, _, frame| frame.frames().request())
            .inspect(Frames::request)?
            .detach();
    }
    let senders = Senders {
        is_long_lived,
        sender: main.handler(Message::handle).detach(),
        bounded: main.handler_builder().capacity(CAPACITY).build(Message::handle).detach(),
        poster: main.poster(),
    };
    Ok((App { is_long_lived, tally: Tally::default(), inspector: None }, senders))
}

/// A loop that is run again after each panic.
pub struct LongLivedLoop {
    pub senders: Senders,
    is_main: bool,
    thread: JoinHandle<()>,
}

impl LongLivedLoop {
    /// The main one also takes the signals and the inspector's calls.
    pub fn start(name: &str, is_main: bool) -> Self {
        let (report, started) = mpsc::channel();
        let body = move || {
            let main = RunLoop::new().expect("a loop can be made");
            let (mut app, senders) = set_up(&main, true, is_main).expect("a watchdog can start");
            inspect(&mut app, &main, is_main);
            if is_main {
                catch_signals(&main);
            }
            report.send(senders).expect("the starter waits");
            run_until_quit(&main, &mut app);
        };
        let thread = thread::Builder::new().name(name.into()).spawn(body).expect("a thread starts");
        Self { senders: started.recv().expect("the loop starts"), is_main, thread }
    }

    pub fn renew_inspector(&self) {
        let (is_main, (report, renewed)) = (self.is_main, mpsc::channel());
        let renew = move |app: &mut App, main: &RunLoop<App>| {
            inspect(app, main, is_main);
            report.send(()).expect("the caller waits");
        };
        self.senders.poster.post(renew).expect("the loop lives");
        renewed.recv().expect("it runs what it accepts");
    }

    pub fn pthread(&self) -> Pthread {
        self.thread.as_pthread_t()
    }

    pub fn end(self) {
        self.senders.sender.handle().quit();
        self.thread.join().expect("its panics were caught");
    }
}

fn inspect(app: &mut App, main: &RunLoop<App>, is_main: bool) {
    app.inspector = None;
    let inspector = Inspector::with_capacity(main, RECORDS).expect("it can be inspected");
    if is_main {
        inspector.expose("tally", |app| &mut app.tally).expect("it is reflected");
    }
    app.inspector = Some(inspector);
}

fn catch_signals(main: &RunLoop<App>) {
    let signals = [faults::SERVED, faults::INTERRUPTING].map(|signal| signal as i32);
    let guard = main.unix_signals(signals, |_, _, signal| {
        if signal == faults::SERVED as i32 {
            Count::Signals.note();
        }
    });
    guard.expect("they can be caught").detach();
}

fn run_until_quit(main: &RunLoop<App>, app: &mut App) {
    loop {
        if let Ok(outcome) = catch_unwind(AssertUnwindSafe(|| main.run(app))) {
            return assert_eq!(outcome.expect("no fault ends a run"), Outcome::Quit);
        }
    }
}

/// A loop whose thread exits at its first panic, or when it is told to.
pub struct ShortLivedLoop {
    pub senders: Senders,
    thread: LoopThread,
}

impl ShortLivedLoop {
    pub fn start() -> Option<Self> {
        let started = LoopThread::spawn("short-lived", |main| {
            if let Some(inspector) = unless_exhausted(Inspector::with_capacity(main, RECORDS)) {
                inspector.detach();
            }
            set_up(main, false, true)
        });
        unless_exhausted(started).map(|(thread, senders)| Self { senders, thread })
    }

    pub fn end(self, rng: &mut Rng) {
        let handle = self.thread.handle();
        match rng.u8(..4) {
            0 => handle.quit(),
            1 => handle.quit_safely(),
            // These wait their turn, and a nested run may take a stop that was meant for the outer.
            2 => {
                _ = self.senders.poster.post(|_, main| main.stop());
                _ = self.senders.poster.post_after(5 * STALL, |_, main| main.quit());
            }
            _ => _ = handle.post(|| faults::inject_panic()),
        }
        match self.thread.join() {
            Ok(outcome) => _ = outcome.expect("no fault ends a run"),
            Err(panic) => assert!(panic.is::<Injected>()),
        }
        Count::Exits.note();
    }
}
