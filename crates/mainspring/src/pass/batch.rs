//! The batch: due messages and woken tasks, one at a time, until something else needs the thread.

use std::time::Duration;

use super::run::Running;
use crate::base::{TaskKey, Time};
use crate::queue::{Dequeued, Entry, Queue};
use crate::ring::Kind;
use crate::shared::{Control, Quit, Wakeup};
use crate::state::{Role, Schedule};
use crate::storage::{SendInfo, SlotId};

/// A batch ends to poll the mode's descriptors after this long, or this many messages.
pub(super) const POLL_PERIOD: Duration = Duration::from_millis(1);
const POLL_MESSAGES: u32 = 1024;
/// A batch polls at most this many tasks, so that a future that wakes itself starves nothing.
const MAX_POLLS: usize = 128;
/// How many newer messages may push ahead of those that a run with a zero limit has to take.
const MAX_OVERTAKERS: u32 = 1024;

/// What ends a batch, as of one revision of the registry.
#[derive(Clone, Copy)]
struct Bounds {
    revision: u64,
    time: Time,
    messages_since_poll: u32,
}

/// The messages that were due when the batch of a run with a zero limit began.
struct Backlog {
    due_by: Time,
    sent_before: u64,
    overtakers: u32,
}

impl Backlog {
    fn admits(&mut self, queue: &Queue, next: Entry) -> bool {
        if next.serial < self.sent_before {
            return { next.date } <= self.due_by;
        }
        // Running it keeps the queue's order on the way to an older message.
        self.overtakers += 1;
        self.overtakers <= MAX_OVERTAKERS
            && { next.date } < self.due_by
            && queue.has_due_message_before(self.due_by, self.sent_before)
    }
}

/// What a batch did.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) ran_message: bool,
    pub(super) polled_task: bool,
}

impl Running<'_> {
    #[inline(never)]
    pub(super) fn dispatch_batch(&mut self) -> Batch {
        let engine = self.engine;
        let control: &Control = &engine.shared.control;
        let serves_messages = self.serves_messages();
        let mut backlog = self.has_zero_limit().then(|| Backlog {
            due_by: self.read_clock(),
            sent_before: engine.queue.borrow().next_serial(),
            overtakers: 0,
        });
        let mut polls_left = if backlog.is_some() { engine.tasks.woken_count() } else { MAX_POLLS };
        let (mut batch, mut bounds, mut next) = (Batch::default(), None, Dequeued::BLANK);
        loop {
            if engine.tasks.woken_count() > 0
                && (polls_left > 0 || backlog.is_none())
                && let Some(task) = self.task_in_turn()
            {
                if polls_left == 0 {
                    return batch;
                }
                polls_left -= 1;
                batch.polled_task = true;
                engine.poll_task(task);
            } else if !(serves_messages && self.take_next(control, backlog.as_mut(), &mut next)) {
                return batch;
            } else if next.was_live {
                batch.ran_message = true;
                self.dispatch(&mut next);
            } else {
                // Another thread cancelled it at the last moment.
                next = Dequeued::BLANK;
            }
            if self.must_end_batch(control, &mut bounds) {
                return batch;
            }
        }
    }

    /// The mode's first woken task, unless a due message was sent before it woke.
    fn task_in_turn(&self) -> Option<TaskKey> {
        if self.engine.is_quitting()
            && self.engine.shared.control.requested_quit() == Some(Quit::DropAll)
        {
            return None;
        }
        let (turn, task) = self.engine.first_woken_task(self.mode)?;
        let is_behind =
            self.serves_messages() && self.engine.queue.borrow_mut().is_due_before(turn);
        (!is_behind).then_some(task)
    }

    /// Moves the next due message into `blank`, and says whether there was one.
    #[inline(always)]
    fn take_next(
        &self,
        control: &Control,
        backlog: Option<&mut Backlog>,
        blank: &mut Dequeued,
    ) -> bool {
        let queue = &self.engine.queue;
        if backlog.is_none() && !control.needs_drain() && queue.borrow_mut().take_ordinary(blank) {
            return true;
        }
        self.pick_slow(backlog).map(|slot| queue.borrow_mut().take(slot, blank)).is_some()
    }

    fn has_zero_limit(&self) -> bool {
        self.settings.limit == Some(Duration::ZERO)
    }

    fn pick_slow(&self, backlog: Option<&mut Backlog>) -> Option<SlotId> {
        let engine = self.engine;
        if backlog.is_none() {
            engine.queue.borrow_mut().let_senders_get_ahead();
        }
        engine.drain_inbox();
        let first_task = if backlog.is_none() && !engine.is_quitting() {
            engine.first_woken_task(self.mode)
        } else {
            None
        };
        engine.queue.borrow_mut().pick(|queue, next| {
            // Draining the inbox may have woken a task whose turn comes first.
            first_task.is_none_or(|(turn, _)| queue.next_precedes(turn))
                && backlog.is_none_or(|backlog| backlog.admits(queue, next))
        })
    }

    #[inline(always)]
    fn dispatch(&mut self, dequeued: &mut Dequeued) {
        let (engine, payload, slot) = (self.engine, &mut dequeued.message.payload, dequeued.slot);
        let schedule = || {
            let SendInfo { cause, due } = engine.queue.borrow_mut().store.send_info(slot);
            Schedule { due, ..Schedule::at_once(Kind::Message, cause) }
        };
        scopeguard::defer! { engine.runs.is_idle_pass_owed.set(true) }
        engine.call_out(dequeued.message.origin, Role::Work, schedule, || {
            match dequeued.callback.take() {
                Some(callback) => callback(&mut self.context, payload),
                None => payload.call(&mut self.context),
            }
        });
    }

    #[inline]
    fn must_end_batch(&mut self, control: &Control, known: &mut Option<Bounds>) -> bool {
        if control.needs_drain() {
            self.engine.drain_inbox();
        }
        let revision = self.engine.registry().revision();
        let bounds = match *known {
            Some(bounds) if bounds.revision == revision => bounds,
            _ => *known.insert(self.bounds()),
        };
        self.messages_since_poll = self.messages_since_poll.saturating_add(1);
        self.messages_since_poll > bounds.messages_since_poll
            || control.is_stopped()
            || self.engine.shared.clock.has_reached(bounds.time)
    }

    fn bounds(&self) -> Bounds {
        let registry = self.engine.registry();
        let mode = registry.mode(self.mode);
        let mut bounds = Bounds {
            revision: registry.revision(),
            time: mode
                .timers
                .first()
                .min(mode.frames.first())
                .min(self.forced_slice_date())
                .min(registry.first_alarm().0),
            messages_since_poll: u32::MAX,
        };
        if !self.has_zero_limit() {
            bounds.time = bounds.time.min(self.deadline);
        }
        // Jobs that a scene holds look at the gate as often as descriptors are polled.
        if registry.has_descriptors(self.mode) || self.engine.jobs.is_waiting() {
            let overdue = self.polled_at.plus(POLL_PERIOD + Duration::from_nanos(1));
            bounds.time = bounds.time.min(overdue);
            bounds.messages_since_poll = POLL_MESSAGES - 1;
        }
        if self.settings.once || registry.has_pending(self.mode, Wakeup::Quiet) {
            bounds.messages_since_poll = 0;
        }
        bounds
    }
}
