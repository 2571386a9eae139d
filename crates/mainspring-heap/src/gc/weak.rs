//! The pointer that keeps only the memory.

use std::fmt;
use std::ptr::NonNull;

use super::object::Object;
use super::state::{DEAD, State};
use super::{Gc, Trace, Tracer, pointer};

/// A pointer that does not keep its value alive, from [`Gc::downgrade`].
///
/// Until a cycle has been found dead, a weak pointer into it can be upgraded, and that revives it.
///
/// ```
/// use mainspring_heap::Gc;
///
/// let seven = Gc::new(7);
/// let weak = Gc::downgrade(&seven);
/// assert_eq!(weak.upgrade().as_deref(), Some(&7));
/// drop(seven);
/// assert_eq!(weak.upgrade(), None);
/// ```
pub struct Weak<T: ?Sized> {
    /// Owns a weak count, if it points anywhere.
    value: Option<NonNull<T>>,
}

// SAFETY: it can become a `Gc`, which has these bounds.
unsafe impl<T: ?Sized + Send + Sync> Send for Weak<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for Weak<T> {}

impl<T: ?Sized> Weak<T> {
    /// A pointer to nothing, which never upgrades.
    pub const fn new() -> Self {
        Self { value: None }
    }

    /// # Safety
    ///
    /// `value` is where an object's value lies, and the caller gives up a weak count of that object.
    pub(super) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self { value: Some(value) }
    }

    /// A handle to the value, unless it is dead. This never waits for a collection to end.
    pub fn upgrade(&self) -> Option<Gc<T>> {
        let value = self.value?;
        // SAFETY: a successful upgrade took a strong count, which is the result's.
        self.object()?.upgrade().then(|| unsafe { pointer::from_raw(value) })
    }

    /// How many `Gc`s point to the value, or 0 if it is dead. Unlike an upgrade, this revives nothing.
    pub fn strong_count(&self) -> usize {
        let state = self.object().map(|object| object.state().load_relaxed());
        state.filter(|state| !state.has(DEAD)).map_or(0, |state| state.strong() as usize)
    }

    /// Whether the two point to the same object, or both to nothing.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.object() == other.object()
    }

    fn object(&self) -> Option<Object> {
        // SAFETY: the weak count keeps the memory, and callers use the result while they borrow it.
        self.value.map(|value| unsafe { Object::of(value) })
    }
}

impl<T: ?Sized> Clone for Weak<T> {
    fn clone(&self) -> Self {
        if let Some(object) = self.object() {
            object.state().update(State::plus_weak);
        }
        Self { value: self.value }
    }
}

impl<T: ?Sized> Drop for Weak<T> {
    fn drop(&mut self) {
        if let Some(object) = self.object() {
            // SAFETY: this pointer owns a weak count, and is not used again.
            unsafe { object.release_weak() };
        }
    }
}

// SAFETY: tracing nothing is always safe.
unsafe impl<T: ?Sized> Trace for Weak<T> {
    #[inline]
    fn trace(&self, _: &mut Tracer<'_>) {}
}

impl<T: ?Sized> Default for Weak<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> fmt::Debug for Weak<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(Weak)")
    }
}
