//! The order of messages and barriers. It knows slots only by their ids.
//!
//! Android keeps one sorted list. Here that list is split by what is cheap for each part: a stack
//! for the front, a plain queue for what is due when sent, and a wheel for the rest.

use std::collections::VecDeque;

use super::entry::{Entry, capacity_for};
use super::wheel::Wheel;
use crate::base::{Label, Place, Time};
use crate::storage::SlotId;

/// The messages of one kind, synchronous or asynchronous.
#[derive(Default)]
struct Lane {
    immediate: VecDeque<Entry>,
    timed: Wheel,
}

impl Lane {
    #[inline]
    fn first(&self, lane: usize) -> Option<(Entry, Head)> {
        match (self.immediate.front(), self.timed.first()) {
            (Some(immediate), Some(timed)) if timed < immediate => {
                Some((*timed, Head::Timed(lane)))
            }
            (Some(immediate), _) => Some((*immediate, Head::Immediate(lane))),
            (None, timed) => timed.map(|timed| (*timed, Head::Timed(lane))),
        }
    }
}

/// The part that an entry is the first of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Head {
    Front,
    Immediate(usize),
    Timed(usize),
}

const SYNCHRONOUS: usize = 0;
const ASYNCHRONOUS: usize = 1;

#[derive(Default)]
pub(super) struct Order {
    front: Vec<Entry>,
    lanes: [Lane; 2],
    barriers: VecDeque<Entry>,
}

impl Order {
    /// The dates of immediate messages and barriers must not decrease from call to call.
    ///
    /// The entry is built where it goes, since a copy of a fresh one stalls the processor.
    #[inline(always)]
    pub(super) fn insert(&mut self, label: Label, entry: impl Fn() -> Entry, now: Time) {
        let lane = &mut self.lanes[usize::from(label.is_asynchronous())];
        match label.place() {
            Place::Back | Place::DatedBack => lane.immediate.push_back(entry()),
            Place::Timed => lane.timed.push(entry(), now),
            Place::Front => self.front.push(entry()),
            Place::Barrier => self.barriers.push_back(entry()),
            Place::Command | Place::Withdrawal => unreachable!("requests are not queued"),
        }
    }

    /// The message that is to run next, whether or not it is due.
    #[inline]
    pub(super) fn candidate(&self) -> Option<(Entry, Head)> {
        if let Some(entry) = self.front.last() {
            return Some((*entry, Head::Front));
        }
        let is_unbarred = |entry: &Entry| self.barriers.front().is_none_or(|first| entry < first);
        let synchronous = self.lanes[SYNCHRONOUS].first(SYNCHRONOUS);
        let synchronous = synchronous.filter(|(entry, _)| is_unbarred(entry));
        match (synchronous, self.lanes[ASYNCHRONOUS].first(ASYNCHRONOUS)) {
            (Some(first), Some(second)) => Some(if first.0 < second.0 { first } else { second }),
            (first, second) => first.or(second),
        }
    }

    /// Whether the candidate was sent before `serial`, or stands ahead of what was.
    pub(super) fn candidate_precedes(&self, serial: u64) -> bool {
        let [synchronous, asynchronous] = self.lanes.each_ref().map(|lane| lane.immediate.front());
        let unbarred =
            synchronous.filter(|&entry| self.barriers.front().is_none_or(|it| entry < it));
        self.candidate().is_some_and(|(next, head)| head == Head::Front || next.serial < serial)
            || unbarred.into_iter().chain(asynchronous).any(|entry| entry.serial < serial)
    }

    /// Takes the candidate if it is an ordinary one: synchronous, immediate, and with nothing but
    /// timed synchronous messages to be compared with.
    #[inline]
    pub(super) fn pop_ordinary(&mut self) -> Option<SlotId> {
        let [lane, other] = &mut self.lanes;
        let rivals = self.front.len() | self.barriers.len() | other.immediate.len();
        let first = lane.immediate.front().filter(|_| rivals == 0)?;
        let precedes = |timed: Option<&Entry>| timed.is_none_or(|timed| first < timed);
        if precedes(lane.timed.first()) && precedes(other.timed.first()) {
            lane.immediate.pop_front().map(|entry| entry.slot)
        } else {
            None
        }
    }

    /// An ordinary entry whose turn is near.
    #[inline]
    pub(super) fn upcoming(&self) -> Option<SlotId> {
        self.lanes[SYNCHRONOUS].immediate.get(8).map(|entry| entry.slot)
    }

    #[inline]
    pub(super) fn pop(&mut self, head: Head) {
        match head {
            Head::Front => _ = self.front.pop(),
            Head::Immediate(lane) => _ = self.lanes[lane].immediate.pop_front(),
            Head::Timed(lane) => self.lanes[lane].timed.pop(),
        }
    }

    pub(super) fn first_barrier(&self) -> Option<Time> {
        self.barriers.front().map(|barrier| barrier.date)
    }

    /// The date of the first timed message, held by a barrier or not.
    #[inline]
    pub(super) fn horizon(&self) -> Time {
        let first = |lane: &Lane| lane.timed.first().map_or(Time::NEVER, |entry| entry.date);
        first(&self.lanes[SYNCHRONOUS]).min(first(&self.lanes[ASYNCHRONOUS]))
    }

    /// Whether a message that no barrier holds passes the test.
    pub(super) fn any_unbarred(&self, mut test: impl FnMut(&Entry) -> bool) -> bool {
        let barrier = self.barriers.front();
        let entries =
            |lane: usize| self.lanes[lane].immediate.iter().chain(self.lanes[lane].timed.iter());
        let synchronous = entries(SYNCHRONOUS).filter(|&entry| barrier.is_none_or(|b| entry < b));
        self.front.iter().chain(synchronous).chain(entries(ASYNCHRONOUS)).any(&mut test)
    }

    /// Up to `limit` entries of each part, and whether a barrier holds each.
    pub(super) fn sample(&self, limit: usize) -> impl Iterator<Item = (&Entry, bool)> {
        let lanes = self.lanes.iter().enumerate().flat_map(move |(index, lane)| {
            let barrier = self.barriers.front().filter(|_| index == SYNCHRONOUS);
            let entries = lane.immediate.iter().take(limit).chain(lane.timed.iter().take(limit));
            entries.map(move |entry| (entry, barrier.is_some_and(|barrier| barrier < entry)))
        });
        self.front.iter().rev().take(limit).map(|entry| (entry, false)).chain(lanes)
    }

    pub(super) fn barriers(&self) -> impl Iterator<Item = &Entry> {
        self.barriers.iter()
    }

    pub(super) fn timed(&self) -> impl Iterator<Item = &Entry> {
        self.lanes.iter().flat_map(|lane| lane.timed.iter())
    }

    pub(super) fn untimed(&self) -> impl Iterator<Item = &Entry> {
        let immediate = self.lanes.iter().flat_map(|lane| &lane.immediate);
        self.front.iter().chain(immediate).chain(&self.barriers)
    }

    /// Drops entries from the head of each part for as long as `discard` says so.
    pub(super) fn discard_heads(&mut self, mut discard: impl FnMut(SlotId) -> bool) {
        while self.front.pop_if(|entry| discard(entry.slot)).is_some() {}
        while self.barriers.pop_front_if(|entry| discard(entry.slot)).is_some() {}
        for lane in &mut self.lanes {
            while lane.immediate.pop_front_if(|entry| discard(entry.slot)).is_some() {}
            while lane.timed.first().is_some_and(|entry| discard(entry.slot)) {
                lane.timed.pop();
            }
        }
    }

    pub(super) fn discard_all(&mut self, mut discard: impl FnMut(SlotId) -> bool) {
        self.front.retain(|entry| !discard(entry.slot));
        self.barriers.retain(|entry| !discard(entry.slot));
        for lane in &mut self.lanes {
            lane.immediate.retain(|entry| !discard(entry.slot));
            lane.timed.retain(|entry| !discard(entry.slot));
        }
    }

    pub(super) fn trim(&mut self) {
        self.front.shrink_to(capacity_for(self.front.len()));
        self.barriers.shrink_to(capacity_for(self.barriers.len()));
        for lane in &mut self.lanes {
            lane.immediate.shrink_to(capacity_for(lane.immediate.len()));
            lane.timed.trim();
        }
    }
}
