//! The backend, and what is kept from one poll to the next.

use std::cell::Cell;

use crate::backend::{Backend, Event};

pub(crate) struct Poller {
    pub(crate) backend: Box<dyn Backend>,
    spare_events: Cell<Vec<Event>>,
    served: Cell<u64>,
}

impl Poller {
    pub(crate) fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, spare_events: Cell::default(), served: Cell::new(0) }
    }

    /// An empty list, to be given back with [`Poller::recycle_events`].
    #[inline]
    pub(crate) fn take_events(&self) -> Vec<Event> {
        self.spare_events.take()
    }

    #[inline]
    pub(crate) fn recycle_events(&self, mut events: Vec<Event>) {
        events.clear();
        self.spare_events.set(events);
    }

    /// How many descriptor callbacks there have been. It tells whether one came after a poll.
    pub(crate) fn served(&self) -> u64 {
        self.served.get()
    }

    /// Counts a descriptor callback, and returns its number.
    pub(crate) fn count_served(&self) -> u64 {
        self.served.update(|count| count + 1);
        self.served.get()
    }
}
