//! What a program says about its own work: labels, spans, expected waits and a host's callbacks.

use std::panic::Location;

use crate::api::run_loop::RunLoop;
use crate::engine::Engine;
use crate::ring::Kind;

/// Labels the callback that this thread is in, so that reports tell it from others of its line.
///
/// In a task, the label stays for the later polls. With nothing attached it does nothing.
///
/// ```
/// # use mainspring::{RunLoop, record};
/// fn run_later(main: &RunLoop<()>, name: &'static str, job: fn()) {
///     _ = main.post(move |_, _| {
///         record::label(name);
///         job();
///     });
/// }
/// ```
pub fn label(label: &'static str) {
    if let Some(engine) = Engine::current() {
        engine.monitor.label(label);
    }
}

/// Runs `code`, and records it as a named part of the callback that this thread is in.
///
/// Reports say how much of a stall each span took. Spans may nest, to a depth of about 60.
///
/// ```
/// # use mainspring::record;
/// # let mut rows = [3, 1, 2];
/// record::span("sort", || rows.sort());
/// ```
#[track_caller]
pub fn span<R>(name: &'static str, code: impl FnOnce() -> R) -> R {
    mark(Kind::Span, Some(name), code)
}

/// Runs `wait`, which is meant to keep the loop's thread, as a pager or a password prompt is.
///
/// Its time is no stall, and makes no frame late, for the watchdog and in reports.
///
/// ```no_run
/// # use std::process::Command;
/// mainspring::record::expect_wait(|| Command::new("less").arg("help.txt").status())?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[track_caller]
pub fn expect_wait<R>(wait: impl FnOnce() -> R) -> R {
    mark(Kind::ExpectedWait, None, wait)
}

#[track_caller]
fn mark<R>(kind: Kind, label: Option<&'static str>, code: impl FnOnce() -> R) -> R {
    // Not held while nothing records, so that `code` may drop the loop as it otherwise could.
    match Engine::current().filter(|engine| engine.monitor.is_on()) {
        Some(engine) => {
            engine.monitor.record_marked(&engine.runs, (kind, Location::caller(), label), code)
        }
        None => code(),
    }
}

impl<S: 'static> RunLoop<S> {
    /// Runs a host's own code, such as its handler of one event, and records it as a callback.
    ///
    /// It is then watched, sampled and reported like any other. `code` may turn the loop, and that
    /// time is not its own. With nothing attached, this costs one branch.
    ///
    /// ```
    /// # let main = mainspring::RunLoop::<()>::new()?;
    /// # fn resize() {}
    /// main.record_host("Resized", resize);
    /// # Ok::<(), mainspring::Error>(())
    /// ```
    #[track_caller]
    pub fn record_host<R>(&self, label: &'static str, code: impl FnOnce() -> R) -> R {
        let mark = (Kind::Host, Location::caller(), Some(label));
        self.engine.monitor.record_marked(&self.engine.runs, mark, code)
    }
}
