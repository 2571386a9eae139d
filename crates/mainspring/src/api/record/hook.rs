//! The program's own calls around each callback.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};

use crate::api::items::registration::guard_methods;
use crate::api::run_loop::RunLoop;
use crate::base::SinkId;
use crate::engine::Engine;
use crate::ring::{Kind, Record};
use crate::state::RecordSink;

impl<S: 'static> RunLoop<S> {
    /// Calls `before` as each callback begins, and `after` when it has returned or panicked.
    ///
    /// They may use the loop but not run it. Their own panics go no further than the panic hook.
    /// With `before` the callback has begun: that time counts as its own, and it is too late to
    /// cancel this call of it.
    pub fn hook(
        &self,
        before: impl Fn(&Record) + 'static,
        after: impl Fn(&Record) + 'static,
    ) -> Hook {
        Hook(Attachment::new(
            &self.engine,
            Calls { engine: Rc::downgrade(&self.engine), before, after },
        ))
    }
}

/// The guard of the calls from [`RunLoop::hook`].
///
/// ```
/// # use mainspring::RunLoop;
/// # use std::time::Duration;
/// const SLOW: Option<Duration> = Some(Duration::from_millis(8));
///
/// let main = RunLoop::<()>::new()?;
/// let _log = main.hook(
///     |record| if record.lateness() > SLOW { eprintln!("slow delivery: {record}") },
///     |record| if record.duration() > SLOW { eprintln!("slow dispatch: {record}") },
/// );
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard ends the calls; keep it or detach it"]
pub struct Hook(Attachment);

impl Hook {
    guard_methods!();
}

struct Calls<Before, After> {
    engine: Weak<Engine>,
    before: Before,
    after: After,
}

impl<Before: Fn(&Record), After: Fn(&Record)> RecordSink for Calls<Before, After> {
    fn begin(&self, record: &Record) {
        call(&self.engine, &self.before, record);
    }

    fn end(&self, record: &Record) {
        call(&self.engine, &self.after, record);
    }
}

fn call(engine: &Weak<Engine>, hook: impl Fn(&Record), record: &Record) {
    if record.kind.is_callback()
        && record.kind != Kind::Housekeeping
        && let Some(engine) = engine.upgrade()
    {
        // Unwinding from here would lose the callback's work, or abort if that has panicked too.
        _ = engine.runs.without_runs(|| catch_unwind(AssertUnwindSafe(|| hook(record))));
        engine.monitor.forget_time();
    }
}

/// Names a sink without keeping its loop alive.
pub(super) struct Attachment {
    /// Dangling once detached.
    engine: Weak<Engine>,
    sink: SinkId,
}

impl Attachment {
    pub(super) fn new(engine: &Rc<Engine>, sink: impl RecordSink + 'static) -> Self {
        Self { engine: Rc::downgrade(engine), sink: engine.start_monitor().attach(sink) }
    }

    pub(super) fn cancel(&self) -> bool {
        self.engine.upgrade().is_some_and(|engine| engine.monitor.detach(self.sink))
    }

    pub(super) fn is_active(&self) -> bool {
        self.engine.upgrade().is_some_and(|engine| engine.monitor.has(self.sink))
    }

    pub(super) fn detach(mut self) {
        self.engine = Weak::new();
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_active() { "active" } else { "ended" })
    }
}
