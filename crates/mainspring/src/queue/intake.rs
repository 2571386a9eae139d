//! Receiving what has come through the inbox: messages, commands and withdrawals.

use std::time::Duration;

use super::entry::Entry;
use super::{Queue, queue_date};
use crate::base::{CauseInfo, Origin, Place, Time};
use crate::shared::Command;
use crate::storage::{Message, SlotId, Ticket};

/// The loop pauses this long for a sender whose messages come fewer at a time than this.
const PAUSE: Duration = Duration::from_micros(4);
const FULL_BATCH: u64 = 256;

/// A message that will not run, and is yet to be dropped.
pub(super) enum Withdrawn {
    /// Another thread cancelled it, and sent its ticket in this slot.
    Reported(SlotId),
    /// It lost the race with its handler's drop.
    Orphaned(Ticket),
}

/// How a command came.
pub(crate) struct CommandInfo {
    pub(crate) origin: Origin,
    pub(crate) cause: CauseInfo,
    /// The serial of the first later message.
    pub(crate) serial: u64,
}

impl Queue {
    /// Moves what other threads have sent from the inbox into the queue. It runs no user code.
    #[inline]
    pub(crate) fn receive(&mut self) {
        if self.store.has_unreceived() {
            self.receive_published();
        }
    }

    fn receive_published(&mut self) {
        let Self {
            store,
            handlers,
            order,
            commands,
            withdrawn,
            next_serial,
            last_reading,
            messages,
            ..
        } = self;
        let mut timed = 0;
        let first_serial = *next_serial;
        store.receive(|ticket, label, date| {
            match label.place() {
                Place::Command => return commands.push_back((ticket.slot, *next_serial)),
                Place::Withdrawal => return withdrawn.push_back(Withdrawn::Reported(ticket.slot)),
                place => timed += usize::from(place == Place::Timed),
            }
            let date = queue_date(label.place(), date, last_reading);
            order.insert(
                label,
                || Entry { date, serial: *next_serial, slot: ticket.slot },
                *last_reading,
            );
            if let Some(handler) = label.handler()
                && !handlers.arrived(handler, *next_serial, ticket)
            {
                withdrawn.push_back(Withdrawn::Orphaned(ticket));
            }
            *next_serial += 1;
            *messages += 1;
        });
        // A lone message is more likely a reply, whose sender is now waiting for ours.
        let is_trickle = (2..FULL_BATCH).contains(&(self.next_serial - first_serial));
        self.trickle_streak = if is_trickle { self.trickle_streak.saturating_add(1) } else { 0 };
        if timed > 0 {
            self.shared.set_horizon(self.order.horizon(), timed);
        }
    }

    /// Receives what was sent. Returns the latest known time, and the first timed message's date.
    pub(crate) fn reading_and_horizon(&mut self) -> (Time, Time) {
        self.receive();
        (self.last_reading, self.order.horizon())
    }

    /// Reads the clock, and receives everything that was sent before the reading.
    #[inline]
    pub(crate) fn read_clock(&mut self) -> Time {
        let now = self.shared.clock.now();
        self.receive();
        self.last_reading = self.last_reading.max(now);
        self.last_reading
    }

    /// The serial that follows every message sent so far, for a task that has just been woken.
    #[inline]
    pub(crate) fn turn_after_all_sent(&mut self) -> u64 {
        if !self.store.is_undisturbed() {
            self.receive();
            self.shared.notify_if_parked();
        }
        self.next_serial
    }

    /// Lets a busy sender get ahead before the inbox is read again. Following on its heels would
    /// pull the same cache lines to and fro for every message, or put the loop to sleep for each.
    pub(crate) fn let_senders_get_ahead(&mut self) {
        if self.trickle_streak >= 2 && self.next_date() > self.last_reading {
            self.trickle_streak = 1;
            crate::base::sync::spin_for(PAUSE);
        }
    }

    /// Announces a sleep, unless something is unreceived or somebody notified the loop.
    pub(crate) fn park(&mut self) -> bool {
        self.trickle_streak = 0;
        self.store.park()
    }

    pub(crate) fn command_count(&self) -> usize {
        self.commands.len()
    }

    /// Whether a command or a withdrawn message is waiting for the engine.
    pub(crate) fn has_commands(&self) -> bool {
        !(self.commands.is_empty() && self.withdrawn.is_empty())
    }

    pub(crate) fn next_command(&mut self) -> Option<(Command, CommandInfo)> {
        let (slot, serial) = self.commands.pop_front()?;
        let mut message = Message::BLANK;
        self.store.take(slot, &mut message);
        let cause = self.store.send_info(slot).cause;
        Some((message.payload.take_value(), CommandInfo { origin: message.origin, cause, serial }))
    }

    pub(crate) fn next_withdrawn(&mut self) -> Option<Ticket> {
        match self.withdrawn.pop_front()? {
            Withdrawn::Orphaned(ticket) => Some(ticket),
            Withdrawn::Reported(slot) => {
                let mut message = Message::BLANK;
                self.store.take(slot, &mut message);
                Some(message.payload.take_value())
            }
        }
    }
}
