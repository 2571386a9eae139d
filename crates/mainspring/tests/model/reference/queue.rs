//! Android's message queue: one list, in order of time.

use super::items::Id;
use crate::program::{Micros, Slot};

/// A place in the queue. The front sorts before every time, and is always due.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Front,
    At(Micros),
}

#[derive(Clone, Copy)]
pub struct Message {
    pub number: usize,
    /// Its number, or that of the message whose place it has kept.
    pub rank: usize,
    pub place: Place,
    pub asynchronous: bool,
    pub slot: Slot,
    /// A posted closure has none.
    pub handler: Option<Id>,
}

impl Message {
    pub fn is_due(&self, now: Micros) -> bool {
        self.place <= Place::At(now)
    }
}

enum Entry {
    Message(Message),
    Barrier { id: usize, time: Micros },
}

impl Entry {
    fn place(&self) -> Place {
        match *self {
            Self::Message(message) => message.place,
            Self::Barrier { time, .. } => Place::At(time),
        }
    }

    fn message(&self) -> Option<Message> {
        match *self {
            Self::Message(message) => Some(message),
            Self::Barrier { .. } => None,
        }
    }
}

#[derive(Default)]
pub struct Queue {
    entries: Vec<Entry>,
    barriers_posted: usize,
}

impl Queue {
    pub fn send(&mut self, message: Message) {
        self.insert(Entry::Message(message));
    }

    /// Moves the message `new` to where `old` is, if that is due. Says whether it was.
    pub fn keep_place(&mut self, old: usize, new: usize, now: Micros) -> bool {
        let find = |number| self.messages().find(|message| message.number == number);
        let (Some(old), Some(new)) = (find(old).filter(|old| old.is_due(now)), find(new)) else {
            return false;
        };
        self.take(new.number);
        let is_old = |entry: &Entry| entry.message().is_some_and(|it| it.number == old.number);
        let index = self.entries.iter().position(is_old).expect("it has just been found");
        self.entries
            .insert(index, Entry::Message(Message { place: old.place, rank: old.rank, ..new }));
        true
    }

    pub fn post_barrier(&mut self, now: Micros) -> usize {
        self.barriers_posted += 1;
        self.insert(Entry::Barrier { id: self.barriers_posted, time: now });
        self.barriers_posted
    }

    fn insert(&mut self, entry: Entry) {
        let index = match entry.place() {
            Place::Front => 0,
            place => self.entries.partition_point(|queued| queued.place() <= place),
        };
        self.entries.insert(index, entry);
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        self.entries.iter().filter_map(Entry::message)
    }

    /// The messages that no barrier holds, in order. The first is the candidate.
    pub fn unheld(&self) -> impl Iterator<Item = Message> {
        let mut behind_barrier = false;
        self.entries.iter().filter_map(move |entry| {
            behind_barrier |= entry.message().is_none();
            entry.message().filter(|message| message.asynchronous || !behind_barrier)
        })
    }

    pub fn has_barrier(&self) -> bool {
        self.entries.iter().any(|entry| entry.message().is_none())
    }

    pub fn starts_with_barrier(&self) -> bool {
        matches!(self.entries.first(), Some(Entry::Barrier { .. }))
    }

    pub fn is_idle(&self, now: Micros) -> bool {
        self.entries.first().is_none_or(|first| first.place() > Place::At(now))
    }

    /// Takes a message out, and says whether it was there.
    pub fn take(&mut self, number: usize) -> bool {
        self.take_entry(|entry| entry.message().is_some_and(|message| message.number == number))
    }

    pub fn remove_barrier(&mut self, barrier: usize) -> bool {
        self.take_entry(|entry| matches!(entry, Entry::Barrier { id, .. } if *id == barrier))
    }

    fn take_entry(&mut self, matches: impl Fn(&Entry) -> bool) -> bool {
        self.entries.iter().position(matches).map(|index| self.entries.remove(index)).is_some()
    }

    /// Removes the messages that match, and counts them.
    pub fn remove(&mut self, matches: impl Fn(Message) -> bool) -> usize {
        let before = self.entries.len();
        self.entries.retain(|entry| !entry.message().is_some_and(&matches));
        before - self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
