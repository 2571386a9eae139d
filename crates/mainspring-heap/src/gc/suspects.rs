//! The objects that have been shared, and so may be part of a dead cycle (rule 5).
//!
//! They form two lock-free stacks through their links. Popping one at a time could swap in a stale
//! link (the ABA problem), so a stack is only ever taken whole.

use std::iter;
use std::ptr::{self, NonNull};

use super::block::link_to;
use super::object::Object;
use super::pin::Pin;
use super::state::{LISTED, PINNED, State, WATCH};
use crate::base::space::Space;
use crate::base::sync::{AtomicPtr, Ordering};

/// The head of a list that takes no more.
const CLOSED: *mut () = ptr::without_provenance_mut(1);

/// Which of a space's two lists a suspect is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    /// No round has seen it since it was listed.
    Young,
    /// It has survived a round.
    Old,
}

fn head_of(space: &Space, generation: Generation) -> &AtomicPtr<()> {
    match generation {
        Generation::Young => &space.young.0,
        Generation::Old => &space.old.0,
    }
}

/// Empties a list of `space`, newest first.
pub(super) fn take(
    space: &'static Space,
    generation: Generation,
) -> impl Iterator<Item = Suspect> + Send {
    replace(space, generation, ptr::null_mut())
}

/// Lets go of the suspects of `space`, now and from now on, since nobody will look at them.
pub(crate) fn close(space: &'static Space) {
    for generation in [Generation::Young, Generation::Old] {
        replace(space, generation, CLOSED).for_each(Suspect::unlist);
    }
}

fn replace(
    space: &'static Space,
    generation: Generation,
    head: *mut (),
) -> impl Iterator<Item = Suspect> + Send {
    let object_at = |link: *mut ()| NonNull::new(link).map(|header| Object(header.cast()));
    let unless_closed = |old| (old != CLOSED).then_some(head);
    let list = head_of(space, generation);
    let taken = list.fetch_update(Ordering::AcqRel, Ordering::Relaxed, unless_closed);
    let mut next = taken.ok().and_then(object_at);
    iter::from_fn(move || {
        // Each was listed by `Suspect::list`, whose flag and link now pass to the taker.
        let object = next?;
        next = object_at(object.link().load(Ordering::Relaxed));
        Some(Suspect { object, space })
    })
}

/// The owner of an object's `LISTED` flag, which keeps its memory, and of its link (rules 1 and 3).
pub(super) struct Suspect {
    object: Object,
    space: &'static Space,
}

impl Suspect {
    /// # Safety
    ///
    /// The caller set `LISTED` on `object`, whose link is still its space.
    pub(super) unsafe fn new(object: Object) -> Self {
        // SAFETY: the link is a `&'static Space`, as the caller promises.
        Self { object, space: unsafe { &*object.link().load(Ordering::Relaxed).cast() } }
    }

    pub(super) fn list(self, generation: Generation) {
        // Not `fetch_update`: shuttle's loses an update if its closure touches another atomic.
        let (list, this) = (head_of(self.space, generation), self.object.0.as_ptr().cast());
        // It acquires too: if this object misses a round, its next drop must see `UNCHANGED` (rule 6).
        let mut head = list.load(Ordering::Relaxed);
        while head != CLOSED {
            self.object.link().store(head, Ordering::Relaxed);
            match list.compare_exchange_weak(head, this, Ordering::AcqRel, Ordering::Relaxed) {
                Ok(_) => return,
                Err(found) => head = found,
            }
        }
        self.unlist();
    }

    /// Pins it, and tells its strong count, unless it has died since it was listed (rule 7).
    pub(super) fn pin(self) -> Option<(Pin, u32)> {
        let step =
            |state: State| state.is_alive().then(|| state.without(LISTED).with(PINNED | WATCH));
        let Ok(change) = self.object.state().try_update(step) else {
            self.unlist();
            return None;
        };
        // SAFETY: this thread set `PINNED`, on an object that is alive.
        Some((unsafe { Pin::new(self.object) }, change.new.strong()))
    }

    fn unlist(self) {
        self.object.link().store(link_to(self.space), Ordering::Relaxed);
        let change = self.object.state().update(|state| state.without(LISTED));
        // SAFETY: it is the result of this thread's own step.
        unsafe { self.object.free_if_unreferenced(change.new) };
    }
}
