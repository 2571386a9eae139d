//! What a round may do to an object that it has pinned.

use std::ptr;

use super::block::link_to;
use super::object::{Object, PendingDrop};
use super::state::{DEAD, DOOM, LEAF, LISTED, PINNED, State, WATCH};
use super::suspects::{Generation, Suspect};
use super::verdict::Tag;
use crate::base::space::Space;
use crate::base::sync::Ordering;

/// The owner of an object's `PINNED` flag, which keeps its value whole, and of its link.
///
/// One that is dropped leaks its object.
pub(super) struct Pin(Object);

impl Pin {
    /// # Safety
    ///
    /// The caller set `PINNED` on `object`, which is alive.
    pub(super) unsafe fn new(object: Object) -> Self {
        Self(object)
    }

    /// Pins an object of `space` that nobody else has, and tells its strong count (rule 7).
    #[inline]
    pub(super) fn try_new(object: Object, space: &'static Space) -> Option<(Self, u32)> {
        // An object never changes its space, so it does not matter how old this reading is.
        if object.link().load(Ordering::Relaxed) != link_to(space) {
            return None;
        }
        let step = |state: State| {
            (state.is_alive() && !state.has(LISTED | PINNED | LEAF))
                .then(|| state.with(PINNED | WATCH))
        };
        let change = object.state().try_update(step).ok()?;
        Some((Self(object), change.new.strong()))
    }

    #[inline]
    pub(super) fn object(&self) -> Object {
        self.0
    }

    /// Notes its index in the round's table. The low bit tells that from a pointer.
    #[inline]
    pub(super) fn set_index(&self, index: usize) {
        self.0.link().store(ptr::without_provenance_mut(index << 1 | 1), Ordering::Relaxed);
    }

    /// The index that some round has noted in `object`. It may be another daemon's round.
    #[inline]
    pub(super) fn index_of(object: Object) -> Option<usize> {
        let link = object.link().load(Ordering::Relaxed).addr();
        (link & 1 == 1).then_some(link >> 1)
    }

    /// Notes that it is a member of the component that its round is judging (rule 9).
    #[inline]
    pub(super) fn set_tag(&self, tag: Tag) {
        self.0.link().store(tag.link(), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        self.0.state().load()
    }

    /// Sets `WATCH` for another scan, and tells its strong count (rule 7).
    pub(super) fn watch_again(self) -> (Self, u32) {
        let strong = self.0.state().update(|state| state.with(WATCH)).new.strong();
        (self, strong)
    }

    /// Dooms it, unless a handle to it has been made since it was scanned (rule 10).
    pub(super) fn doom(&self) -> bool {
        self.0.state().try_update(|state| state.has(WATCH).then(|| state.with(DOOM))).is_ok()
    }

    pub(super) fn lift_doom(&self) {
        _ = self.0.state().try_update(|state| state.has(DOOM).then(|| state.without(DOOM)));
    }

    /// # Safety
    ///
    /// The object is of `space`, and its component is isolated. The result is not dropped until all
    /// the component has been killed too (rule 13).
    pub(super) unsafe fn kill(self, space: &'static Space) -> PendingDrop {
        self.0.link().store(link_to(space), Ordering::Relaxed);
        self.0.state().update(|state| state.without(PINNED | WATCH | DOOM).with(DEAD));
        // SAFETY: this thread set `DEAD`, by rule 13.
        unsafe { PendingDrop::new(self.0) }
    }

    /// Lets go of an object (rule 14). If its last handle has gone meanwhile, it dies now.
    pub(super) fn release(self, space: &'static Space, is_suspect: bool) -> Option<PendingDrop> {
        self.0.link().store(link_to(space), Ordering::Relaxed);
        let change = self.0.state().update(|old| {
            let new = old.without(PINNED | WATCH | DOOM);
            match old.strong() {
                0 => new,
                1 if old.has(WATCH) && !is_suspect => new,
                _ => new.with(LISTED),
            }
        });
        if change.has_set(LISTED) {
            // SAFETY: this thread set the flag, and the link has been put back.
            unsafe { Suspect::new(self.0) }.list(Generation::Old);
        }
        // SAFETY: this thread has left it with neither a handle nor a pin (rule 2).
        (change.new.strong() == 0).then(|| unsafe { PendingDrop::new(self.0) })
    }
}
