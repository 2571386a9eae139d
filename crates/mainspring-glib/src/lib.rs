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

use std::time::Duration;

use glib::Priority;
use mainspring::{Error, RunLoop, Turn};

use crate::sleep::Sleep;

/// How long one turn may keep GLib from its other sources.
const BUDGET: Duration = Duration::from_millis(2);

/// Runs the loop until it quits. A busy loop makes way for input and redraws every 2 ms.
///
/// Await it in `glib::spawn_future_local` or `MainContext::block_on`. Dropping it loses no work, and
/// the loop can be run again. Except on Linux and Android, it starts a thread.
///
/// # Errors
/// As for [`RunLoop::turn`] and [`RunLoop::on_wake`].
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
    loop {
        match main.turn(state, BUDGET)? {
            // GLib's priorities are strict. Any higher, and a flood would stop GTK's redraws.
            Turn::Busy => {
                glib::timeout_future_with_priority(Priority::DEFAULT_IDLE, Duration::ZERO).await;
            }
            Turn::Idle { deadline } => sleep.until_needed(deadline).await,
            Turn::Quit => return Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
