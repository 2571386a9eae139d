//! The parts that are cut out of a dead cycle (rule 12).

use std::mem;

use super::verdict::Tag;

/// Which links may be cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Within {
    Cells,
    /// A last resort, since a destructor has more reason to think that these are still there.
    OnceLocks,
}

pub(super) struct Unlinker {
    pub(super) tag: Tag,
    pub(super) within: Within,
    /// They are dropped once no value of the cycle is borrowed, since their destructors may use it.
    pub(super) cut: Vec<Box<dyn Send>>,
}

/// A part of an object's value, of whose type `Trace` does not say that it is `Send`.
struct Part<T>(T);

// SAFETY: `keep` is promised that the whole value is `Send`, so any thread may drop its parts.
unsafe impl<T> Send for Part<T> {}

impl Unlinker {
    pub(super) fn new(tag: Tag, within: Within) -> Self {
        Self { tag, within, cut: Vec::new() }
    }

    /// # Safety
    ///
    /// `part` was owned by the value of an object, which is `Send` and `'static`.
    pub(super) unsafe fn keep<T>(&mut self, part: T) {
        let part: Box<dyn Send + '_> = Box::new(Part(part));
        // SAFETY: only the lifetime changes, and a part of a `'static` value borrows nothing shorter.
        self.cut.push(unsafe { mem::transmute::<Box<dyn Send + '_>, Box<dyn Send>>(part) });
    }
}
