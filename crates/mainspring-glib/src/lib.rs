//! Runs a [Mainspring](mainspring) loop as a future on GLib's main context, as in a GTK program.
//!
//! ```
//! use mainspring::RunLoop;
//!
//! let main = RunLoop::<String>::new()?;
//!
//! let poster = main.poster();
//! glib::idle_add_once(move || {
//!     _ = poster.post(|text, main| {
//!         text.push_str("from GLib");
//!         main.quit();
//!     });
//! });
//!
//! let mut text = String::new();
//! glib::MainContext::default().block_on(mainspring_glib::run(&main, &mut text))?;
//! assert_eq!(text, "from GLib");
//! # Ok::<(), mainspring::Error>(())
//! ```

#![forbid(unsafe_code)]

mod sleep;

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use glib::Priority;
use mainspring::{Error, RunLoop, Turn};

use crate::sleep::Sleep;

/// How long one turn may keep GLib from its other sources.
const BUDGET: Duration = Duration::from_millis(2);

/// How long GLib's other sources may keep a busy loop from its next turn.
const LONGEST_WAIT: Duration = Duration::from_millis(4);

/// Runs the loop until it quits or is stopped. A busy loop makes way for input and redraws every 2 ms.
///
/// Await it in `glib::spawn_future_local` or `MainContext::block_on`. Dropping it loses no work, and
/// the loop can be run again. Except on Linux and Android, it starts a thread.
///
/// # Errors
/// As for [`RunLoop::turn`] and [`RunLoop::on_wake`]. A callback's panic is [`Error::Failed`].
///
/// # Panics
/// If it is polled by a thread that does not own its default main context.
pub async fn run<S: 'static>(main: &RunLoop<S>, state: &mut S) -> Result<(), Error> {
    run_with(Sleep::new(main)?, main, state).await
}

async fn run_with<S: 'static>(
    mut sleep: Sleep,
    main: &RunLoop<S>,
    state: &mut S,
) -> Result<(), Error> {
    main.take_stop();
    loop {
        match turn(main, state)? {
            _ if main.take_stop() => return Ok(()),
            Turn::Quit => return Ok(()),
            Turn::Busy => make_way().await,
            Turn::Idle { deadline } => sleep.until_needed(deadline).await,
        }
    }
}

/// GLib would swallow a panic of a spawned future, and leave the program running with a dead loop.
fn turn<S: 'static>(main: &RunLoop<S>, state: &mut S) -> Result<Turn, Error> {
    panic::catch_unwind(AssertUnwindSafe(|| main.turn(state, BUDGET))).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::Failed(format!("a callback panicked: {text}").into()))
    })
}

/// GLib's priorities are strict. A busy loop at the default priority would stop GTK's redraws, and
/// one at idle priority would be stopped by them. So it waits at idle priority, for a limited time.
async fn make_way() {
    let idle = glib::timeout_future_with_priority(Priority::DEFAULT_IDLE, Duration::ZERO);
    _ = glib::future_with_timeout(LONGEST_WAIT, idle).await;
}

#[cfg(test)]
mod tests;
