//! A watchdog's thread, which judges the heartbeat and delivers the reports.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use mainspring_sample::{Causes, StopDetector};

use super::heartbeat::{Beat, Heartbeat};
use super::report::Report;
use crate::base::Time;
use crate::ring::{History, Kind, Record, Ring};
use crate::shared::Shared;

/// The watchdog looks at a busy loop a few times a threshold, so a shorter one would make it spin.
pub(super) const SHORTEST_THRESHOLD: Duration = Duration::from_millis(1);
/// A stop is noticed by waking late, so its start is known only to within one look.
const LOOKS: u32 = 4;
const STOPS_KEPT: usize = 16;

/// A reason to look again.
pub(super) struct Notification {
    /// A report to pass on, with the start of the time that it is about.
    pub(super) report: Option<(Report, Time)>,
    pub(super) sent_at: Instant,
}

pub(super) struct ThreadSide<F> {
    shared: Arc<Shared>,
    ring: Arc<Ring>,
    heartbeat: Arc<Heartbeat>,
    sampled: Arc<Mutex<Weak<History>>>,
    threshold: Duration,
    report: F,
    /// None on a simulated clock, which stops with the process.
    detector: Option<StopDetector>,
    stops: VecDeque<Range<Time>>,
    /// The ring's count at the last look.
    written: u64,
    reported_stall: Option<Time>,
    reported_barrier: u64,
}

impl<F: FnMut(Report)> ThreadSide<F> {
    /// On the thread itself.
    pub(super) fn new(
        shared: Arc<Shared>,
        (ring, heartbeat, sampled): (Arc<Ring>, Arc<Heartbeat>, Arc<Mutex<Weak<History>>>),
        threshold: Duration,
        report: F,
        spawned_at: Instant,
    ) -> Self {
        let detector =
            (!shared.clock.stage().is_simulated()).then(|| StopDetector::new(spawned_at));
        let mut side = Self {
            shared,
            ring,
            heartbeat,
            sampled,
            threshold,
            report,
            detector,
            stops: VecDeque::new(),
            written: 0,
            reported_stall: None,
            reported_barrier: 0,
        };
        side.note_stop(Some(spawned_at));
        side
    }

    pub(super) fn run(mut self, inbox: &Receiver<Notification>) {
        loop {
            // Earlier stalls come first, however slowly their reports are taken.
            inbox.try_iter().for_each(|notification| self.pass_on(notification));
            let wait = self.look();
            let deadline = Instant::now().checked_add(wait);
            match inbox.recv_timeout(wait) {
                Ok(notification) => {
                    let sent_at = notification.sent_at;
                    self.note_stop(Some(deadline.map_or(sent_at, |it| it.min(sent_at))));
                    self.pass_on(notification);
                }
                Err(RecvTimeoutError::Timeout) => self.note_stop(deadline),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// `due` is when the thread should have woken. With none, it has not slept.
    fn note_stop(&mut self, due: Option<Instant>) {
        let clock = &self.shared.clock;

        if let Some(stop) = self.detector.as_mut().and_then(|it| it.check(due)) {
            self.stops.truncate(STOPS_KEPT - 1);
            self.stops.push_front(clock.time_of(stop.start)..clock.time_of(stop.end));
        }
    }

    /// How long it was from one time to another, without the process's stops.
    fn elapsed(&self, from: Time, to: Time) -> Duration {
        let stopped = self.stops.iter().map(|stop| stop.end.min(to).since(stop.start.max(from)));
        to.since(from).saturating_sub(stopped.sum())
    }

    fn pass_on(&mut self, notification: Notification) {
        self.note_stop(None);
        let Some((mut report, since)) = notification.report else { return };
        if let Report::Recovered { elapsed, causes, .. } | Report::Delayed { elapsed, causes, .. } =
            &mut report
        {
            let end = since.plus(*elapsed);
            *elapsed = self.elapsed(since, end);
            if *elapsed < self.threshold && self.reported_stall != Some(since) {
                return;
            }
            *causes = self.causes(since, end);
        }
        self.deliver(report);
    }

    /// Reports what has gone on too long, and says how long to wait for a notification.
    fn look(&mut self) -> Duration {
        // The time comes first, so that a pause between the two cannot age a callback.
        let (now, beat) = (self.shared.clock.now(), self.heartbeat.read());
        self.note_stop(None);
        let interval = (self.threshold / LOOKS).max(SHORTEST_THRESHOLD);
        let wait = match beat.busy_since.map(|since| (since, self.elapsed(since, now))) {
            Some(_) if beat.is_flagged => return Duration::MAX,
            Some((since, elapsed)) if elapsed >= self.threshold => {
                self.report_stall(beat, since..now);
                return Duration::ZERO;
            }
            Some((_, elapsed)) => interval.min(self.threshold - elapsed),
            // While callbacks come, looking now and then spares the loop from having to tell.
            None if self.has_made_progress() => interval,
            None if self.heartbeat.flag(beat) => Duration::MAX,
            None => Duration::ZERO,
        };
        wait.min(self.look_at_barrier(now, beat))
    }

    fn has_made_progress(&mut self) -> bool {
        std::mem::replace(&mut self.written, self.ring.written()) != self.written
    }

    fn report_stall(&mut self, beat: Beat, Range { start, end }: Range<Time>) {
        let housekeeping = || {
            let run = self.ring.running().pop().filter(|it| it.kind == Kind::Run)?;
            Some(Record { kind: Kind::Housekeeping, start, depth: run.depth + 1, ..run })
        };
        let callback = self.ring.current_callback().or_else(housekeeping);
        let before = self.ring.last_callbacks();
        // If the heartbeat is still the same, so is the callback.
        if let Some(callback) = callback
            && self.heartbeat.flag(beat)
        {
            self.reported_stall = Some(start);
            let (elapsed, causes) = (self.elapsed(start, end), self.causes(start, end));
            self.deliver(Report::Stalled { callback, elapsed, before, causes });
        }
    }

    fn causes(&self, start: Time, end: Time) -> Causes {
        let history = self.sampled.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        let Some(history) = history else { return Causes::default() };
        let [start, end] = [start, end].map(|time| self.shared.clock.instant_of(time));
        history.catch_up(self.shared.is_waiting());
        history.read(Some(start)).0.causes(start..end)
    }

    fn look_at_barrier(&mut self, now: Time, beat: Beat) -> Duration {
        let barrier = self.ring.oldest_barrier().filter(|it| it.id != self.reported_barrier);
        let Some(barrier) = barrier else { return Duration::MAX };
        // A stall holds up whatever would remove it, so neither the last one counts, nor the
        // callback in progress, which may become the next.
        let since = barrier.start.max(self.heartbeat.recovered_at());
        let age = self.elapsed(since, beat.busy_since.unwrap_or(now));
        if age < self.threshold {
            return (self.threshold - age).min(self.threshold / LOOKS).max(SHORTEST_THRESHOLD);
        }
        self.reported_barrier = barrier.id;
        self.deliver(Report::BarrierStanding {
            barrier,
            elapsed: self.elapsed(barrier.start, now),
        });
        Duration::ZERO
    }

    fn deliver(&mut self, report: Report) {
        // The panic hook has spoken, and later stalls still deserve their reports.
        _ = catch_unwind(AssertUnwindSafe(|| (self.report)(report)));
        // The call may have blocked, which is no stop.
        self.detector.as_mut().map(StopDetector::skip);
    }
}
