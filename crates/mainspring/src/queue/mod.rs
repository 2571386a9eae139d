//! Android's MessageQueue: what is pending, and what comes next.
//!
//! Nothing here runs or drops a user's value. Whatever leaves the queue is returned, for the engine
//! to deal with once it has let go of the queue.

mod entry;
mod handlers;
mod intake;
mod order;
mod sample;
mod wheel;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use self::entry::capacity_for;
use self::handlers::{HandlerCallback, Handlers};
use self::intake::Withdrawn;
use self::order::Order;
use crate::base::sync::backoff;
use crate::base::{Label, Place, Refusal, Time, When};
use crate::shared::{Quit, Shared};
use crate::storage::{Message, SlotId, Store, Ticket};

pub(crate) use entry::Entry;
pub(crate) use intake::CommandInfo;

/// How long memory has to be spare before it goes back.
const TRIM_DELAY: Duration = Duration::from_millis(50);

/// A message that has left the queue.
pub(crate) struct Dequeued {
    pub(crate) message: Message,
    /// The callback of its handler: to be called, or for a removal to be dropped.
    pub(crate) callback: Option<HandlerCallback>,
    /// Whether it was still pending, with an open handler if it has one.
    pub(crate) was_live: bool,
    pub(crate) slot: SlotId,
}

impl Dequeued {
    pub(crate) const BLANK: Self =
        Self { message: Message::BLANK, callback: None, was_live: false, slot: SlotId::FIRST };
}

/// How many messages and barriers have ever been removed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Removals {
    pub(crate) messages: u64,
    pub(crate) barriers: u64,
}

pub(crate) struct Queue {
    shared: Arc<Shared>,
    pub(crate) store: Store,
    pub(crate) handlers: Handlers,
    order: Order,
    /// Each still in its slot, with the serial of the next message after it.
    commands: VecDeque<(SlotId, u64)>,
    withdrawn: VecDeque<Withdrawn>,
    next_serial: u64,
    /// The date of the next immediate message that has none: a past reading of the clock, no later
    /// than the send of anything still in the inbox.
    last_reading: Time,
    /// Entries in `order`: messages, barriers, and removed ones whose entry is yet to be discarded.
    messages: usize,
    barriers: usize,
    tombstones: usize,
    /// How many times in a row, with no sleep between, the inbox has had just a few messages.
    trickle_streak: u32,
    trim_date: Time,
    removals: Removals,
    pub(crate) is_quitting: bool,
    /// Set while the engine runs user code that must not see a command applied under it.
    pub(crate) are_commands_deferred: bool,
}

impl Queue {
    pub(crate) fn new(shared: Arc<Shared>, store: Store) -> Self {
        Self {
            last_reading: shared.clock.now(),
            shared,
            store,
            handlers: Handlers::default(),
            order: Order::default(),
            commands: VecDeque::new(),
            withdrawn: VecDeque::new(),
            next_serial: 0,
            messages: 0,
            barriers: 0,
            tombstones: 0,
            trickle_streak: 0,
            trim_date: Time::NEVER,
            removals: Removals::default(),
            is_quitting: false,
            are_commands_deferred: false,
        }
    }

    /// Queues a closure from this thread. Returns its date, if it has one of its own, and its blank
    /// message to be written.
    #[inline(always)]
    pub(crate) fn post(
        &mut self,
        when: When,
    ) -> Result<(Ticket, Option<Time>, &mut Message), Refusal> {
        if !self.store.is_undisturbed() {
            self.prepare_for_post()?;
        }
        let clock = &self.shared.clock;
        let (place, own_date) = when.resolve(clock, || clock.is_far(self.order.horizon()));
        if place == Place::DatedBack {
            // What was sent before that reading of the clock must not be dated after it.
            self.receive();
        }
        let date = queue_date(place, own_date, &mut self.last_reading);
        if place == Place::Timed && date < self.order.horizon() {
            self.shared.set_horizon(date, 0);
        }
        self.messages += 1;
        let (ticket, message) = self.insert(Label::new(place, when.asynchronous), date);
        Ok((ticket, own_date, message))
    }

    #[cold]
    fn prepare_for_post(&mut self) -> Result<(), Refusal> {
        self.shared.check_open()?;
        self.receive();
        self.shared.notify_if_parked();
        Ok(())
    }

    pub(crate) fn post_barrier(&mut self) -> (Ticket, &mut Message) {
        self.barriers += 1;
        let now = self.read_clock();
        self.insert(Label::new(Place::Barrier, false), now)
    }

    #[inline(always)]
    fn insert(&mut self, label: Label, date: Time) -> (Ticket, &mut Message) {
        let (ticket, message) = self.store.put(label);
        self.order.insert(
            label,
            || Entry { date, serial: self.next_serial, slot: ticket.slot },
            self.last_reading,
        );
        self.next_serial += 1;
        (ticket, message)
    }

    /// Moves the next message into `blank`, if nothing in the inbox can precede it and no clock is
    /// needed to tell.
    #[inline(always)]
    pub(crate) fn take_ordinary(&mut self, blank: &mut Dequeued) -> bool {
        while self.commands.is_empty()
            && let Some(slot) = self.order.pop_ordinary()
        {
            if let Some(upcoming) = self.order.upcoming() {
                self.store.prefetch(upcoming);
            }
            if self.tombstones == 0 || !self.store.discard_if_tombstone(slot) {
                self.take(slot, blank);
                return true;
            }
            self.tombstones -= 1;
        }
        false
    }

    /// Picks the next message if it is due and `accept` agrees. It must then be taken.
    pub(crate) fn pick(&mut self, accept: impl FnOnce(&Self, Entry) -> bool) -> Option<SlotId> {
        if !self.has_due_message() {
            return None;
        }
        let (entry, head) = self.order.candidate().filter(|&(entry, _)| accept(self, entry))?;
        self.order.pop(head);
        if matches!(head, order::Head::Timed(_)) {
            self.shared.set_horizon(self.order.horizon(), 0);
            if let Some((next, _)) = self.order.candidate() {
                self.store.prefetch(next.slot);
            }
        }
        Some(entry.slot)
    }

    /// Moves a picked message into `blank`.
    #[inline(always)]
    pub(crate) fn take(&mut self, slot: SlotId, blank: &mut Dequeued) {
        let (label, mut was_live) = self.store.take(slot, &mut blank.message);
        self.messages -= 1;
        if let Some(handler) = label.handler() {
            blank.callback = self.handlers.callback(handler);
            was_live &= blank.callback.is_some();
            // The clone above outlives the callback that this may return.
            self.handlers.left(handler, slot, &self.store, &self.shared.capacity_waiters);
        }
        if !was_live {
            self.removals.messages += 1;
        }
        (blank.was_live, blank.slot) = (was_live, slot);
    }

    /// Removes a message or barrier in constant time, amortised. Its entry stays until it reaches
    /// the head of the order, or until such entries are the greater part.
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Dequeued> {
        let mut message = Message::BLANK;
        let (label, was_live) = self.store.remove(ticket, &mut message)?;
        if label.place() == Place::Barrier {
            self.barriers -= 1;
            self.removals.barriers += 1;
        } else {
            self.messages -= 1;
            self.removals.messages += 1;
        }
        let callback = label.handler().and_then(|handler| {
            self.handlers.left(handler, ticket.slot, &self.store, &self.shared.capacity_waiters)
        });
        self.tombstones += 1;
        if self.tombstones > 2 * (self.messages + self.barriers) + 32 {
            self.order.discard_all(|slot| self.store.discard_if_tombstone(slot));
            self.tombstones = 0;
            self.shared.set_horizon(self.order.horizon(), 0);
        }
        Some(Dequeued { message, callback, was_live, slot: ticket.slot })
    }

    /// Refuses further messages, and removes those that `quit` does not keep.
    pub(crate) fn quit(&mut self, quit: Quit) -> Vec<Dequeued> {
        self.is_quitting = true;
        self.store.inbox().close();
        self.receive();
        // A send that was accepted has to be run or dropped, so this once the loop waits for it.
        while self.store.awaits_sender() {
            backoff();
            self.receive();
        }
        let mut doomed: Vec<Entry> = match quit {
            Quit::DropAll => self.order.untimed().chain(self.order.timed()).copied().collect(),
            Quit::KeepDueAt(now) => {
                self.order.timed().filter(|entry| { entry.date } > now).copied().collect()
            }
        };
        doomed.sort_unstable();
        let tickets: Vec<Ticket> =
            doomed.iter().filter_map(|entry| self.store.ticket_of(entry.slot)).collect();
        tickets.into_iter().filter_map(|ticket| self.remove(ticket)).collect()
    }

    /// When the next message that no barrier holds is due.
    pub(crate) fn next_date(&mut self) -> Time {
        if self.tombstones > 0 {
            self.discard_leading_tombstones();
        }
        self.order.candidate().map_or(Time::NEVER, |(entry, _)| entry.date)
    }

    fn discard_leading_tombstones(&mut self) {
        self.order.discard_heads(|slot| {
            let is_tombstone = self.store.discard_if_tombstone(slot);
            self.tombstones -= usize::from(is_tombstone);
            is_tombstone
        });
        self.shared.set_horizon(self.order.horizon(), 0);
    }

    pub(crate) fn has_due_message(&mut self) -> bool {
        let date = self.next_date();
        if date <= self.last_reading {
            return true;
        }
        if date == Time::NEVER || self.shared.clock.is_far(date) {
            return false;
        }
        self.read_clock() >= self.next_date()
    }

    /// Whether a message sent before `serial` is due at `time`, with no barrier ahead of it.
    pub(crate) fn has_due_message_before(&self, time: Time, serial: u64) -> bool {
        self.order.any_unbarred(|entry| {
            entry.serial < serial && { entry.date } <= time && self.store.is_held(entry.slot)
        })
    }

    /// Whether a message is due that goes before a task whose turn is `serial`.
    #[inline]
    pub(crate) fn is_due_before(&mut self, serial: u64) -> bool {
        self.messages > 0 && self.has_due_message() && self.next_precedes(serial)
    }

    pub(crate) fn next_precedes(&self, serial: u64) -> bool {
        self.order.candidate_precedes(serial)
    }

    pub(crate) fn removals(&self) -> Removals {
        self.removals
    }

    pub(crate) fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// The date from which synchronous messages are held, as of the last [`Queue::next_date`].
    pub(crate) fn barred_from(&self) -> Time {
        self.order.first_barrier().unwrap_or(Time::NEVER)
    }

    /// Android's "idle": no barrier, and nothing due.
    pub(crate) fn is_idle(&mut self) -> bool {
        self.receive();
        !self.has_due_message() && self.barriers == 0
    }

    pub(crate) fn has_messages(&mut self) -> bool {
        self.receive();
        self.messages > 0
    }

    /// When to give a burst's memory back. Not at once, since a sender that was only preempted
    /// would have to fault it all in again.
    pub(crate) fn trim_date(&mut self) -> Time {
        self.store.refill_nodes();
        let has_surplus = self.store.has_surplus();
        let date = self.trim_date.min(self.last_reading.plus(TRIM_DELAY));
        self.trim_date = if has_surplus { date } else { Time::NEVER };
        self.trim_date
    }

    /// Gives back a part of a burst's memory, and says whether to go on.
    pub(crate) fn trim(&mut self) -> bool {
        if !self.store.has_surplus() {
            return false;
        }
        self.order.trim();
        self.commands.shrink_to(capacity_for(self.commands.len()));
        self.withdrawn.shrink_to(capacity_for(self.withdrawn.len()));
        if !self.store.trim() {
            self.trim_date = Time::NEVER;
            return false;
        }
        true
    }
}

/// The date by which a message is ordered. Immediate messages never go back in time, since they
/// wait in a plain queue.
#[inline(always)]
pub(super) fn queue_date(place: Place, own_date: Option<Time>, last_reading: &mut Time) -> Time {
    match (place, own_date) {
        (Place::Front, _) => Time::MIN,
        (Place::Timed, Some(date)) => date,
        (_, Some(date)) => {
            *last_reading = date.max(*last_reading);
            *last_reading
        }
        (_, None) => *last_reading,
    }
}
