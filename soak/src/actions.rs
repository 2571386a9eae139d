//! What a message makes its loop do. Most do nothing.

use std::io::Write;
use std::ops::ControlFlow;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use mainspring::{Hz, Mode, Run, RunLoop, Signal, task};

use crate::app::{App, STALL};
use crate::counts::Count;
use crate::faults::{inject_panic, unless_exhausted};
use crate::ledger::Token;
use crate::wait::eventually;
use crate::{heap, pool};

type Loop = RunLoop<App>;

const DIALOG: Mode = Mode::new("dialog");

pub fn perform(app: &mut App, main: &Loop, mut rng: Rng) {
    let soon = Duration::from_micros(rng.u64(..1_000));
    let (action, panics) = (rng.u16(..1_000), rng.u8(..16) == 0);
    let step = |count| Step::owed(app, count, panics);
    let callback = || step(Count::Callbacks);
    match action {
        0 => stall(),
        1..4 => inject_panic(),
        4..6 => raise_barrier(main, soon, callback()),
        6..8 => {
            let step = callback();
            main.timer(soon, move |_, _, _| step.take()).with_modes([DIALOG]).detach();
            main.run_in(app, DIALOG).expect("a dialog runs");
        }
        8..10 => {
            _ = main.run_in(app, Run::new(Mode::DEFAULT).limit(soon).once()).expect("it nests")
        }
        10..20 => set_timer(main, soon, callback()),
        20..25 => request_frame(main, callback()),
        25..30 => raise_signal(main, callback()),
        30..35 => defer(main, soon, callback()),
        35..40 => {
            if let Some(pair) = unless_exhausted(UnixStream::pair()) {
                watch(main, pair, callback());
            }
        }
        40..60 => spawn(main, soon, step(Count::Tasks)),
        60..70 => abandon(main, soon),
        70..80 => {
            main.stage().scene("animation", soon).detach();
            Count::Scenes.note();
        }
        80..100 => heap::make_garbage(&mut rng),
        // Idle workers would outlast the round, so only loops that end in it have a pool.
        100..150 if !app.is_long_lived => pool::start(main, &mut rng, false).detach(),
        _ => {}
    }
}

/// The body of a callback or a task, which may end in a panic.
struct Step {
    token: Token,
    count: Count,
    panics: bool,
}

impl Step {
    fn owed(app: &App, count: Count, panics: bool) -> Self {
        let token = Token::issue();
        if app.is_long_lived {
            token.receipt().owe();
        }
        Self { token, count, panics }
    }

    fn forbidden() -> Self {
        let token = Token::issue();
        token.receipt().forbid();
        Self { token, count: Count::Callbacks, panics: false }
    }

    fn take(&self) {
        self.token.run();
        self.count.note();
        if self.panics {
            inject_panic();
        }
    }
}

/// The first lasts until a watchdog has had its turn on a processor.
fn stall() {
    thread::sleep(STALL);
    eventually(|| (Count::Reports.get() > 0).then_some(()).ok_or("no stall is reported".into()));
}

fn raise_barrier(main: &Loop, time: Duration, step: Step) {
    let mut barrier = Some(main.barrier());
    let timer = main.timer(time, move |_, _, _| {
        drop(barrier.take());
        step.take();
    });
    timer.detach();
}

fn set_timer(main: &Loop, delay: Duration, step: Step) {
    main.timer(delay, move |_, _, _| step.take()).detach();
}

fn request_frame(main: &Loop, step: Step) {
    let frames = main.frames(Hz(1_000), move |_, _, frame| {
        frame.frames().cancel();
        step.take();
    });
    let frames = frames.expect("the rate is above zero");
    frames.request();
    frames.detach();
}

fn raise_signal(main: &Loop, step: Step) {
    let signal = Signal::new();
    let source = main.source(&signal, move |_, _, source| {
        source.cancel();
        step.take();
    });
    source.detach();
    signal.raise();
}

fn defer(main: &Loop, deadline: Duration, step: Step) {
    // A job that panics is called again, as if it had asked for another slice.
    let mut step = Some(step);
    let job = main.defer(deadline, move |_, _, _| {
        step.take().inspect(Step::take);
        ControlFlow::Break(())
    });
    job.detach();
}

fn watch(main: &Loop, (reader, mut writer): (UnixStream, UnixStream), step: Step) {
    let descriptor = main.readable(reader, move |_, _, ready| {
        ready.descriptor().cancel();
        step.take();
    });
    descriptor.expect("a socket can be watched").detach();
    writer.write_all(b"!").expect("the socket has room");
}

fn spawn(main: &Loop, delay: Duration, step: Step) {
    let (app, gate) = (main.local_poster(), main.stage().gate("tasks"));
    let task = main.spawn(async move {
        _ = task::timeout(delay / 2, task::sleep(delay)).await;
        task::pass(&gate, delay).await;
        if app.call(|_, _| ()).await.is_ok() {
            step.take();
        }
    });
    task.detach();
}

/// Drops the guards of work that is pending.
fn abandon(main: &Loop, delay: Duration) {
    let [timed, spawned, sent] = [(); 3].map(|()| Step::forbidden());
    let _timer = main.timer(delay, move |_, _, _| timed.take());
    let _task = main.spawn(async move { spawned.take() });
    let handler = main.handler(|_, _, step: Step| step.take());
    _ = handler.send(sent);
}
