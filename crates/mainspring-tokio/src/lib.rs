//! Runs a [Mainspring](mainspring) loop as a future on a tokio runtime, beside its other tasks.
//!
//! ```
//! use mainspring::RunLoop;
//!
//! let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
//! let main = RunLoop::<String>::new()?;
//!
//! let poster = main.poster();
//! runtime.spawn(async move {
//!     _ = poster.post(|text, main| {
//!         text.push_str("from a tokio task");
//!         main.quit();
//!     });
//! });
//!
//! let mut text = String::new();
//! runtime.block_on(mainspring_tokio::run(&main, &mut text))?;
//! assert_eq!(text, "from a tokio task");
//! # Ok::<(), mainspring::Error>(())
//! ```

mod sleep;

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use mainspring::{Error, RunLoop, Turn};

use crate::sleep::Sleep;

/// How long one turn may keep the runtime from its other tasks.
const BUDGET: Duration = Duration::from_millis(2);

/// Runs the loop until it quits or is stopped. A busy loop yields to the runtime every 2 ms.
///
/// The future is not `Send`, so await it in `#[tokio::main]`, `block_on` or `spawn_local`. Dropping
/// it loses no work, and the loop can be run again. Except on Linux and Android, it starts a thread.
///
/// # Errors
/// As for [`RunLoop::turn`] and [`RunLoop::on_wake`].
///
/// # Panics
/// Outside a tokio runtime, or in one that was built without `enable_all`.
pub async fn run<S: 'static>(main: &RunLoop<S>, state: &mut S) -> Result<(), Error> {
    run_with(Sleep::new(main)?, main, state).await
}

async fn run_with<S: 'static>(sleep: Sleep, main: &RunLoop<S>, state: &mut S) -> Result<(), Error> {
    main.take_stop();
    loop {
        let has_yielded = match main.turn(state, BUDGET)? {
            _ if main.take_stop() => return Ok(()),
            Turn::Quit => return Ok(()),
            Turn::Busy => false,
            Turn::Idle { deadline } => suspends(sleep.until_needed(deadline)).await?,
        };
        // A second yield after a sleep would cost the loop another round of the runtime's tasks.
        if !has_yielded {
            tokio::task::yield_now().await;
        }
    }
}

/// Awaits `sleep`, and says whether that gave the thread to the runtime.
async fn suspends(sleep: impl Future<Output = Result<(), Error>>) -> Result<bool, Error> {
    let (mut sleep, mut has_suspended) = (pin!(sleep), false);
    let watched = poll_fn(|context| {
        let poll = sleep.as_mut().poll(context);
        has_suspended |= poll.is_pending();
        poll
    });
    watched.await?;
    Ok(has_suspended)
}

#[cfg(test)]
mod tests;
