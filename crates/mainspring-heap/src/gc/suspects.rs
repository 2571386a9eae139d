//! The objects that have been shared, and so may be part of a dead cycle (rule 5).
//!
//! They form a lock-free stack through their links. Popping one at a time could swap in a stale
//! link (the ABA problem), so the stack is only ever taken whole.

use std::iter;
use std::ptr::{self, NonNull};

use super::block::link_to;
use super::object::Object;
use super::pin::Pin;
use super::state::{LISTED, PINNED, State, WATCH};
use crate::base::space::Space;
use crate::base::sync::Ordering;

/// The head of a list that takes no more.
const CLOSED: *mut () = ptr::without_provenance_mut(1);

/// Empties the list of `space`, newest first.
pub(super) fn take(space: &'static Space) -> impl Iterator<Item = Suspect> {
    replace(space, ptr::null_mut())
}

/// Lets go of the suspects of `space`, now and from now on, since nobody will look at them.
pub(crate) fn close(space: &'static Space) {
    replace(space, CLOSED).for_each(Suspect::unlist);
}

fn replace(space: &'static Space, head: *mut ()) -> impl Iterator<Item = Suspect> {
    let unless_closed = |old| (old != CLOSED).then_some(head);
    let taken = space.suspects.fetch_update(Ordering::Acquire, Ordering::Relaxed, unless_closed);
    let mut next = taken.unwrap_or(ptr::null_mut());
    iter::from_fn(move || {
        // Each was listed by `Suspect::list`, whose flag and link now pass to the taker.
        let object = Object(NonNull::new(next)?.cast());
        next = object.link().load(Ordering::Relaxed);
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

    pub(super) fn list(self) {
        // Not `fetch_update`: shuttle's loses an update if its closure touches another atomic.
        let (list, this) = (&self.space.suspects, self.object.0.as_ptr().cast());
        let mut head = list.load(Ordering::Relaxed);
        while head != CLOSED {
            self.object.link().store(head, Ordering::Relaxed);
            match list.compare_exchange_weak(head, this, Ordering::Release, Ordering::Relaxed) {
                Ok(_) => return,
                Err(found) => head = found,
            }
        }
        self.unlist();
    }

    /// Pins it, and tells its strong count, unless it has died since it was listed (rule 6).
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
