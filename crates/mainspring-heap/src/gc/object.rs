//! What any thread may do to an object: count it up and down, and destroy it after the last drop.

use std::ptr::NonNull;

use super::block::{self, Header, VTable};
use super::state::{
    AtomicState, Change, DEAD, DOOM, LEAF, LISTED, OBSERVED, PINNED, PRIVATE, State,
};
use super::suspects::{Generation, Suspect};
use super::{destroy, handover, observers, verdict};
use crate::base::panics;
use crate::base::sync::AtomicPtr;

/// An object of any type. It keeps nothing alive.
///
/// Whoever makes one makes the promise of [`Object::of`], on which its safe methods rely.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Object(pub(super) NonNull<Header>);

// SAFETY: a header is atomics and a constant, and every value is `Send` and `Sync`.
unsafe impl Send for Object {}

impl Object {
    /// # Safety
    ///
    /// `value` is where an object's value lies. The result and its copies are used only while their
    /// user owns or borrows one of the things that keep the memory (rule 1).
    #[inline]
    pub(super) unsafe fn of<T: ?Sized>(value: NonNull<T>) -> Self {
        // SAFETY: the header ends where the value begins.
        Self(unsafe { value.cast::<Header>().sub(1) })
    }

    // These borrow one field each. A borrow of the whole header could outlast the step that lets
    // another thread free it, which is allowed only for memory that is all atomics.

    #[inline]
    pub(super) fn state(&self) -> &AtomicState {
        // SAFETY: the memory is allocated, as `of` was promised.
        unsafe { &(*self.0.as_ptr()).state }
    }

    #[inline]
    pub(super) fn link(&self) -> &AtomicPtr<()> {
        // SAFETY: as in `state`.
        unsafe { &(*self.0.as_ptr()).link }
    }

    #[inline]
    pub(super) fn vtable(self) -> &'static VTable {
        // SAFETY: as in `state`. The field never changes.
        unsafe { (*self.0.as_ptr()).vtable }
    }

    pub(super) fn address(self) -> usize {
        self.0.addr().get()
    }

    /// Takes a strong count for a clone of a handle that the caller borrows (rule 5).
    #[inline]
    pub(super) fn retain(self) {
        // A round may look between the addition and `share`, and find `WATCH` still set. It then
        // also counts the borrowed handle, which it cannot explain, so it spares the object.
        if !self.state().increment_relaxed().has(LISTED | LEAF) {
            self.share();
        }
    }

    fn share(self) {
        let step = |state: State| Some(state.shared()).filter(|&shared| shared != state);
        if let Ok(change) = self.state().try_update(step) {
            // SAFETY: it is this thread's own step.
            unsafe { self.list_if_flagged(change) };
        }
    }

    /// Takes a strong count for a weak pointer, unless the object is dead or not made yet.
    #[inline]
    pub(super) fn upgrade(self) -> bool {
        match self.upgrade_unless(DOOM) {
            Ok(_) => true,
            Err(state) => state.has(DOOM) && verdict::upgrade_doomed(self),
        }
    }

    /// Takes a strong count and lifts any doom, unless one of `flags` is set. Returns the old state.
    #[inline]
    pub(super) fn upgrade_unless(self, flags: u64) -> Result<State, State> {
        let change = self.state().try_update(|state| {
            let may_upgrade = state.is_alive() && !state.has(flags);
            may_upgrade.then(|| state.plus_strong().shared().without(DOOM))
        })?;
        // SAFETY: it is this thread's own step.
        unsafe { self.list_if_flagged(change) };
        Ok(change.old)
    }

    /// # Safety
    ///
    /// `change` is the caller's own step. If that set `LISTED`, the link is the object's space.
    #[inline]
    unsafe fn list_if_flagged(self, change: Change) {
        if change.has_set(LISTED) {
            // SAFETY: as the caller promises (rule 3).
            unsafe { Suspect::new(self) }.list(Generation::Young);
        }
    }

    /// # Safety
    ///
    /// The caller gives up a strong count.
    #[inline]
    pub(super) unsafe fn release_strong(self) {
        // In a destructor most handles are the only one, so there it pays to look first.
        let sole = destroy::is_under_way().then(|| self.state().decrement_if_unique()).flatten();
        let state = sole.unwrap_or_else(|| self.state().decrement());
        if state.strong() == 0 {
            // SAFETY: it is the result of this thread's own step.
            unsafe { self.after_last_drop(state) };
        } else if !state.has(LEAF) {
            // The object may have been freed already, so only its address goes along.
            handover::after_release(self.address(), state.has(PRIVATE));
        }
    }

    /// # Safety
    ///
    /// `state` is what the caller's own step stored, in giving up the last strong count.
    #[inline(never)]
    unsafe fn after_last_drop(self, state: State) {
        if state.has(DEAD | PINNED) {
            // SAFETY: as the caller promises. If it is pinned, the round will get the pending drop.
            unsafe { self.free_if_unreferenced(state) };
        } else {
            destroy::object(PendingDrop(self));
        }
    }

    /// # Safety
    ///
    /// The caller gives up a weak count.
    #[inline]
    pub(super) unsafe fn release_weak(self) {
        // The last reference has nobody to tell, and saves the atomic step.
        let step = |state: State| Some(state.minus_weak()).filter(|new| !new.is_unreferenced());
        if self.state().try_update(step).is_err() {
            // SAFETY: the caller's count was all that kept the memory.
            unsafe { block::free(self.0) };
        }
    }

    /// # Safety
    ///
    /// `state` is what the caller's own step stored, in giving up something that kept the memory.
    #[inline]
    pub(super) unsafe fn free_if_unreferenced(self, state: State) {
        if state.is_unreferenced() {
            // SAFETY: only one step can store such a state (rule 1).
            unsafe { block::free(self.0) };
        }
    }
}

/// A dead object's value, with the weak count that it owns. Dropping this destroys it (rule 2).
pub(crate) struct PendingDrop(Object);

impl PendingDrop {
    /// # Safety
    ///
    /// Rule 2 gives the caller this object's pending drop.
    pub(super) unsafe fn new(object: Object) -> Self {
        Self(object)
    }

    /// The memory outlives the value, or somebody is to be told.
    fn destroy_value(&mut self) {
        let _after = AfterDestructor(self.0);
        if self.0.state().load_relaxed().has(OBSERVED) {
            // SAFETY: the value is whole, and this is its owner.
            unsafe { observers::finalize(self.0, |finalizer| _ = panics::catch(finalizer)) };
        }
        // SAFETY: there is one pending drop to an object, and nobody shares a dead value (rule 2).
        unsafe { (self.0.vtable().destroy)(self.0.0) };
    }

    /// How many elements its destructor would drop, or some number above `limit`.
    #[inline]
    pub(super) fn elements(&mut self, limit: usize) -> usize {
        // SAFETY: the value is whole, and nobody shares a dead value (rule 2).
        unsafe { (self.0.vtable().measure)(self.0.0, limit) }
    }
}

impl Drop for PendingDrop {
    #[inline]
    fn drop(&mut self) {
        if self.0.state().load().without(LEAF | PRIVATE) == State::UNOWNED {
            // SAFETY: only the value's own count is left, so nobody can come by another (rule 1).
            unsafe { (self.0.vtable().destroy_and_free)(self.0.0) };
        } else {
            self.destroy_value();
        }
    }
}

/// What is left to do after a destructor, even if it panics.
struct AfterDestructor(Object);

impl Drop for AfterDestructor {
    #[inline]
    fn drop(&mut self) {
        if self.0.state().load_relaxed().has(OBSERVED) {
            observers::notify(self.0);
        }
        // SAFETY: the value is gone, and this was its count.
        unsafe { self.0.release_weak() };
    }
}
