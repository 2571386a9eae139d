//! The loop's own work, in pieces: receiving and sorting, commands, and dropping the messages that
//! were withdrawn or that a removal covers.
//!
//! For as long as any of it is left, the request for a drain stays set. That keeps the batch off its
//! fast path, which knows nothing of unfinished removals.

use super::Engine;
use crate::base::{Allowance, HandlerId, SLICE, Time};
use crate::queue::Entry;
use crate::state::Removals;
use crate::storage::Ticket;

/// Commands are cheap, so this many are applied even when there is no time.
const FREE_COMMANDS: usize = 64;
/// With more withdrawn messages than this, the threads that withdraw them are slowed.
const MANY_WITHDRAWN: usize = 1024;
/// How many messages a handler's removals visit before other work has a turn.
const SWEEP_STEP: usize = 32;

impl Engine {
    #[inline]
    pub(crate) fn needs_housekeeping(&self) -> bool {
        self.queue.borrow().needs_housekeeping() || self.housekeeping.has_removals()
    }

    /// Receives what was sent, and does as much of what is then left as there is time for. Returns
    /// whether that took any of the allowance.
    #[inline]
    pub(crate) fn housekeep<'a>(&'a self, allowance: impl FnOnce() -> Allowance<'a>) -> bool {
        self.monitor.forget_time();
        if self.shared.control.take_drain_request() {
            self.begin_quitting_if_asked();
        }
        self.queue.borrow_mut().receive();
        // Its user code may make a query. Going on there could overflow the stack.
        if !self.needs_housekeeping() || self.housekeeping.is_busy.get() {
            return false;
        }
        let mut allowance = allowance();
        self.do_housekeeping(&mut allowance);
        allowance.is_used()
    }

    /// For a query, which should see the effect of every earlier request.
    pub(crate) fn prepare_for_query(&self) {
        self.drain_inbox();
        self.queue.borrow_mut().finish_withdrawing();
        if !self.queue.borrow().is_sliced {
            self.housekeeping.is_late.set(false);
        }
        self.housekeep(|| Allowance::brief(&self.shared.clock));
        // A predicate may have sent another.
        self.queue.borrow_mut().receive_all();
    }

    /// Drops the messages that a quit has left, and adopts the tasks that were sent before it, as
    /// far as there is time.
    pub(crate) fn finish_emptying(&self, allowance: &mut Allowance<'_>) {
        while self.queue.borrow().is_emptying() && allowance.has_time() {
            self.housekeeping.is_late.set(false);
            self.do_housekeeping(allowance);
        }
        let (_busy, commands) = (self.pause_housekeeping(), self.queue.borrow().command_count());
        (0..commands).take_while(|_| allowance.take()).for_each(|_| self.apply_next_command());
    }

    fn do_housekeeping(&self, allowance: &mut Allowance<'_>) {
        let (_busy, is_late) = (self.pause_housekeeping(), self.housekeeping.is_late.get());
        // Only what has come by now, since user code and other threads can add to it for ever.
        let mut commands = self.queue.borrow().command_count();
        for _ in 0..commands.min(FREE_COMMANDS) {
            self.apply_next_command();
            commands -= 1;
        }
        if is_late {
            return;
        }
        self.adopt_predicates();
        let mut withdrawn = self.queue.borrow().withdrawn_count();
        let mut is_settled = self.queue.borrow_mut().settle();
        // The kinds take turns, so that a flood of one starves no other.
        while !allowance.is_spent() {
            let has_removals = self.housekeeping.has_removals();
            if is_settled && commands == 0 && withdrawn == 0 && !has_removals {
                return;
            }
            if withdrawn > 0 && allowance.take() {
                let ticket = self.queue.borrow_mut().next_withdrawn();
                self.runs.without_runs(|| ticket.map(|ticket| self.cancel(ticket)));
                withdrawn -= 1;
            }
            if let Some(handler) = self.housekeeping.next_to_sweep() {
                self.housekeeping.with_removals(handler, |it| self.sweep(handler, it, allowance));
            }
            if commands > 0 && allowance.take() {
                self.apply_next_command();
                commands -= 1;
            }
            if !is_settled && allowance.has_time() {
                is_settled = self.queue.borrow_mut().settle();
            }
        }
        self.housekeeping.is_late.set(true);
    }

    /// Until the guard is dropped, housekeeping is not entered.
    pub(super) fn pause_housekeeping(&self) -> impl Drop {
        scopeguard::guard(self.housekeeping.is_busy.replace(true), |was_busy| {
            self.housekeeping.is_busy.set(was_busy);
            self.shared.set_behind_on_drops(self.queue.borrow().withdrawn_count() > MANY_WITHDRAWN);
            if !was_busy && self.needs_housekeeping() {
                self.shared.control.ask_for_drain();
            }
        })
    }

    fn adopt_predicates(&self) {
        while let Some((handler, before, predicate)) = self.queue.borrow_mut().next_predicate() {
            self.housekeeping.add_removal(handler, before, predicate);
        }
    }

    /// Drops all that has been sent to a handler: one slice now, and the rest later.
    pub(super) fn remove_all(&self, handler: HandlerId) {
        let (state, clock) = (&self.housekeeping, &self.shared.clock);
        let may_start = !state.is_busy.get() && !state.is_late.get();
        let _busy = self.pause_housekeeping();
        self.adopt_predicates();
        state.add_removal(handler, self.queue.borrow().next_serial(), Box::new(|_| true));
        self.shared.notify_if_parked();
        let allowance = &mut Allowance::until(clock, clock.now().plus(SLICE), 0);
        while may_start
            && !allowance.is_spent()
            && state.with_removals(handler, |it| self.sweep(handler, it, allowance)).is_some()
        {
        }
        state.is_late.update(|is_late| is_late || allowance.is_spent());
    }

    /// Takes a handler's round a few messages further.
    fn sweep(&self, handler: HandlerId, removals: &mut Removals, allowance: &mut Allowance<'_>) {
        let unswept = removals.unswept();
        let (queue, mut next) = (self.queue.borrow(), [None; SWEEP_STEP]);
        let sent = queue.handlers.sent_from(handler, unswept.start);
        let sent = sent.take_while(|(serial, _)| unswept.contains(serial));
        next.iter_mut().zip(sent).for_each(|(place, sent)| *place = Some(sent));
        drop(queue);

        for (serial, ticket) in next.into_iter().flatten() {
            let mut untried = removals.untried_in_round(serial);
            if self.try_removals(removals, ticket, &mut untried, allowance) {
                removals.mark_swept(serial);
            } else {
                return removals.mark_passed(serial, untried.start);
            }
        }
        if next[0].is_none() {
            while allowance.take()
                && let Some(predicate) = removals.pop_finished()
            {
                self.runs.without_runs(|| drop(predicate));
            }
        } else {
            // Messages that have left cost no unit, and there can be millions.
            allowance.take();
        }
    }

    /// Drops the message if one of these removals matches it. Returns false if time ran out first.
    fn try_removals(
        &self,
        removals: &mut Removals,
        ticket: Ticket,
        untried: &mut std::ops::Range<usize>,
        allowance: &mut Allowance<'_>,
    ) -> bool {
        if untried.start >= untried.end {
            return true;
        }
        match self.test_message(ticket, |payload| removals.matches(untried, payload, allowance)) {
            Some(true) => _ = self.runs.without_runs(|| self.cancel(ticket)),
            Some(false) => return untried.start == untried.end,
            None => {}
        }
        true
    }

    /// Tries the unfinished removals on a message out of turn. Returns true if there were none to
    /// try, and so no user code has run.
    fn apply_removals(
        &self,
        (handler, serial, ticket): (HandlerId, u64, Ticket),
        allowance: &mut Allowance<'_>,
    ) -> bool {
        let _busy = self.pause_housekeeping();
        let were_none = self.housekeeping.with_removals(handler, |removals| {
            let mut untried = removals.untried(serial);
            if untried.is_empty() {
                return true;
            }
            let is_done = self.try_removals(removals, ticket, &mut untried, allowance);
            removals.mark_passed(serial, if is_done { untried.end } else { untried.start });
            false
        });
        were_none != Some(false)
    }

    /// Tries every removal that has been sent on a message that a query is about to look at.
    pub(super) fn finish_removals_for(&self, message: (HandlerId, u64, Ticket)) {
        let unlimited = &mut Allowance::until(&self.shared.clock, Time::NEVER, 0);
        while self.needs_housekeeping() && !self.housekeeping.is_busy.get() {
            self.adopt_predicates();
            if self.apply_removals(message, unlimited) {
                return;
            }
            self.queue.borrow_mut().receive_all();
        }
    }

    /// Whether the message may be dispatched. If not, removals were tried on it, and the caller has
    /// to look at the queue again.
    pub(crate) fn clear_for_dispatch(&self, entry: Entry, allowance: &mut Allowance<'_>) -> bool {
        self.adopt_predicates();
        let message = self.queue.borrow_mut().identify(entry);
        message.is_none_or(|message| self.apply_removals(message, allowance))
    }
}
