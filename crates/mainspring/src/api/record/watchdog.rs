//! A thread that reports a stuck callback while it is stuck.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use mainspring_sample::Causes;

use super::heartbeat::{Beat, Heartbeat};
use super::hook::Attachment;
use super::report::Report;
use super::watchdog_thread::{Notification, SHORTEST_THRESHOLD, ThreadSide};
use crate::api::items::registration::guard_methods;
use crate::api::run_loop::RunLoop;
use crate::base::{Error, Time};
use crate::engine::Engine;
use crate::ring::{Kind, Reason, Record, RingWriter};
use crate::state::RecordSink;

/// How many ended records are kept, for what ran before a stall.
const HISTORY: usize = 16;

impl<S: 'static> RunLoop<S> {
    /// Starts a thread that calls `report` when a callback has run, a frame or urgent work has
    /// waited, or a barrier has stood, for `threshold`, which counts as at least 1 ms.
    ///
    /// # Errors
    /// [`Error::Io`] if the thread cannot be started.
    pub fn watchdog(
        &self,
        threshold: Duration,
        report: impl FnMut(Report) + Send + 'static,
    ) -> Result<Watchdog, Error> {
        let shared = self.engine.shared.clone();
        let threshold = threshold.max(SHORTEST_THRESHOLD);
        let (writer, heartbeat) =
            (RingWriter::new(shared.clock.epoch(), HISTORY), Arc::<Heartbeat>::default());
        let (notifications, inbox) = mpsc::channel();
        let (ring, sampled) = (writer.ring().clone(), self.engine.monitor.sampled.clone());
        let (beat, spawned_at) = (heartbeat.clone(), Instant::now());
        thread::Builder::new().name("mainspring-dog".to_owned()).spawn(move || {
            ThreadSide::new(shared, (ring, beat, sampled), threshold, report, spawned_at)
                .run(&inbox);
        })?;
        Ok(Watchdog(Attachment::new(
            &self.engine,
            LoopSide {
                engine: Rc::downgrade(&self.engine),
                writer,
                heartbeat,
                threshold,
                notifications,
                busy_run: Cell::new((Time::MIN, Time::MIN)),
            },
        )))
    }
}

/// The guard of a watchdog's thread, from [`RunLoop::watchdog`].
///
/// Each stall is [reported](Report) once. Time that a callback spends in a nested run does not
/// count, and neither does a sleep, an [expected wait](super::expect_wait) or a time in which the
/// process was stopped. While the loop is idle the thread does not wake. It ends soon
/// after the guard or the loop does, once it has made the reports that it owes.
///
/// ```
/// # use mainspring::RunLoop;
/// # use std::time::Duration;
/// let main = RunLoop::<()>::new()?;
/// main.watchdog(Duration::from_millis(250), |report| eprintln!("{report}"))?.detach();
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard ends the watchdog; keep it or detach it"]
pub struct Watchdog(Attachment);

impl Watchdog {
    guard_methods!();
}

/// The loop's side.
struct LoopSide {
    engine: Weak<Engine>,
    writer: RingWriter,
    heartbeat: Arc<Heartbeat>,
    threshold: Duration,
    notifications: Sender<Notification>,
    /// Since when callbacks have followed each other closely, and when the last of them ended.
    busy_run: Cell<(Time, Time)>,
}

impl LoopSide {
    #[cold]
    fn notify(&self, report: Option<(Report, Time)>) {
        _ = self.notifications.send(Notification { report, sent_at: Instant::now() });
    }

    #[inline]
    fn become_busy(&self, now: Time) {
        if self.heartbeat.change(Some(now)).is_flagged {
            self.notify(None);
        }
    }

    /// `ended` is the callback, if one has ended.
    #[inline]
    fn become_free(&self, now: Time, ended: Option<&Record>) {
        let since = self.heartbeat.read().busy_since;
        let has_overrun = since.is_some_and(|since| now.since(since) >= self.threshold);
        if has_overrun {
            self.heartbeat.set_recovered_at(now);
        }
        match self.heartbeat.change(None) {
            Beat { busy_since: Some(since), is_flagged } if is_flagged || has_overrun => {
                self.recover(ended, since, now);
            }
            Beat { is_flagged: true, .. } => self.notify(None),
            _ => {}
        }
    }

    #[cold]
    fn recover(&self, ended: Option<&Record>, since: Time, now: Time) {
        let Some(engine) = self.engine.upgrade() else { return };
        let callback = ended.copied().or_else(|| self.writer.ring().current_callback());
        let report = callback.map(|callback| {
            let mut waiting = engine.snapshot(Some(callback.origin)).pending;
            waiting.retain(|pending| pending.reason() == Reason::Busy);
            let (elapsed, causes) = (now.since(since), Causes::default());
            (Report::Recovered { callback, elapsed, waiting, causes }, since)
        });
        self.notify(report);
        engine.monitor.forget_time();
    }

    /// Reports a frame or urgent work that has waited too long, unless a stall was the reason.
    fn check_wait(&self, record: &Record) {
        let (mut since, last_end) = self.busy_run.get();
        // After a longer gap the loop has slept, which is no fault of any callback.
        if record.start.since(last_end) > self.threshold / 8 {
            since = record.start;
        }
        self.busy_run.set((since, record.start));
        let since = since.max(record.due).max(self.heartbeat.recovered_at());
        if (record.kind == Kind::Frame || record.is_urgent)
            && record.start.since(since) >= self.threshold
        {
            let (elapsed, before) =
                (record.start.since(record.due), self.writer.ring().last_callbacks());
            let report =
                Report::Delayed { callback: *record, elapsed, before, causes: Causes::default() };
            self.notify(Some((report, record.due)));
            // The urgent work behind it has waited for the same reason.
            self.busy_run.set((record.start, record.start));
        }
    }

    /// Inside a callback there is no need, since its end will do the same.
    fn mention_barriers(&self, now: Time) {
        if self.heartbeat.read().busy_since.is_none() {
            self.become_free(now, None);
        }
    }
}

// The heartbeat has a time only while the ring shows what it is about as innermost: a callback, or
// a run that is doing its housekeeping.
impl RecordSink for LoopSide {
    fn begin(&self, record: &Record) {
        let interrupts = record.kind.is_callback() || record.kind.pauses_callback();
        if interrupts && self.writer.is_in_callback() || record.kind == Kind::ExpectedWait {
            self.become_free(record.start, None);
        }
        self.writer.begin(record);
        match record.kind {
            Kind::Barrier => self.mention_barriers(record.start),
            Kind::Span | Kind::ExpectedWait => {}
            Kind::Run => self.become_busy(record.start),
            // The heartbeat has had its start all along.
            _ if record.end != Time::NEVER => {}
            _ => {
                self.check_wait(record);
                self.become_busy(record.start);
            }
        }
    }

    fn end(&self, record: &Record) {
        if record.kind.is_callback() {
            self.become_free(record.end, Some(record));
            self.busy_run.update(|(since, _)| (since, record.end));
        } else if record.kind == Kind::Run {
            self.become_free(record.end, None);
        }
        self.writer.end(record);
        match record.kind {
            Kind::Barrier => self.mention_barriers(record.end),
            Kind::Span => {}
            _ if self.writer.is_in_run() || self.writer.is_in_callback() => {
                self.become_busy(record.end)
            }
            _ => {}
        }
    }

    fn note_sleep(&self, now: Time, is_asleep: bool) {
        if is_asleep {
            self.become_free(now, None);
        } else if self.writer.is_in_run() {
            self.become_busy(now);
        }
    }

    fn relabel(&self, id: u64, label: &'static str) {
        self.writer.relabel(id, label);
    }
}
