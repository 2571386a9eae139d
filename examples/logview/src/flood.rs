//! `--flood`: busywork for the loop, to show that keys and frames do not wait behind it.

use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mainspring::{RunLoop, When};

const COST: Duration = Duration::from_micros(50);

/// Over three seconds of work. The rest of a bigger flood waits in its thread, not in memory.
const BACKLOG: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

/// Posts `messages` messages from a thread, and calls `on_each` after each has run.
pub fn start<S: 'static>(
    main: &RunLoop<S>,
    messages: u64,
    on_each: impl Fn(&mut S) + 'static,
) -> Result<()> {
    let handler = main.handler_builder().capacity(BACKLOG).build(move |state, _, ()| {
        spin(COST);
        on_each(state);
    });
    let sender = handler.detach();
    // A stream would merge the messages into batches, and the point is to have many.
    let send_all = move || (0..messages).all(|_| sender.send_blocking(When::NOW, ()).is_ok());
    let thread = thread::Builder::new().name("flood".to_owned()).spawn(send_all);
    thread.map(drop).context("cannot start the flood's thread")
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        std::hint::spin_loop();
    }
}
