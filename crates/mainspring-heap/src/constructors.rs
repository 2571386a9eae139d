//! The ways to make a [`Gc`]. They lie above the daemon, which the first of them starts.

use crate::daemon::space_for_object;
use crate::gc::{Gc, Trace, Weak};

impl<T: Trace + Send + Sync + 'static> Gc<T> {
    /// Moves `value` to the heap of this thread's [daemon](crate::Daemon).
    #[inline]
    pub fn new(value: T) -> Self {
        Self::new_in(space_for_object(), value)
    }

    /// Makes a value that has a weak pointer to itself. That cannot be upgraded until this returns.
    ///
    /// ```
    /// use mainspring_heap::{Gc, Trace, Weak};
    ///
    /// #[derive(Trace)]
    /// struct Button(Weak<Button>);
    ///
    /// let button = Gc::new_cyclic(|me| Button(me.clone()));
    /// assert!(Gc::ptr_eq(&button, &button.0.upgrade().unwrap()));
    /// ```
    pub fn new_cyclic(make: impl FnOnce(&Weak<T>) -> T) -> Self {
        Self::new_cyclic_in(space_for_object(), make)
    }
}

impl<T: Trace + Send + Sync + 'static> From<Vec<T>> for Gc<[T]> {
    fn from(elements: Vec<T>) -> Self {
        Self::from_vec_in(space_for_object(), elements)
    }
}

impl From<String> for Gc<str> {
    fn from(text: String) -> Self {
        Self::from_string_in(space_for_object(), text)
    }
}

impl<T: Trace + Send + Sync + Default + 'static> Default for Gc<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Trace + Send + Sync + 'static> From<T> for Gc<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Trace + Send + Sync + Clone + 'static> From<&[T]> for Gc<[T]> {
    fn from(elements: &[T]) -> Self {
        elements.to_vec().into()
    }
}

impl From<&str> for Gc<str> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Trace + Send + Sync + 'static> FromIterator<T> for Gc<[T]> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}
