//! The queue's turn in a pass: a batch of messages, or else the idle handlers.

use super::items::Item;
use super::pace::Step;
use super::queue::Message;
use super::{Caller, Model, Unwinds};
use crate::coverage::Case;
use crate::program::{Kind, Micros};
use crate::trace::Event;

const POLL_AFTER_TIME: Micros = 1000;
const POLL_AFTER_MESSAGES: usize = 1024;

/// How many newer messages a zero-limit batch lets overtake the ones that it came for.
const OVERTAKERS: usize = 1024;

impl Model<'_> {
    /// Says whether any message was dispatched.
    pub fn dispatch_batch(&mut self) -> Unwinds<bool> {
        let mode = self.run().mode;
        if self.due_message(mode).is_some() && !self.may_call(Step::Batch, &mut false)? {
            return Ok(false);
        }
        let (began, sends_before) = (self.now, self.sends);
        let was_due = |message: Message| message.rank <= sends_before && message.is_due(began);
        self.note_held_message();

        let (mut dispatched, mut overtakers) = (false, 0);
        while let Some(message) = self.due_message(mode) {
            if dispatched && self.batch_ends() {
                break;
            }
            if self.run().limit == Some(0) && !was_due(message) {
                if overtakers == OVERTAKERS || !self.queue.unheld().any(was_due) {
                    self.reach(Case::ZeroLimitLeavesNewerMessage);
                    break;
                }
                overtakers += 1;
            } else if dispatched {
                self.reach_if(self.has_expired(), Case::ZeroLimitTakesOlderMessage);
                self.reach(Case::BatchGoesOn);
            }
            dispatched = true;
            self.dispatch(message)?;
        }
        Ok(dispatched)
    }

    fn note_held_message(&mut self) {
        if self.queue.messages().any(|message| message.is_due(self.now)) {
            if !self.is_common(self.run().mode) {
                self.reach(Case::PrivateModeHoldsMessage);
            } else if self.due_message(self.run().mode).is_none() {
                self.reach(Case::BarrierHoldsMessage);
            }
        }
    }

    fn batch_ends(&mut self) -> bool {
        let run = *self.run();
        let watches = self.has(Item::is_descriptor);
        let blocks = self.pending_blocks().next().is_some();
        self.any_of([
            (self.has_due(Item::is_timer), Case::BatchYieldsToTimer),
            (self.has_due(Item::is_frames), Case::BatchYieldsToFrame),
            (self.has(|item| self.signalled(item).is_some()), Case::BatchYieldsToSource),
            (blocks, Case::BatchYieldsToBlock),
            (run.stopped, Case::BatchEndsStopped),
            (run.once, Case::BatchEndsOnce),
            (
                self.has_expired()
                    && (run.limit != Some(0) || run.pace.is_on && self.is_past_end()),
                Case::BatchEndsExpired,
            ),
            (
                watches && run.polled_at.is_none_or(|at| self.now - at > POLL_AFTER_TIME),
                Case::BatchPollsAfterTime,
            ),
            (watches && run.messages_since_poll >= POLL_AFTER_MESSAGES, Case::BatchPollsAfterCount),
        ])
    }

    fn dispatch(&mut self, message: Message) -> Unwinds {
        self.reach_if(self.queue.starts_with_barrier(), Case::AsynchronousPassesBarrier);
        self.reach_if(self.callers.contains(&Caller::Message), Case::RunInMessageServesQueue);
        self.queue.take(message.number);
        self.run_mut().messages_since_poll += 1;

        let Message { slot, number, .. } = message;
        let event = match self.specs[slot].kind {
            Kind::Handler { intercepts: Some(topic), .. } if topic.covers(number) => {
                Event::Intercepted { slot, number }
            }
            _ => Event::Message { slot, number },
        };
        let result = self.call(Caller::Message, slot, event);
        self.idle_pass_owed = true;
        result
    }

    /// Says whether any idle handler ran.
    pub fn idle_pass(&mut self) -> Unwinds<bool> {
        let (mode, listed) = (self.run().mode, self.idle_handlers());
        if !self.idle_pass_may_run(mode) {
            let wanted = self.idle_pass_owed && self.queue.is_idle(self.now) && !listed.is_empty();
            self.reach_if(wanted && !self.is_common(mode), Case::PrivateModeHoldsIdlePass);
            self.reach_if(wanted && self.quitting, Case::QuittingSkipsIdlePass);
            return Ok(false);
        }

        let first = self.next_idle_handler.take();
        self.idle_pass_owed &= first.is_some();
        let mut listed = self.list(|item| matches!(item.kind, Kind::Idle));
        listed.retain(|&id| first.is_none_or(|first| first <= id));
        let (any, next) = self.for_each(Step::IdleHandlers, &listed, |model, id| {
            if !model.items[id].active || model.items[id].busy {
                return Ok(false);
            }
            model.reach(Case::IdleHandlerRuns);
            let event = Event::Idle(model.items[id].slot);
            model.call_exclusively(Caller::IdleHandler, id, event).inspect_err(|_| {
                model.cancel(id);
                model.idle_pass_owed = true;
            })?;
            Ok(true)
        })?;
        self.next_idle_handler = next;
        Ok(any)
    }
}
