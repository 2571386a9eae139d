//! Living inside another event loop.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use mainspring_resources::exempt_from_reservation;

use super::run_loop::RunLoop;
use crate::backend::Notifier;
use crate::base::{CauseInfo, Context, Error, Process, Turn};
use crate::engine::Engine;
use crate::pass::turn_engine;
use crate::ring::Kind;
use crate::state::{Schedule, WakeThread};

/// Running inside a host: another event loop that owns the thread.
impl<S: 'static> RunLoop<S> {
    /// Runs in the default mode until there is nothing to do or `budget` is spent. It never blocks,
    /// and it overruns the budget by at most 1 ms and one callback.
    ///
    /// Turn once before the host first sleeps. After that, whatever gives the loop work also tells
    /// the host, even a post or a frame request from the host's own code.
    ///
    /// ```
    /// # use mainspring::{RunLoop, Turn};
    /// # use std::time::Duration;
    /// let main = RunLoop::<u32>::new()?;
    /// main.post(|count, _| *count += 1)?;
    ///
    /// let mut count = 0;
    /// while main.turn(&mut count, Duration::from_millis(2))? == Turn::Busy {}
    /// assert_eq!(count, 1);
    /// # Ok::<(), mainspring::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`RunLoop::run_in`].
    #[track_caller]
    pub fn turn(&self, state: &mut S, budget: Duration) -> Result<Turn, Error> {
        turn_engine(&self.engine, Context::new(state, self), budget)
    }

    /// Whether [`stop`](RunLoop::stop) has been called since this was, in a turn or between turns.
    /// A stop of a nested run does not count.
    ///
    /// A stop ends only one turn. To end as [`run`](RunLoop::run) would, a host calls this once
    /// before it starts, and then after each turn.
    pub fn take_stop(&self) -> bool {
        self.engine.shared.control.take_host_stop()
    }

    /// The one descriptor that a host has to watch: when it is readable, turn. Never read it.
    /// It starts readable, and stays so while work is left.
    ///
    /// # Errors
    /// [`Error::Unsupported`] except on Linux and Android, or [`Error::Io`].
    #[cfg(unix)]
    pub fn host_descriptor(&self) -> Result<std::os::fd::OwnedFd, Error> {
        let descriptor = self.engine.poller.backend.host_descriptor()?;
        self.engine.host.note_descriptor();
        Ok(descriptor)
    }

    /// For a host that cannot watch a descriptor: calls `wake` when an idle loop needs a turn
    /// before its deadline.
    ///
    /// This starts one thread, which watches the loop's descriptors and makes the calls. `wake`
    /// must not wait for the loop's thread.
    ///
    /// # Errors
    /// [`Error::WakerExists`], [`Error::Unsupported`] on the simulated clock, or [`Error::Io`].
    pub fn on_wake(&self, wake: impl Fn() + Send + 'static) -> Result<HostWaker, Error> {
        if self.engine.host.has_wake_thread() {
            return Err(Error::WakerExists);
        }
        let control = Arc::new(WakeThread::new(self.engine.poller.backend.host_poller()?));
        let notifier = self
            .engine
            .poller
            .backend
            .notifier()
            .upgrade()
            .expect("the backend keeps its notifier");
        let thread = thread::Builder::new().name("mainspring-host".to_owned()).spawn({
            let control = control.clone();
            move || {
                // The loop's work waits for this thread, so it must not queue on the busy cores.
                let _exemption = exempt_from_reservation();
                control.run(wake);
            }
        })?;
        self.engine.host.set_wake_thread(&control);
        Ok(HostWaker {
            control,
            notifier,
            thread: Some(thread),
            maker: Process::current(),
            on_loop_thread: std::marker::PhantomData,
        })
    }
}

/// Recording a host's code from an adapter, which gives the line of its own caller as `origin`.
impl<S: 'static> RunLoop<S> {
    /// Like [`RunLoop::record_host`], but reports name `origin`.
    pub fn record_host_at<R>(
        &self,
        origin: &'static Location<'static>,
        label: &'static str,
        code: impl FnOnce() -> R,
    ) -> R {
        let mark = (Kind::Host, origin, Some(label));
        self.engine.monitor.record_marked(&self.engine.runs, mark, code)
    }

    /// Runs a host's own drawing, and records it as a frame that was due at the start of `allowed`.
    /// The frame is late if it ends after `allowed` does.
    ///
    /// The stage is [told of the frame](crate::Stage::note_frame), even if nothing records.
    pub fn record_host_frame<R>(
        &self,
        origin: &'static Location<'static>,
        allowed: Range<Instant>,
        draw: impl FnOnce() -> R,
    ) -> R {
        self.stage().note_frame(self.now());
        let clock = &self.engine.shared.clock;
        let schedule = Schedule {
            due: clock.time_of(allowed.start),
            deadline: clock.time_of(allowed.end),
            ..Schedule::undated(Kind::Frame, CauseInfo::NONE)
        };
        self.engine.monitor.record_undispatched(&self.engine.runs, origin, schedule, draw)
    }
}

/// The guard of a wake callback, from [`RunLoop::on_wake`]. Dropping it ends the thread.
#[must_use = "dropping the guard ends the calls"]
pub struct HostWaker {
    control: Arc<WakeThread>,
    notifier: Arc<dyn Notifier>,
    thread: Option<thread::JoinHandle<()>>,
    maker: Process,
    /// So that no turn can swallow the notification that ends the thread.
    on_loop_thread: std::marker::PhantomData<std::rc::Weak<Engine>>,
}

impl Drop for HostWaker {
    fn drop(&mut self) {
        if self.maker.is_ancestor() {
            // A forked child has no such thread to join or to detach.
            return std::mem::forget(self.thread.take());
        }
        self.control.end();
        self.notifier.notify();
        if let Some(thread) = self.thread.take() {
            // The panic hook has reported a panic of the callback already.
            _ = thread.join();
        }
    }
}

impl fmt::Debug for HostWaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostWaker").finish_non_exhaustive()
    }
}
