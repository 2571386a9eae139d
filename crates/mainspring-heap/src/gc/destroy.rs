//! Destroying objects without deep recursion, and without a long pause for whoever dropped them.

#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::thread;

use super::handover;
use super::object::PendingDrop;
use crate::base::panics;
use crate::base::space::Space;
use crate::base::sync::per_thread;

/// How many objects one drop destroys. It also bounds the depth of their destructors' calls.
const INLINE: u32 = 64;

struct DropState {
    /// How many objects the outermost drop has destroyed, or 0 outside one.
    count: Cell<u32>,
    /// Those that it will not. It is empty outside a drop, so it needs no destructor, and so it
    /// still works while the thread's other locals are being dropped.
    left: ManuallyDrop<RefCell<Vec<PendingDrop>>>,
}

per_thread!(STATE: DropState = DropState {
    count: Cell::new(0),
    left: ManuallyDrop::new(RefCell::new(Vec::new())),
});

/// `LocalKey::with` is not marked for inlining, and would cost each object a call or two.
#[inline]
fn with_state<R>(work: impl FnOnce(&DropState) -> R) -> R {
    STATE.try_with(work).expect("the thread has not ended")
}

/// Whether this thread is destroying objects.
#[inline]
pub(super) fn is_under_way() -> bool {
    with_state(|state| state.count.get() > 0)
}

/// Destroys an object whose last handle has gone, now or later.
#[inline]
pub(super) fn object(pending: PendingDrop) {
    with_state(|state| match state.count.get() {
        0 => {
            state.count.set(1);
            let _outermost = Outermost { state, count_before: 0 };
            drop(pending);
        }
        // If an earlier destructor has panicked, a second panic would abort the process.
        count if count < INLINE && !thread::panicking() => {
            state.count.set(count + 1);
            drop(pending);
        }
        _ => state.left.borrow_mut().push(pending),
    });
}

/// Drops `values` here, and destroys all the objects that this leaves without a handle.
///
/// Each value and each object is dropped on its own, so that a panic in one harms no other.
/// `after_each` follows each.
pub(crate) fn all<T>(
    space: &Space,
    values: impl IntoIterator<Item = T>,
    mut after_each: impl FnMut(),
) {
    with_state(|state| {
        let _outermost = Outermost { state, count_before: state.count.replace(INLINE) };
        let next_left = || state.left.borrow_mut().pop();
        for value in values {
            panics::contain(space, || drop(value));
            after_each();
            while let Some(pending) = next_left() {
                panics::contain(space, || drop(pending));
                after_each();
            }
        }
    });
}

/// Like [`all`], but quicker, since each object takes some of its own along.
pub(crate) fn unpaced(space: &Space, drops: Vec<PendingDrop>) {
    with_state(|state| {
        let _outermost = Outermost { state, count_before: state.count.get() };
        state.left.borrow_mut().extend(drops.into_iter().rev());
        let next_left = || state.left.borrow_mut().pop();
        while let Some(pending) = next_left() {
            let earlier = state.left.borrow().len();
            state.count.set(1);
            panics::contain(space, || drop(pending));
            // The deepest goes first, as in a recursion. Any other order scatters the free lists.
            state.left.borrow_mut().get_mut(earlier..).unwrap_or_default().reverse();
        }
    });
}

/// Hands over what a drop has left, even if it panics.
struct Outermost<'a> {
    state: &'a DropState,
    count_before: u32,
}

impl Drop for Outermost<'_> {
    #[inline]
    fn drop(&mut self) {
        self.state.count.set(self.count_before);
        let left = self.state.left.take();
        if !left.is_empty() {
            handover::destroy_later(left);
        }
    }
}
