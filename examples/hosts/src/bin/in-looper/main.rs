//! The loop as a descriptor of Android's native Looper, from Debian's build of libutils.

mod looper;

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use hosts::Program;
use mainspring::{Error, RunLoop, Turn};

use crate::looper::Looper;

/// How long a flood may keep the Looper from its messages and other descriptors.
const BUDGET: Duration = Duration::from_millis(2);

/// Has `looper` run the loop until it quits or fails, and then call `on_end`.
fn attach<S: 'static>(
    looper: &Looper,
    main: RunLoop<S>,
    mut state: S,
    on_end: impl Fn(Result<(), Error>) + 'static,
) -> Result<(), Error> {
    Ok(looper.add_fd(main.host_descriptor()?, move || match main.turn(&mut state, BUDGET) {
        // The Looper calls again for as long as the descriptor is readable, as a busy loop's is.
        Ok(Turn::Busy | Turn::Idle { .. }) => ControlFlow::Continue(()),
        end => {
            on_end(end.map(drop));
            ControlFlow::Break(())
        }
    })?)
}

fn main() -> anyhow::Result<()> {
    let looper = Rc::new(Looper::new());

    let main = RunLoop::new()?;
    let host = looper.clone();
    let program = Program::start(&main, move |chore| host.send_message(chore))?;

    let (report, outcome) = mpsc::channel();
    attach(&looper, main, program, move |outcome| _ = report.send(outcome))?;

    // In an app, the system does this.
    loop {
        looper.poll_once()?;
        if let Ok(outcome) = outcome.try_recv() {
            return Ok(outcome?);
        }
    }
}
