//! A static value that a forked child does not share with its parent.

use std::process;

use once_cell::race::OnceBox;

/// A child has none of its parent's other threads, so a lock that one of them held stays locked.
/// The child therefore leaves that value alone, and appends its own. Nothing here ever waits.
pub(super) struct PerProcess<T>(OnceBox<Entry<T>>);

struct Entry<T> {
    process: u32,
    value: T,
    fork: PerProcess<T>,
}

impl<T: Default> PerProcess<T> {
    pub(super) const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub(super) fn get(&self) -> &T {
        let process = process::id();
        let new = || Box::new(Entry { process, value: T::default(), fork: Self::new() });
        let mut entry = self.0.get_or_init(new);
        // Only the last can be ours, since an ancestor's id may have been used again.
        while entry.process != process || entry.fork.0.get().is_some() {
            entry = entry.fork.0.get_or_init(new);
        }
        &entry.value
    }
}
