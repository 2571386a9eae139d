//! What snapshots and recorders need of the queue.

use super::Queue;
use super::entry::Entry;
use crate::base::{CauseInfo, Origin, Time};
use crate::shared::Command;
use crate::storage::{SendInfo, Store, Ticket};

impl Queue {
    /// Shows up to `limit` messages of each part: the line, the date, and whether a barrier holds
    /// it. Returns how many there are besides.
    pub(crate) fn sample(
        &mut self,
        limit: usize,
        mut show: impl FnMut(Origin, Time, bool),
    ) -> usize {
        self.next_date();
        let mut seen = 0;
        for (entry, is_barred) in self.order.sample(limit) {
            seen += usize::from(self.store.is_held(entry.slot));
            if let Some((_, origin)) = pending(&mut self.store, entry) {
                // An immediate message may have been given a date from before its send.
                let noted = self.store.send_info(entry.slot).due;
                let date =
                    if noted <= self.last_reading { noted.max(entry.date) } else { entry.date };
                show(origin, if date == Time::MIN { self.last_reading } else { date }, is_barred);
            }
        }
        self.messages - seen
    }

    /// Shows up to `limit` of the commands that wait, each with its line and the time of its send.
    /// Returns how many there are besides.
    pub(crate) fn sample_commands(
        &mut self,
        limit: usize,
        mut show: impl FnMut(&Command, Origin, Time),
    ) -> usize {
        for &(slot, _) in self.commands.iter().take(limit) {
            let sent = self.store.send_info(slot).cause.at;
            if let Some(message) = self.store.ticket_of(slot).and_then(|it| self.store.message(it))
            {
                show(message.payload.peek(), message.origin, sent);
            }
        }
        self.commands.len().saturating_sub(limit)
    }

    /// Dates at `time` the ordinary messages from `serial` on that were sent with `cause`.
    pub(crate) fn redate_posts(&mut self, serial: u64, cause: CauseInfo, time: Time) {
        for entry in self.order.ordinary_from(serial) {
            if self.store.send_info(entry.slot) == SendInfo::new(cause, None)
                && let Some(ticket) = self.store.ticket_of(entry.slot)
            {
                self.store
                    .set_send_info(ticket, SendInfo::new(CauseInfo { at: time, ..cause }, None));
            }
        }
    }

    /// Oldest first, each with its line and its date.
    pub(crate) fn standing_barriers(&mut self) -> Vec<(Ticket, Origin, Time)> {
        let standing = self.order.barriers().filter_map(|entry| {
            pending(&mut self.store, entry).map(|(ticket, origin)| (ticket, origin, entry.date))
        });
        standing.collect()
    }

    pub(crate) fn first_barrier_origin(&mut self) -> Option<Origin> {
        let mut barriers = self.order.barriers();
        barriers.find_map(|entry| pending(&mut self.store, entry)).map(|(_, origin)| origin)
    }
}

fn pending(store: &mut Store, entry: &Entry) -> Option<(Ticket, Origin)> {
    let ticket = store.ticket_of(entry.slot)?;
    Some((ticket, store.message(ticket)?.origin))
}
