//! A thread that reports a stuck callback while it is stuck.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use super::heartbeat::{Beat, Heartbeat};
use super::hook::Attachment;
use super::report::Report;
use crate::api::items::registration::guard_methods;
use crate::api::run_loop::RunLoop;
use crate::base::{Error, Time, running_record};
use crate::engine::Engine;
use crate::ring::{Kind, Reason, Record, Ring, RingWriter};
use crate::shared::Shared;
use crate::state::RecordSink;

/// How many ended records are kept, for what ran before a stall.
const HISTORY: usize = 16;
/// The watchdog looks at a busy loop once a threshold, so a shorter one would make it spin.
const SHORTEST_THRESHOLD: Duration = Duration::from_millis(1);

impl<S: 'static> RunLoop<S> {
    /// Starts a thread that calls `report` when a callback has run, or a barrier has stood, for
    /// `threshold`, which counts as at least 1 ms.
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
        let side = ThreadSide {
            shared,
            ring: writer.ring().clone(),
            heartbeat: heartbeat.clone(),
            threshold,
            report,
            written: 0,
            reported_barrier: 0,
        };
        thread::Builder::new().name("mainspring-dog".to_owned()).spawn(move || side.run(&inbox))?;
        Ok(Watchdog(Attachment::new(
            &self.engine,
            LoopSide {
                engine: Rc::downgrade(&self.engine),
                writer,
                heartbeat,
                threshold,
                notifications,
            },
        )))
    }
}

/// The guard of a watchdog's thread, from [`RunLoop::watchdog`].
///
/// Each stall is [reported](Report) once. Time that a callback spends in a nested run does not
/// count, and neither does a sleep. While the loop is idle the thread does not wake. It ends soon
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

/// A [`Report::Recovered`] to pass on, or else a reason to look again.
type Notification = Option<Report>;

/// The loop's side.
struct LoopSide {
    engine: Weak<Engine>,
    writer: RingWriter,
    heartbeat: Arc<Heartbeat>,
    threshold: Duration,
    notifications: Sender<Notification>,
}

impl LoopSide {
    #[inline]
    fn become_busy(&self, now: Time) {
        if self.heartbeat.change(Some(now)).is_flagged {
            _ = self.notifications.send(None);
        }
    }

    /// `ended` is the callback, unless that has only nested a run.
    #[inline]
    fn become_free(&self, now: Time, ended: Option<&Record>) {
        let since = self.heartbeat.read().busy_since;
        let has_overrun = since.is_some_and(|since| now.since(since) >= self.threshold);
        if has_overrun {
            self.heartbeat.set_recovered_at(now);
        }
        match self.heartbeat.change(None) {
            Beat { busy_since: Some(since), is_flagged } if is_flagged || has_overrun => {
                self.recover(ended, now.since(since));
            }
            Beat { is_flagged: true, .. } => _ = self.notifications.send(None),
            _ => {}
        }
    }

    #[cold]
    fn recover(&self, ended: Option<&Record>, elapsed: Duration) {
        let Some(engine) = self.engine.upgrade() else { return };
        let callback = ended.copied().or_else(|| self.writer.ring().running().pop());
        let report = callback.map(|callback| {
            let mut waiting = engine.snapshot(Some(callback.origin)).pending;
            waiting.retain(|pending| pending.reason() == Reason::Busy);
            Report::Recovered { callback, elapsed, waiting }
        });
        _ = self.notifications.send(report);
        engine.monitor.forget_time();
    }

    /// Inside a callback there is no need, since its end will do the same.
    fn mention_barriers(&self, now: Time) {
        if self.heartbeat.read().busy_since.is_none() {
            self.become_free(now, None);
        }
    }
}

// The heartbeat has a time only while the callback that it is about is on top of the ring's stack.
impl RecordSink for LoopSide {
    fn begin(&self, record: &Record) {
        if record.kind == Kind::Run && self.writer.is_nested() {
            self.become_free(record.start, None);
        }
        self.writer.begin(record);
        match record.kind {
            Kind::Run => {}
            Kind::Barrier => self.mention_barriers(record.start),
            _ => self.become_busy(record.start),
        }
    }

    fn end(&self, record: &Record) {
        if record.kind.is_callback() {
            self.become_free(record.end, Some(record));
        }
        self.writer.end(record);
        match record.kind {
            // A destructor can nest a run too, and then no callback goes on.
            Kind::Run if self.writer.is_nested() && running_record() != 0 => {
                self.become_busy(record.end);
            }
            Kind::Barrier => self.mention_barriers(record.end),
            _ => {}
        }
    }
}

/// The thread's side.
struct ThreadSide<F> {
    shared: Arc<Shared>,
    ring: Arc<Ring>,
    heartbeat: Arc<Heartbeat>,
    threshold: Duration,
    report: F,
    /// The ring's count at the last look.
    written: u64,
    reported_barrier: u64,
}

impl<F: FnMut(Report)> ThreadSide<F> {
    fn run(mut self, inbox: &Receiver<Notification>) {
        loop {
            // Earlier stalls come first, however slowly their reports are taken.
            inbox.try_iter().flatten().for_each(|report| self.deliver(report));
            let wait = self.look();
            match inbox.recv_timeout(wait) {
                Ok(Some(report)) => self.deliver(report),
                Ok(None) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Reports what has gone on too long, and says how long to wait for a notification.
    fn look(&mut self) -> Duration {
        // The time comes first, so that a pause between the two cannot age a callback.
        let (now, beat) = (self.shared.clock.now(), self.heartbeat.read());
        let wait = match beat.busy_since {
            Some(_) if beat.is_flagged => return Duration::MAX,
            Some(since) if now.since(since) >= self.threshold => {
                self.report_stall(beat, now.since(since));
                return Duration::ZERO;
            }
            Some(since) => self.threshold - now.since(since),
            // While callbacks come, looking now and then spares the loop from having to tell.
            None if self.has_made_progress() => self.threshold,
            None if self.heartbeat.flag(beat) => Duration::MAX,
            None => Duration::ZERO,
        };
        wait.min(self.look_at_barrier(now, beat))
    }

    fn has_made_progress(&mut self) -> bool {
        std::mem::replace(&mut self.written, self.ring.written()) != self.written
    }

    fn report_stall(&mut self, beat: Beat, elapsed: Duration) {
        let (callback, (mut before, _)) =
            (self.ring.running().pop(), self.ring.ended_since(Time::MIN));
        before.retain(|record| record.kind.is_callback());
        // If the heartbeat is still the same, so is the callback.
        if let Some(callback) = callback
            && self.heartbeat.flag(beat)
        {
            self.deliver(Report::Stalled { callback, elapsed, before });
        }
    }

    fn look_at_barrier(&mut self, now: Time, beat: Beat) -> Duration {
        let barrier = self.ring.oldest_barrier().filter(|it| it.id != self.reported_barrier);
        let Some(barrier) = barrier else { return Duration::MAX };
        // A stall holds up whatever would remove it, so neither the last one counts, nor the
        // callback in progress, which may become the next.
        let age =
            beat.busy_since.unwrap_or(now).since(barrier.start.max(self.heartbeat.recovered_at()));
        if age < self.threshold {
            return (self.threshold - age).max(SHORTEST_THRESHOLD);
        }
        self.reported_barrier = barrier.id;
        self.deliver(Report::BarrierStanding { barrier, elapsed: now.since(barrier.start) });
        Duration::ZERO
    }

    fn deliver(&mut self, report: Report) {
        // The panic hook has spoken, and later stalls still deserve their reports.
        _ = catch_unwind(AssertUnwindSafe(|| (self.report)(report)));
    }
}
