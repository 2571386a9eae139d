//! Which threads run an event loop, and so must never be slowed for the sake of other work.

use std::cell::Cell;
use std::marker::PhantomData;

thread_local! {
    static MARKS: Cell<usize> = const { Cell::new(0) };
}

/// Whether this thread has a Mainspring loop or a [`LoopThreadMark`].
///
/// It allocates nothing, so an allocator may ask.
#[inline]
pub fn is_loop_thread() -> bool {
    MARKS.get() > 0
}

/// While it lives, [`is_loop_thread`] is true on its thread. Each Mainspring loop holds one; make
/// your own on a thread that runs another kind of loop.
///
/// ```
/// use mainspring_scene::{LoopThreadMark, is_loop_thread};
///
/// let mark = LoopThreadMark::new();
/// assert!(is_loop_thread());
/// drop(mark);
/// assert!(!is_loop_thread());
/// ```
#[derive(Debug)]
#[must_use = "the mark ends when this is dropped"]
pub struct LoopThreadMark {
    not_send: PhantomData<*mut ()>,
}

impl LoopThreadMark {
    /// Marks this thread.
    #[expect(clippy::new_without_default, reason = "making one has an effect")]
    pub fn new() -> Self {
        MARKS.set(MARKS.get() + 1);
        Self { not_send: PhantomData }
    }
}

impl Drop for LoopThreadMark {
    fn drop(&mut self) {
        // On Android and with MinGW, an ending thread may have cleared the count already.
        MARKS.set(MARKS.get().saturating_sub(1));
    }
}
