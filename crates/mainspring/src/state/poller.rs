//! The backend, and what is kept from one poll to the next.

use std::cell::Cell;

use crate::backend::{Backend, Event};

pub(crate) struct Poller {
    pub(crate) backend: Box<dyn Backend>,
    spare_events: Cell<Vec<Event>>,
    served: Cell<u64>,
    /// Whether any descriptor has ever been urgent. Until then the order of events needs no care.
    pub(crate) has_urgent: Cell<bool>,
    /// Whether more descriptors were ready at the last poll than there was time for.
    pub(crate) is_flooded: Cell<bool>,
}

impl Poller {
    pub(crate) fn new(backend: Box<dyn Backend>) -> Self {
        Self {
            backend,
            spare_events: Cell::default(),
            served: Cell::new(0),
            has_urgent: Cell::new(false),
            is_flooded: Cell::new(false),
        }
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

    /// The last number from [`Poller::count_served`]. It tells whether a callback came after a poll.
    pub(crate) fn served(&self) -> u64 {
        self.served.get()
    }

    /// Numbers a descriptor callback, or a new descriptor, which thus joins the end of the line.
    pub(crate) fn count_served(&self) -> u64 {
        self.served.update(|count| count + 1);
        self.served.get()
    }
}
