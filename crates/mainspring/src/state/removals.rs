//! The unfinished removals of one handler.
//!
//! They are done in rounds. A round visits each message once, and tries on it all the predicates
//! that were here when the round began. So the longer a round takes, the more the next gets done.
//! A message that is to be dispatched before the round reaches it is tested out of turn.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::base::Allowance;
use crate::shared::Predicate;
use crate::storage::Payload;

struct Removal {
    /// It covers the messages with a lower serial.
    before: u64,
    predicate: Box<Predicate>,
}

#[derive(Default)]
pub(crate) struct Removals {
    /// Oldest first.
    list: VecDeque<Removal>,
    /// How many have been finished and have left the list.
    finished: usize,
    /// How many of the first in the list belong to this round.
    round_len: usize,
    /// The round has been through the messages with a lower serial.
    swept_to: u64,
    /// By serial, messages that have passed more than the round has tried, and how many removals
    /// that is, counting the finished ones.
    passed: BTreeMap<u64, usize>,
}

impl Removals {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn push(&mut self, before: u64, predicate: Box<Predicate>) {
        self.list.push_back(Removal { before, predicate });
    }

    pub(crate) fn append(&mut self, mut later: Self) {
        self.list.append(&mut later.list);
    }

    /// The serials that the round has yet to visit. It begins a round if there is none.
    pub(crate) fn unswept(&mut self) -> Range<u64> {
        if self.round_len == 0 {
            (self.round_len, self.swept_to) = (self.list.len(), 0);
            self.passed.retain(|_, passed| *passed > self.finished);
        }
        self.swept_to..self.round_len.checked_sub(1).map_or(0, |last| self.list[last].before)
    }

    pub(crate) fn mark_swept(&mut self, serial: u64) {
        self.swept_to = serial.saturating_add(1);
    }

    /// Takes out a predicate of a round that has visited every message, to be dropped.
    pub(crate) fn pop_finished(&mut self) -> Option<Box<Predicate>> {
        self.round_len = self.round_len.checked_sub(1)?;
        self.finished += 1;
        self.list.pop_front().map(|removal| removal.predicate)
    }

    /// The positions of the removals that cover this message and have not been tried on it.
    pub(crate) fn untried(&self, serial: u64) -> Range<usize> {
        let covering = self.list.partition_point(|removal| removal.before <= serial);
        let swept = if serial < self.swept_to { self.round_len } else { 0 };
        let passed = self.passed.get(&serial).map_or(0, |all| all.saturating_sub(self.finished));
        covering.max(swept).max(passed)..self.list.len()
    }

    pub(crate) fn untried_in_round(&self, serial: u64) -> Range<usize> {
        self.untried(serial).start..self.round_len
    }

    /// Tries these removals on a message for as long as there is time. Says whether one matched,
    /// and leaves in `untried` those that it did not get to.
    pub(crate) fn matches(
        &mut self,
        untried: &mut Range<usize>,
        payload: &mut Payload,
        allowance: &mut Allowance<'_>,
    ) -> bool {
        for Removal { predicate, .. } in self.list.range_mut(untried.clone()) {
            if !allowance.take() {
                break;
            }
            // One that panics would panic again at the next message.
            let mut predicate = scopeguard::guard(predicate, |it| *it = Box::new(|_| false));
            let is_match = predicate(payload);
            scopeguard::ScopeGuard::into_inner(predicate);
            if is_match {
                return true;
            }
            untried.start += 1;
        }
        false
    }

    /// Notes that a message has passed the removals before this position.
    pub(crate) fn mark_passed(&mut self, serial: u64, position: usize) {
        self.passed.insert(serial, self.finished + position);
    }
}
