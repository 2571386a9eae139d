//! The loop's view of its slots: which are free, and which hold a message.

use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::sync::Arc;

use super::inbox::Inbox;
use super::payload::Payload;
use super::reader::Reader;
use super::segment::{
    ALL_SLOTS, LAST_VERSION, Lease, Message, SLOTS, Segment, Slot, SlotId, Ticket, ones,
};
use super::send::{SendPayload, SendProof};
use super::send_info::SendInfo;
use crate::base::sync::backoff;
use crate::base::{Label, Time};

/// A segment is leased again once this many of its slots are free, which bounds both the number of
/// leases and the space that a few long-lived messages can pin.
const SLOTS_WORTH_A_LEASE: u8 = SLOTS.div_ceil(4) as u8;
/// How many unused segments are kept for the next burst: 400 KB.
const KEPT_SEGMENTS: usize = 96;
/// How many segments one [`Store::trim`] frees at most, so that it stays short.
const TRIM_STEP: usize = 256;

/// A segment and, as masks, the state of its slots. Those in no mask are leased or used up.
struct SegmentState {
    segment: Arc<Segment>,
    /// A copy of the segment's, which saves a cancel one miss of the cache.
    serial: NonZeroU64,
    free: u64,
    /// It includes the store's own lease, whose slots have no label until they are filled.
    held: u64,
    /// Emptied, but still named by an entry of a queue.
    tombstones: u64,
    /// Tombstones that are out of versions. Discarding one need not touch its slot to find out.
    used_up: u64,
    free_count: u8,
}

impl SegmentState {
    /// Says whether the segment has just become worth a lease, or wholly free.
    #[inline(always)]
    fn free(&mut self, id: SlotId) -> bool {
        self.free |= id.bit();
        self.free_count += 1;
        self.free_count == SLOTS_WORTH_A_LEASE || self.free == ALL_SLOTS
    }

    /// Ends a held slot's message, and moves its message into `blank`. Returns its label, its
    /// version, and whether it was still pending: another thread may have withdrawn it.
    #[inline(always)]
    fn empty(&mut self, id: SlotId, blank: &mut Message) -> (Label, u32, bool) {
        assert!(self.held & id.bit() != 0, "only a held slot is emptied");
        let slot = &self.segment.slots[id.offset()];
        let label = slot.take_label().expect("only a filled slot is emptied");
        self.held ^= id.bit();
        let version = slot.version_in_use();
        let was_pending = slot.try_end(version);
        // SAFETY: the slot was held until this call.
        unsafe { slot.move_message(blank) };
        (label, version, was_pending)
    }
}

#[derive(Default)]
struct Segments {
    by_index: Vec<Option<SegmentState>>,
    /// The segments that are worth a lease.
    leasable: Vec<usize>,
    /// How many of them are wholly free.
    unused: usize,
}

impl Segments {
    #[inline]
    fn of(&mut self, slot: SlotId) -> &mut SegmentState {
        self.by_index[slot.segment()].as_mut().expect("a queued slot's segment is kept")
    }

    /// The state of `segment`, which a sender may have made.
    #[inline]
    fn adopt(&mut self, segment: &Arc<Segment>) -> &mut SegmentState {
        let index = segment.index();
        if index >= self.by_index.len() {
            self.by_index.resize_with(index + 1, || None);
        }
        let new = || SegmentState {
            segment: segment.clone(),
            serial: segment.serial,
            free: 0,
            held: 0,
            tombstones: 0,
            used_up: 0,
            free_count: 0,
        };
        self.by_index[index].get_or_insert_with(new)
    }

    fn lease(&mut self) -> Option<Lease> {
        let state = self.by_index[self.leasable.pop()?].as_mut()?;
        self.unused -= usize::from(state.free == ALL_SLOTS);
        state.free_count = 0;
        Some(Lease { segment: state.segment.clone(), slots: std::mem::take(&mut state.free) })
    }

    /// A lease for the store itself.
    #[cold]
    fn own_lease(&mut self, inbox: &Inbox) -> Lease {
        let lease = self.lease().unwrap_or_else(|| {
            let segment = Segment::new();
            inbox.locked.lock().register(segment)
        });
        self.adopt(&lease.segment).held |= lease.slots;
        lease
    }

    fn give_back(&mut self, lease: Lease) {
        let (state, count) = (self.adopt(&lease.segment), lease.slots.count_ones() as u8);
        state.free |= lease.slots;
        state.free_count += count;
        self.note_freed(lease.segment.index(), count);
    }

    /// Lists a segment by what it is now that `count` more of its slots are free.
    #[cold]
    fn note_freed(&mut self, index: usize, count: u8) {
        let state = self.by_index[index].as_ref().expect("it has just freed a slot");
        self.unused += usize::from(state.free == ALL_SLOTS);
        if state.free_count >= SLOTS_WORTH_A_LEASE && state.free_count - count < SLOTS_WORTH_A_LEASE
        {
            self.leasable.push(index);
        }
    }
}

/// Owns every message that has reached the loop. No method but `drop` drops one.
pub(crate) struct Store {
    segments: Segments,
    /// The slots for local posts.
    lease: Lease,
    reader: Reader,
    /// For rule 3.
    not_send: PhantomData<*mut ()>,
}

impl Store {
    pub(crate) fn new() -> Self {
        let (mut segments, reader) = (Segments::default(), Reader::new());
        let lease = segments.own_lease(reader.inbox());
        Self { segments, lease, reader, not_send: PhantomData }
    }

    #[inline]
    pub(crate) fn inbox(&self) -> &Arc<Inbox> {
        self.reader.inbox()
    }

    pub(crate) fn send_proof<T: 'static>(&self) -> SendProof<T> {
        SendProof::new(self.inbox().clone())
    }

    /// Packs a value that need not be `Send`, for this store's own inbox.
    pub(crate) fn pack(&self, payload: Payload) -> SendPayload<'_> {
        SendPayload::local(payload, self.inbox())
    }

    /// Holds a slot for a message from this thread, and returns its blank message to be written.
    #[inline(always)]
    pub(crate) fn put(&mut self, label: Label) -> (Ticket, &mut Message) {
        if self.lease.slots == 0 {
            self.lease = self.segments.own_lease(self.reader.inbox());
        }
        let lease = &mut self.lease;
        let offset = lease.slots.trailing_zeros() as usize % SLOTS;
        lease.slots &= lease.slots - 1;
        let ticket = lease.segment.next_ticket(offset);
        let slot = &lease.segment.slots[offset];
        slot.publish(ticket, label);
        // SAFETY: the slot is held, and the store stays borrowed for as long as its message.
        (ticket, unsafe { &mut *slot.message() })
    }

    /// Whether [`Store::receive`] may find something.
    #[inline]
    pub(crate) fn has_unreceived(&self) -> bool {
        self.reader.has_unreceived()
    }

    /// Whether a local post has nothing to take in, to refuse or to wake.
    #[inline]
    pub(crate) fn is_undisturbed(&self) -> bool {
        self.reader.is_undisturbed()
    }

    /// Whether a sender was still writing at the last [`Store::receive`].
    pub(crate) fn awaits_sender(&self) -> bool {
        self.reader.has_gap()
    }

    /// Holds each message that has been published, and shows it in order, with its date if any.
    /// Returns false if it stopped after `node_limit` nodes.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        node_limit: usize,
        mut deliver: impl FnMut(Ticket, Label, Option<Time>),
    ) -> bool {
        self.refill_nodes(node_limit);
        self.reader.receive(node_limit, |segment, offset, label, date| {
            self.segments.adopt(segment).held |= 1 << offset;
            deliver(segment.current_ticket(offset), label, date);
        })
    }

    /// Frees a held slot. See [`SegmentState::empty`] for the rest.
    #[inline(always)]
    pub(crate) fn take(&mut self, id: SlotId, blank: &mut Message) -> (Label, bool) {
        let state = self.segments.of(id);
        let (label, version, was_pending) = state.empty(id, blank);
        // A slot that is out of versions is never used again, so that no old ticket can match.
        if version < LAST_VERSION && state.free(id) {
            self.segments.note_freed(id.segment(), 1);
        }
        (label, was_pending)
    }

    /// The slot of the ticket's message, if that is still here, pending or withdrawn.
    #[inline]
    fn held_slot(&self, ticket: Ticket) -> Option<&Slot> {
        let state = self.segments.by_index.get(ticket.slot.segment())?.as_ref()?;
        if state.serial != ticket.segment_serial || state.held & ticket.slot.bit() == 0 {
            return None;
        }
        let slot = &state.segment.slots[ticket.slot.offset()];
        (slot.version().wrapping_sub(ticket.version) <= 1 && slot.label().is_some()).then_some(slot)
    }

    pub(crate) fn holds(&self, ticket: Ticket) -> bool {
        self.held_slot(ticket).is_some()
    }

    /// Whether a queued slot is no tombstone.
    pub(crate) fn is_held(&self, id: SlotId) -> bool {
        self.segments.by_index[id.segment()]
            .as_ref()
            .is_some_and(|state| state.held & id.bit() != 0)
    }

    /// The ticket of a slot's message, or none for a tombstone.
    pub(crate) fn ticket_of(&mut self, id: SlotId) -> Option<Ticket> {
        let state = self.segments.of(id);
        (state.held & id.bit() != 0).then(|| state.segment.current_ticket(id.offset()))
    }

    /// The label of a queued slot, or none for a tombstone.
    pub(crate) fn label_of(&mut self, id: SlotId) -> Option<Label> {
        self.segments.of(id).segment.slots[id.offset()].label()
    }

    /// Empties the slot of the ticket's message, leaving a tombstone for its queue to discard.
    /// Otherwise it is like [`Store::take`].
    #[inline]
    pub(crate) fn remove(&mut self, ticket: Ticket, blank: &mut Message) -> Option<(Label, bool)> {
        self.held_slot(ticket)?;
        let state = self.segments.of(ticket.slot);
        state.tombstones |= ticket.slot.bit();
        let (label, version, was_pending) = state.empty(ticket.slot, blank);
        if version >= LAST_VERSION {
            state.used_up |= ticket.slot.bit();
        }
        Some((label, was_pending))
    }

    /// Frees the slot if it is a tombstone, and says whether it was.
    #[inline]
    pub(crate) fn discard_if_tombstone(&mut self, id: SlotId) -> bool {
        let state = self.segments.of(id);
        let is_tombstone = state.tombstones & id.bit() != 0;
        if is_tombstone {
            state.tombstones &= !id.bit();
            if state.used_up & id.bit() == 0 && state.free(id) {
                self.segments.note_freed(id.segment(), 1);
            }
        }
        is_tombstone
    }

    /// Makes sure that a queued slot's message never runs. Returns its ticket if it was pending.
    pub(crate) fn withdraw(&mut self, id: SlotId) -> Option<Ticket> {
        let ticket = self.ticket_of(id)?;
        self.segments.of(id).segment.slots[id.offset()].try_end(ticket.version).then_some(ticket)
    }

    /// The message of the ticket's message, if that is pending.
    pub(crate) fn message(&mut self, ticket: Ticket) -> Option<&mut Message> {
        let slot = self.held_slot(ticket).filter(|slot| slot.version() == ticket.version)?;
        // SAFETY: the slot is held, and the store stays borrowed for as long as its message.
        Some(unsafe { &mut *slot.message() })
    }

    #[inline(always)]
    pub(crate) fn set_send_info(&mut self, ticket: Ticket, send_info: SendInfo) {
        let segment = &self.segments.of(ticket.slot).segment;
        segment.send_infos.write(ticket.slot.offset(), ticket.version, send_info);
    }

    /// The info of the slot's message, or of its last one until the slot is leased again.
    #[inline(always)]
    pub(crate) fn send_info(&mut self, id: SlotId) -> SendInfo {
        let segment = &self.segments.of(id).segment;
        segment.send_infos.read(id.offset(), segment.slots[id.offset()].version_in_use())
    }

    /// Starts to fetch a queued slot that will be taken soon.
    #[inline]
    pub(crate) fn prefetch(&mut self, id: SlotId) {
        self.segments.of(id).segment.slots[id.offset()].prefetch();
    }

    /// Offers free slots to senders. Returns false if it stopped after `node_limit` nodes.
    #[inline]
    pub(crate) fn refill_nodes(&mut self, node_limit: usize) -> bool {
        self.reader.refill_nodes(node_limit, || self.segments.lease())
    }

    /// Whether more memory is free than is worth keeping.
    pub(crate) fn has_surplus(&self) -> bool {
        self.segments.unused > KEPT_SEGMENTS || self.reader.has_surplus()
    }

    /// Frees a part of the surplus. Returns false if a sender was in the way.
    pub(crate) fn trim(&mut self) -> bool {
        if !self.reader.trim(TRIM_STEP, |lease| self.segments.give_back(lease)) {
            return false;
        }
        let Segments { by_index, leasable, unused } = &mut self.segments;
        let Some(mut locked) = self.reader.inbox().locked.try_lock() else { return false };
        let surplus = unused.saturating_sub(KEPT_SEGMENTS).min(TRIM_STEP);
        let release = |&mut index: &mut usize| {
            by_index[index].take_if(|state| state.free == ALL_SLOTS).is_some()
        };
        for index in leasable.extract_if(.., release).take(surplus) {
            locked.segments.remove(index);
            *unused -= 1;
        }
        true
    }

    /// Announces a sleep, unless something is unreceived or somebody notified the loop.
    pub(crate) fn park(&self) -> bool {
        self.reader.park()
    }

    pub(crate) fn unpark(&self) {
        self.reader.unpark();
    }

    /// Refuses every later send as gone.
    pub(crate) fn disconnect(&mut self) {
        self.reader.disconnect();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.disconnect();
        self.receive(usize::MAX, |_, _, _| {});
        while self.awaits_sender() {
            backoff();
            self.receive(usize::MAX, |_, _, _| {});
        }
        if self.lease.slots != 0 {
            self.segments.adopt(&self.lease.segment).held &= !self.lease.slots;
        }
        // Gathered first, so that one destructor's panic does not leak the other messages.
        let mut messages = Vec::new();
        for state in self.segments.by_index.iter_mut().flatten() {
            for offset in ones(state.held) {
                let mut message = Message::BLANK;
                state.empty(state.segment.current_ticket(offset).slot, &mut message);
                messages.push(message);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::base::{Lane, Place};

    #[test]
    fn no_ticket_is_issued_twice_even_when_versions_run_out() {
        let mut store = Store::new();
        let mut issued = HashSet::new();
        for _ in 0..2 * SLOTS * LAST_VERSION as usize {
            let (ticket, _) = store.put(Label::new(Place::Back, Lane::Synchronous));
            assert!(ticket.version <= LAST_VERSION && issued.insert(ticket));
            if issued.len() % 3 == 0 {
                store.remove(ticket, &mut { Message::BLANK });
                store.discard_if_tombstone(ticket.slot);
            } else {
                store.take(ticket.slot, &mut { Message::BLANK });
            }
        }
    }
}
