//! The handlers of a loop, and which messages are pending for each.

use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use slab::Slab;

use super::chunked::ChunkedDeque;
use super::entry::Entry;
use crate::base::{Context, HandlerId, Label, Origin};
use crate::shared::{Capacity, CapacityWaiters};
use crate::storage::{Payload, SlotId, Store, Ticket};

pub(crate) type HandlerCallback = Rc<HandlerCode<dyn Fn(&mut Context<'_>, &mut Payload)>>;

pub(crate) struct HandlerCode<F: ?Sized> {
    /// The line that made the handler.
    pub(crate) origin: Origin,
    pub(crate) call: F,
}

struct HandlerState {
    /// Absent once the handler is closed.
    callback: Option<HandlerCallback>,
    capacity: Option<Arc<Capacity>>,
    /// Every pending message with its serial, oldest first, among some that have left.
    sent: ChunkedDeque<(u64, Ticket)>,
    /// The entry of its last replaceable message, and that message's own serial.
    latest: Option<(Entry, u64)>,
    pending: usize,
    has_senders: bool,
}

impl HandlerState {
    /// Forgets a chunk's worth of the messages that have left.
    #[cold]
    fn sweep(&mut self, store: &Store) {
        if !self.sent.is_sweeping() {
            self.sent.start_sweep();
        }
        self.sent.sweep_chunk(|&(_, ticket)| store.holds(ticket));
    }
}

#[derive(Default)]
pub(crate) struct Handlers {
    states: Slab<HandlerState>,
}

impl Handlers {
    pub(crate) fn add(&mut self, capacity: Option<Arc<Capacity>>) -> HandlerId {
        assert!(self.states.len() < Label::MAX_HANDLERS, "a loop has fewer than 2^24 handlers");
        // It stands in while the callback is built with its own sender. No run can call it.
        let call = |_: &mut Context<'_>, _: &mut Payload| {};
        let callback =
            Some(Rc::new(HandlerCode { origin: Location::caller(), call }) as HandlerCallback);
        let state = HandlerState {
            callback,
            capacity,
            sent: ChunkedDeque::default(),
            latest: None,
            pending: 0,
            has_senders: true,
        };
        HandlerId(self.states.insert(state))
    }

    /// Sets the callback, or closes the handler given none. Returns the old one, to be dropped.
    pub(crate) fn replace_callback(
        &mut self,
        handler: HandlerId,
        callback: Option<HandlerCallback>,
    ) -> Option<HandlerCallback> {
        std::mem::replace(&mut self.states[handler.0].callback, callback)
    }

    #[inline]
    pub(super) fn callback(&self, handler: HandlerId) -> Option<HandlerCallback> {
        self.states[handler.0].callback.clone()
    }

    pub(crate) fn pending(&self, handler: HandlerId) -> usize {
        self.states[handler.0].pending
    }

    pub(super) fn latest_mut(&mut self, handler: HandlerId) -> &mut Option<(Entry, u64)> {
        &mut self.states[handler.0].latest
    }

    /// What was sent to the handler from `serial` on, with each one's serial.
    pub(crate) fn sent_from(
        &self,
        handler: HandlerId,
        serial: u64,
    ) -> impl Iterator<Item = (u64, Ticket)> {
        self.states.get(handler.0).into_iter().flat_map(move |HandlerState { sent, .. }| {
            sent.iter_from(move |&(sent, _)| sent < serial).copied()
        })
    }

    /// Counts a new message, and says whether the handler is still open.
    #[inline]
    pub(super) fn arrived(&mut self, handler: HandlerId, serial: u64, ticket: Ticket) -> bool {
        let state = &mut self.states[handler.0];
        state.sent.push_back((serial, ticket));
        state.pending += 1;
        state.callback.is_some()
    }

    /// Counts a message out. If that ends the handler, its callback is returned to be dropped.
    #[inline]
    pub(super) fn left(
        &mut self,
        handler: HandlerId,
        slot: SlotId,
        store: &Store,
        waiters: &CapacityWaiters,
    ) -> Option<HandlerCallback> {
        let state = &mut self.states[handler.0];
        state.pending -= 1;
        state.sent.pop_front_if(|(_, oldest)| oldest.slot == slot);
        if state.sent.is_sweeping() || state.sent.len() > 2 * state.pending + 16 {
            state.sweep(store);
        }
        if let Some(capacity) = &state.capacity {
            capacity.release(waiters);
        }
        self.remove_if_unreachable(handler)
    }

    /// Notes that the last sender is gone. Returns what [`Handlers::left`] does.
    pub(crate) fn abandon(&mut self, handler: HandlerId) -> Option<HandlerCallback> {
        self.states[handler.0].has_senders = false;
        self.remove_if_unreachable(handler)
    }

    #[inline]
    fn remove_if_unreachable(&mut self, handler: HandlerId) -> Option<HandlerCallback> {
        let state = &self.states[handler.0];
        if state.has_senders || state.pending > 0 {
            return None;
        }
        self.states.remove(handler.0).callback
    }
}
