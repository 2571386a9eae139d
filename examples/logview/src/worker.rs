//! Worker threads.

use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::{process, thread};

use anyhow::{Context, Result};
use mainspring::{Handler, RunLoop, When};

use crate::pacing::Pacer;

/// How many bytes a worker reads before it reports, and looks whether it is still wanted.
pub const CHUNK: usize = 256 * 1024;

/// How many batches a worker may be ahead of the main thread.
const BACKLOG: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// Takes `batches` on a new thread, and gives each to `on_batch` on the loop's.
///
/// Between batches the worker yields to scenes, at the gate for its `kind` of work.
/// Dropping the handler drops the batches that are pending, and ends the worker at its next.
#[track_caller]
pub fn stream<S: 'static, B: Send + 'static>(
    main: &RunLoop<S>,
    kind: &'static str,
    batches: impl Iterator<Item = B> + Send + 'static,
    on_batch: impl Fn(&mut S, &RunLoop<S>, B) + 'static,
) -> Result<Handler<B>> {
    // The user is waiting for these, so they must not queue behind a flood.
    let handler = main.handler_builder().urgent().capacity(BACKLOG).build(on_batch);
    let sender = handler.sender();
    let mut pacer = Pacer::new(main.stage(), kind);
    spawn(kind, move || {
        for batch in batches {
            if sender.send_blocking(When::NOW, batch).is_err() {
                return;
            }
            pacer.yield_to_scenes();
        }
    })?;
    Ok(handler)
}

/// Starts a worker that nobody joins: it ends when the loop refuses its next message.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let work = || {
        // The viewer would wait forever for a dead worker, so end as a panic in `main` would.
        if panic::catch_unwind(AssertUnwindSafe(work)).is_err() {
            process::exit(101);
        }
    };
    let thread = thread::Builder::new().name(name.to_owned()).spawn(work);
    thread.map(drop).with_context(|| format!("cannot start the {name} thread"))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn batches_overtake_other_messages_and_stay_in_order() {
        let (main, _) = RunLoop::<Vec<u8>>::simulated().unwrap();
        assert!(main.post(|seen, _| seen.push(0)).is_ok());
        let (sent, all_sent) = mpsc::channel();
        let batches = (1..=3).chain(std::iter::from_fn(move || sent.send(()).ok().and(None)));
        let _handler = stream(&main, "test", batches, |seen, _, batch| seen.push(batch)).unwrap();
        all_sent.recv().unwrap();

        let mut seen = Vec::new();
        main.run_in(&mut seen, mainspring::Mode::DEFAULT).unwrap();
        assert_eq!(seen, [1, 2, 3, 0]);
    }
}
