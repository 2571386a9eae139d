//! Destroying objects without deep recursion, and without a long pause for whoever dropped them.

#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::thread;

use super::handover;
use super::object::PendingDrop;
use crate::base::pacing;
use crate::base::panics;
use crate::base::space::Space;
use crate::base::steps::end_step;
use crate::base::sync::per_thread;
use crate::base::system::EagerMerging;

/// How many objects one drop destroys. It also bounds the depth of their destructors' calls.
const INLINE: u32 = 64;
/// How many elements the containers of those objects may have in all.
pub(super) const INLINE_ELEMENTS: usize = 4_096;

struct DropState {
    /// How many objects the outermost drop has destroyed, or 0 outside one.
    count: Cell<u32>,
    /// The thread destroys all, and `count` is only the depth of its destructors' calls.
    is_unpaced: Cell<bool>,
    /// How many more elements it may drop.
    elements: Cell<usize>,
    /// The objects that it will not destroy. It is empty outside a drop, so it needs no destructor, and so it
    /// still works while the thread's other locals are being dropped.
    left: ManuallyDrop<RefCell<Vec<PendingDrop>>>,
}

per_thread!(STATE: DropState = DropState {
    count: Cell::new(0),
    is_unpaced: Cell::new(false),
    elements: Cell::new(0),
    left: ManuallyDrop::new(RefCell::new(Vec::new())),
});

/// `LocalKey::with` is not marked for inlining, and would cost each object a call or two.
#[inline]
fn with_state<R>(work: impl FnOnce(&DropState) -> R) -> R {
    STATE.try_with(work).expect("the thread has not ended")
}

/// Whether this thread is destroying objects.
#[inline]
pub(crate) fn is_under_way() -> bool {
    with_state(|state| state.count.get() > 0)
}

/// Destroys an object whose last handle has gone, now or later.
#[inline]
pub(super) fn object(mut pending: PendingDrop) {
    with_state(|state| match state.count.get() {
        0 => state.begin(pending),
        // If an earlier destructor has panicked, a second panic would abort the process.
        count if count >= INLINE || thread::panicking() => state.defer(pending),
        depth if state.is_unpaced.get() => {
            state.count.set(depth + 1);
            drop(pending);
            state.count.set(depth);
        }
        count if state.has_time_for(&mut pending) => {
            state.count.set(count + 1);
            drop(pending);
        }
        _ => state.defer(pending),
    });
}

impl DropState {
    #[inline(never)]
    fn begin(&self, mut pending: PendingDrop) {
        self.count.set(1);
        self.elements.set(INLINE_ELEMENTS);
        let _outermost = Outermost { state: self, count_before: 0 };
        if self.has_time_for(&mut pending) {
            drop(pending);
        } else {
            self.defer(pending);
        }
    }

    #[inline(never)]
    fn defer(&self, pending: PendingDrop) {
        self.left.borrow_mut().push(pending);
    }

    /// One object can be as much work as a million: a wide list's destructor drops each element.
    #[inline]
    fn has_time_for(&self, pending: &mut PendingDrop) -> bool {
        let allowed = self.elements.get();
        let rest = allowed.checked_sub(pending.elements(allowed));
        self.elements.set(rest.unwrap_or(allowed));
        rest.is_some()
    }
}

/// Drops values one to a step, with the objects that they leave without a handle.
///
/// Each is dropped on its own, so that a panic in one harms no other.
pub(crate) struct Destroyer {
    space: &'static Space,
    left: Vec<PendingDrop>,
}

impl Destroyer {
    pub(crate) fn new(space: &'static Space) -> Self {
        Self { space, left: Vec::new() }
    }

    /// Runs `work`, and keeps for [`Destroyer::finish`] the objects whose last handles it drops.
    #[inline]
    pub(crate) fn run(&mut self, work: impl FnOnce()) {
        with_state(|state| {
            let count_before = state.count.replace(INLINE);
            mem::swap(&mut self.left, &mut state.left.borrow_mut());
            panics::contain(self.space, work);
            mem::swap(&mut self.left, &mut state.left.borrow_mut());
            state.count.set(count_before);
        });
    }

    /// Destroys an object, and those that this leaves without a handle.
    pub(super) async fn destroy(&mut self, pending: PendingDrop) {
        self.destroy_one(pending);
        self.finish().await;
    }

    /// Ends the step, and destroys the objects that were kept.
    pub(crate) async fn finish(&mut self) {
        end_step().await;
        while let Some(pending) = self.left.pop() {
            self.destroy_one(pending);
            end_step().await;
        }
    }

    #[inline]
    fn destroy_one(&mut self, mut pending: PendingDrop) {
        // Nothing can pause between the frees of one destructor.
        let is_wide = pending.elements(INLINE_ELEMENTS) > INLINE_ELEMENTS;
        let merging = is_wide.then(EagerMerging::begin);
        self.run(|| drop(pending));
        drop(merging);
        pacing::count_free();
    }
}

/// Drops each of `values` as a [`Destroyer`] does, and calls `after_each`.
pub(crate) async fn all<C>(space: &'static Space, values: C, after_each: fn())
where
    C: IntoIterator<IntoIter: Send>,
{
    let (mut destroyer, mut iterator) = (Destroyer::new(space), None);
    destroyer.run(|| iterator = Some(values.into_iter()));
    // An iterator that panics is not asked again.
    let mut has_more = true;
    while mem::take(&mut has_more) {
        destroyer.run(|| {
            let value = iterator.as_mut().and_then(Iterator::next);
            has_more = value.is_some();
        });
        if has_more {
            after_each();
            destroyer.finish().await;
        }
    }
    destroyer.run(|| drop(iterator));
    destroyer.finish().await;
}

/// Destroys objects as a [`Destroyer`] does, the first of them first.
pub(crate) async fn objects(space: &'static Space, mut drops: Vec<PendingDrop>) {
    drops.reverse();
    Destroyer { space, left: drops }.finish().await;
}

/// Destroys objects here and now, in the order of a recursion. Any other scatters the free lists.
pub(crate) fn unpaced(space: &Space, drops: Vec<PendingDrop>) {
    with_state(|state| {
        let _outermost = Outermost { state, count_before: state.count.get() };
        let was_unpaced = state.is_unpaced.replace(true);
        state.left.borrow_mut().extend(drops.into_iter().rev());
        let next_left = || state.left.borrow_mut().pop();
        while let Some(pending) = next_left() {
            let earlier = state.left.borrow().len();
            state.count.set(1);
            panics::contain(space, || drop(pending));
            state.left.borrow_mut().get_mut(earlier..).unwrap_or_default().reverse();
        }
        state.is_unpaced.set(was_unpaced);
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
        handover::assist_if_owed();
    }
}
