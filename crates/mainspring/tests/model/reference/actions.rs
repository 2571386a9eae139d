//! The effect of each action. The thread that makes a request has no bearing on it.

use super::items::Id;
use super::queue::{Message, Place};
use super::{Block, Caller, Model, Panic, Unwinds};
use crate::coverage::Case;
use crate::program::{Action, Kind, Query, Request, RunSpec, Slot, Timing, Topic, WhenSpec};
use crate::trace::{Event, Failure, Reason};

impl Model<'_> {
    pub fn perform_all(&mut self, actions: &[Action]) -> Unwinds {
        actions.iter().try_for_each(|action| self.perform(action))
    }

    fn perform(&mut self, action: &Action) -> Unwinds {
        match *action {
            Action::Here(request) | Action::Elsewhere(request) => self.request(request),
            Action::Create(slot) => self.create(slot),
            Action::DropGuard(slot) => {
                if let Some(id) = self.slots[slot].take() {
                    self.cancel(id);
                }
            }
            Action::Cancel(slot) => self.with(slot, |model, id| {
                let was_active = model.cancel(id);
                model.log(Event::Answer(was_active));
            }),
            Action::AddMode(slot, modes) => self.with(slot, |model, id| model.add_mode(id, modes)),
            Action::RemoveMode(slot, modes) => {
                self.with(slot, |model, id| model.remove_mode(id, modes));
            }
            Action::AddCommonMode(mode) => self.add_common_mode(mode),
            Action::SetDate(slot, offset) => self.with(slot, |model, id| {
                model.items[id].date = Some(model.now.saturating_add_signed(offset));
                model.items[id].renewed = true;
            }),
            Action::RequestFrame(slot) => self.with(slot, Self::request_frame),
            Action::Write(slot) => self.with(slot, |model, id| model.items[id].unread_bytes += 1),
            Action::Remove(slot, topic) => self.with(slot, |model, id| {
                let removed = model.cancel_messages(selects(id, topic));
                model.log(Event::Removed(removed));
            }),
            Action::PostBarrier => self.barriers.push(self.queue.post_barrier(self.now)),
            Action::RemoveOldestBarrier => self.remove_barrier(0),
            Action::RemoveNewestBarrier => {
                self.remove_barrier(self.barriers.len().saturating_sub(1));
            }
            Action::RefuseQuit => self.refuses_quit |= !self.quitting,
            Action::Work(duration) => self.work(duration),
            Action::Panic => return Err(Panic),
            Action::Run { run, catches } => return self.run_and_log(run, catches),
            Action::Ask(query) => {
                if let Some(answer) = self.answer(query) {
                    self.log(answer);
                }
            }
        }
        Ok(())
    }

    fn with(&mut self, slot: Slot, act: impl FnOnce(&mut Self, Id)) {
        if let Some(id) = self.slots[slot] {
            act(self, id);
        }
    }

    fn run_and_log(&mut self, run: RunSpec, catches: bool) -> Unwinds {
        let in_action = self.callers.contains(&Caller::SimulatedAction);
        match if in_action { Err(Failure::RunNotAllowed) } else { self.run_loop(run) } {
            Ok(outcome) => self.log(Event::Returned(outcome)),
            Err(Failure::Panic) if !catches => {
                self.reach(Case::PanicUnwindsNestedRuns);
                return Err(Panic);
            }
            Err(failure) => self.log(Event::Failed(failure)),
        }
        Ok(())
    }

    fn answer(&self, query: Query) -> Option<Event> {
        let item = |slot: Slot| self.slots[slot].map(|id| &self.items[id]);
        Some(match query {
            Query::Has(slot, topic) => {
                Event::Answer(self.queue.messages().any(selects(self.slots[slot]?, topic)))
            }
            Query::IsIdle => Event::Answer(self.queue.is_idle(self.now)),
            Query::IsWaiting => Event::Answer(self.sleeping),
            Query::IsActive(slot) => Event::Answer(item(slot)?.active),
            Query::IsInMode(slot, modes) => Event::Answer(item(slot)?.is_in(modes)),
            Query::IsRaised(signal) => Event::Answer(self.signals[signal].is_some()),
            Query::Date(slot) => {
                item(slot).map(|timer| Event::Date(timer.date.filter(|_| timer.active)))?
            }
            Query::CurrentMode => Event::CurrentMode(self.runs.last().map(|run| run.mode)),
        })
    }

    fn request(&mut self, request: Request) {
        match request {
            Request::Send { handler, when, count } => {
                if let Some(id) = self.sender(handler) {
                    for _ in 0..count {
                        self.send(handler, Some(id), when);
                    }
                }
            }
            Request::SendLatest { handler, when } => {
                if let Some(id) = self.sender(handler) {
                    self.send_latest(handler, id, when);
                }
            }
            Request::Post { closure, when } => self.send(closure, None, when),
            Request::CancelTicket { age } => {
                if let Some(&number) = self.tickets.iter().rev().nth(age) {
                    let found = self.cancel_messages(|message| message.number == number) > 0;
                    self.reach(if found { Case::TicketCancels } else { Case::TicketIsLate });
                    self.log(Event::Answer(found));
                }
            }
            Request::RemoveLater(slot, topic) => self.with(slot, |model, id| {
                model.cancel_messages(selects(id, topic));
            }),
            Request::Perform { closure, modes, form } => {
                self.sends += 1;
                if self.quitting {
                    self.log(Event::Refused { number: self.sends, reason: Reason::Quitting });
                } else {
                    self.blocks.push(Block { number: self.sends, closure, modes, form });
                }
            }
            Request::Raise { signal, form } => {
                self.signals[signal] = self.signals[signal].max(Some(form));
            }
            Request::Wake => self.wake(),
            Request::Stop => match self.runs.last_mut() {
                Some(run) => {
                    run.stopped = true;
                    self.wake();
                }
                None => self.reach(Case::StopWithoutRun),
            },
            Request::Quit => self.quit(|model| {
                model.reach_if(model.queue.messages().count() > 0, Case::QuitDropsMessages);
                model.queue.clear();
            }),
            Request::QuitSafely => self.quit(|model| {
                model.queue.remove(|message| !message.is_due(model.now));
                model.reach_if(model.queue.messages().count() > 0, Case::QuitSafelyKeepsMessages);
            }),
        }
    }

    /// The last handler created from the slot. Its sender outlives its guard.
    fn sender(&self, slot: Slot) -> Option<Id> {
        self.items.iter().rposition(|item| item.slot == slot)
    }

    fn send(&mut self, slot: Slot, handler: Option<Id>, when: WhenSpec) {
        self.enqueue(slot, handler, when, false);
    }

    fn enqueue(&mut self, slot: Slot, handler: Option<Id>, when: WhenSpec, is_admitted: bool) {
        self.sends += 1;
        let number = self.sends;
        if let Some(reason) = self.refusal(handler).filter(|_| !is_admitted) {
            self.reach_if(reason == Reason::Full, Case::FullHandlerRefuses);
            self.reach_if(reason == Reason::HandlerGone, Case::DroppedHandlerRefuses);
            return self.log(Event::Refused { number, reason });
        }
        let place = match when.timing {
            Timing::Front => Place::Front,
            Timing::Now => Place::At(self.now),
            Timing::After(delay) => Place::At(self.now + delay),
            Timing::At(offset) => Place::At(self.now.saturating_add_signed(offset)),
        };
        let asynchronous = when.asynchronous
            || matches!(self.specs[slot].kind, Kind::Handler { asynchronous: true, .. });
        self.queue.send(Message { number, rank: number, place, asynchronous, slot, handler });
        self.tickets.push(number);
    }

    fn send_latest(&mut self, slot: Slot, handler: Id, when: WhenSpec) {
        let previous = self.items[handler].latest;
        let is_previous = |message: Message| Some(message.number) == previous;
        // A refused message replaces nothing, and a full handler accepts a replacement.
        let replaces = !self.quitting && self.queue.messages().any(is_previous);
        self.enqueue(slot, Some(handler), when, replaces);
        if let Some(previous) = previous.filter(|_| replaces) {
            let is_now = matches!(when.timing, Timing::Now | Timing::After(0));
            let keeps_place = is_now && self.queue.keep_place(previous, self.sends, self.now);
            self.reach_if(keeps_place, Case::LatestKeepsPlace);
            self.reach(Case::LatestReplacesPending);
            self.cancel_messages(is_previous);
        }
        self.items[handler].latest = Some(self.sends);
    }

    fn refusal(&self, handler: Option<Id>) -> Option<Reason> {
        if self.quitting {
            return Some(Reason::Quitting);
        }
        let item = &self.items[handler?];
        let pending = || self.queue.messages().filter(|message| message.handler == handler).count();
        match item.kind {
            _ if !item.active => Some(Reason::HandlerGone),
            Kind::Handler { capacity: Some(room), .. } if pending() >= room => Some(Reason::Full),
            _ => None,
        }
    }

    /// Removes the messages that match, and counts them.
    pub fn cancel_messages(&mut self, matches: impl Fn(Message) -> bool) -> usize {
        let removed = self.queue.remove(matches);
        if removed > 0 {
            self.note_lost_work(Self::is_common);
        }
        removed
    }

    fn remove_barrier(&mut self, index: usize) {
        if index < self.barriers.len() {
            let found = self.queue.remove_barrier(self.barriers.remove(index));
            self.runs.iter_mut().for_each(|run| run.lost_barrier |= found);
            self.log(Event::Answer(found));
        }
    }

    fn wake(&mut self) {
        self.wake_flag |= self.runs.last().is_some_and(|run| run.listening);
    }

    fn quit(&mut self, drop_messages: impl FnOnce(&mut Self)) {
        if self.refuses_quit {
            self.reach(Case::QuitRefused);
        } else if !self.quitting {
            self.quitting = true;
            drop_messages(self);
        }
        self.log(Event::Answer(!self.refuses_quit));
    }
}

fn selects(handler: Id, topic: Topic) -> impl Fn(Message) -> bool {
    move |message| message.handler == Some(handler) && topic.covers(message.number)
}
