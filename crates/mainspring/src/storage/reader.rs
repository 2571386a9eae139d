//! The loop's end of the inbox.

use std::sync::Arc;

use super::inbox::{ADDRESS, CLOSED, FLAGS, Inbox, NOTIFIED, Node, PARKED, UNCLAIMED};
use super::segment::{Lease, SLOTS, Segment, Slot, low_bits, ones};
use crate::base::sync::{AtomicUsize, Mutex, Ordering, Padded};
use crate::base::{Label, Place, Time};

/// How many nodes are kept for reuse: enough for 6,144 messages in flight.
const KEPT_NODES: usize = 96;

/// A node that has entered the tail and is not finished.
struct OpenNode {
    node: *mut Node,
    /// By position, the slots known to be claimed and not yet received.
    unreceived: u64,
}

pub(super) struct Reader {
    inbox: Arc<Inbox>,
    /// The tail, less its flags, up to which claims are known.
    seen: usize,
    /// Whether a known claim is still unreceived.
    has_gap: bool,
    /// Oldest first. The last is the node of `seen`.
    open: Vec<OpenNode>,
    #[expect(clippy::vec_box, reason = "the tail takes a node by its address")]
    empty_nodes: Vec<Box<Node>>,
    /// How many loaded nodes the inbox had at the last look.
    loaded_count: usize,
}

impl Reader {
    pub(super) fn new() -> Self {
        let tail = Node::empty().into_tail();
        let inbox = Inbox {
            tail: Padded(AtomicUsize::new(tail)),
            locked: Mutex::default(),
            nodes_filled: AtomicUsize::new(0),
        };
        Self {
            inbox: Arc::new(inbox),
            seen: tail,
            has_gap: false,
            open: vec![OpenNode { node: Node::at(tail), unreceived: 0 }],
            empty_nodes: Vec::new(),
            loaded_count: 0,
        }
    }

    #[inline]
    pub(super) fn inbox(&self) -> &Arc<Inbox> {
        &self.inbox
    }

    #[inline]
    pub(super) fn has_unreceived(&self) -> bool {
        self.has_gap || self.inbox.tail.load(Ordering::Acquire) & !FLAGS != self.seen
    }

    /// Whether nothing is unreceived, and the inbox is open, awake and not notified.
    #[inline]
    pub(super) fn is_undisturbed(&self) -> bool {
        !self.has_gap && self.inbox.tail.load(Ordering::Acquire) == self.seen
    }

    pub(super) fn has_gap(&self) -> bool {
        self.has_gap
    }

    /// Hands over each published slot once, in the order of the claims. Returns false if it stopped
    /// after `node_limit` nodes.
    ///
    /// An unpublished slot is passed over, since waiting for its sender would invert priorities.
    /// A sender's own order holds all the same: the tail is read first, and whoever claimed a slot
    /// before that had published their earlier ones.
    #[inline]
    pub(super) fn receive(
        &mut self,
        node_limit: usize,
        mut deliver: impl FnMut(&Arc<Segment>, usize, Label, Option<Time>),
    ) -> bool {
        self.note_claims(self.inbox.tail.load(Ordering::Acquire), node_limit);
        let visited = self.open.len().min(node_limit);
        let is_complete = visited == self.open.len();
        self.has_gap = !is_complete;
        for open in &mut self.open[..visited] {
            // SAFETY: by rule 4 an open node lives until this reader lets go of it.
            let node = unsafe { &*open.node };
            let Some(segment) = &node.segment else { continue };
            node.slots(open.unreceived).for_each(Slot::prefetch);
            for position in ones(open.unreceived) {
                let offset = usize::from(node.offsets[position]) % SLOTS;
                if let Some(label) = segment.slots[offset].receive() {
                    open.unreceived &= !(1 << position);
                    // Only if it has one, since the date is on another cache line.
                    let date = matches!(label.place(), Place::DatedBack | Place::Timed)
                        .then(|| Time(node.dates[position].load(Ordering::Relaxed)));
                    deliver(segment, offset, label, date);
                }
            }
            self.has_gap |= open.unreceived != 0;
        }
        if self.open.len() > 1 {
            self.close_finished_nodes(visited);
        }
        is_complete
    }

    /// Marks every slot claimed between `seen` and `tail` as unreceived. It stops early once more
    /// than `node_limit` nodes are open.
    fn note_claims(&mut self, tail: usize, node_limit: usize) {
        if tail & ADDRESS == 0 {
            return;
        }
        while self.open.len() <= node_limit {
            let last = self.open.last_mut().expect("the node of `seen` is open");
            // SAFETY: by rule 4 an open node lives until this reader lets go of it.
            let node = unsafe { &*last.node };
            let is_tail = tail & ADDRESS == self.seen & ADDRESS;
            let unclaimed = if is_tail { tail & UNCLAIMED } else { 0 };
            let claimed = |unclaimed: usize| low_bits(node.len - unclaimed);
            last.unreceived |= claimed(unclaimed) & !claimed(self.seen & UNCLAIMED);
            if is_tail {
                self.seen = tail & !FLAGS;
                return;
            }
            self.seen = node.next.load(Ordering::Acquire);
            self.open.push(OpenNode { node: Node::at(self.seen), unreceived: 0 });
        }
    }

    fn close_finished_nodes(&mut self, visited: usize) {
        let passed = ..visited.min(self.open.len() - 1);
        for finished in self.open.extract_if(passed, |open| open.unreceived == 0) {
            // SAFETY: the tail has left this node and all its slots are received, so by rule 4 it
            // is ours alone. It came from `Node::into_tail`, and is no longer listed.
            let mut node = unsafe { Box::from_raw(finished.node) };
            node.segment = None;
            self.empty_nodes.push(node);
        }
    }

    /// Loads the empty nodes for senders to use. It does not wait for a sender that has the lock.
    /// Returns false if it stopped after `node_limit` nodes.
    #[inline]
    pub(super) fn refill_nodes(
        &mut self,
        node_limit: usize,
        mut lease: impl FnMut() -> Option<Lease>,
    ) -> bool {
        let mut loaded = 0;
        if !self.empty_nodes.is_empty()
            && let Some(mut locked) = self.inbox.locked.try_lock()
        {
            while loaded < node_limit
                && let Some(node) = self.empty_nodes.last_mut()
                && let Some(lease) = lease()
            {
                node.load(lease);
                locked.loaded_nodes.extend(self.empty_nodes.pop());
                loaded += 1;
            }
            self.loaded_count = locked.loaded_nodes.len();
        }
        loaded < node_limit
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.empty_nodes.len() + self.loaded_count > KEPT_NODES
    }

    /// Frees up to `count` surplus nodes, and hands back their leases. Says whether it could.
    pub(super) fn trim(&mut self, count: usize, mut give_back: impl FnMut(Lease)) -> bool {
        let Some(mut locked) = self.inbox.locked.try_lock() else { return false };
        let spare = self.empty_nodes.len() + locked.loaded_nodes.len();
        for _ in 0..spare.saturating_sub(KEPT_NODES).min(count) {
            let node = self.empty_nodes.pop().or_else(|| locked.loaded_nodes.pop());
            node.and_then(|mut node| node.unload()).map(&mut give_back);
        }
        self.loaded_count = locked.loaded_nodes.len();
        if spare <= KEPT_NODES + count {
            locked.loaded_nodes.shrink_to(KEPT_NODES);
            self.empty_nodes.shrink_to(KEPT_NODES);
            self.open.shrink_to(KEPT_NODES);
        }
        true
    }

    /// Announces a sleep, unless something was claimed or somebody notified the loop.
    ///
    /// A sender may claim a slot just after the loop's last look. Setting the flag returns the tail,
    /// which shows every earlier claim, and every later claim sees the flag.
    pub(super) fn park(&self) -> bool {
        let before = self.inbox.tail.fetch_or(PARKED, Ordering::AcqRel);
        let parked = before & !CLOSED == self.seen;
        if !parked {
            self.unpark();
        }
        parked
    }

    pub(super) fn unpark(&self) {
        self.inbox.tail.fetch_and(!(PARKED | NOTIFIED), Ordering::AcqRel);
    }

    /// Refuses all further claims. Those already made can still be received.
    pub(super) fn disconnect(&mut self) {
        let locked = self.inbox.locked.lock();
        let tail = self.inbox.tail.swap(CLOSED, Ordering::AcqRel);
        drop(locked);
        self.note_claims(tail, usize::MAX);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.disconnect();
        // The store receives everything first. Were a claim left, its node would have to leak.
        for finished in self.open.drain(..).filter(|open| open.unreceived == 0) {
            // SAFETY: the tail names no node any more and all of this one's slots are received, so
            // by rule 4 it is ours alone. It came from `Node::into_tail`.
            drop(unsafe { Box::from_raw(finished.node) });
        }
        std::mem::take(&mut *self.inbox.locked.lock());
    }
}
