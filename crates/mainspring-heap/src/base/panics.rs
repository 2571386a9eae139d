//! Keeping one piece of user code from harming the next.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use super::space::Space;

const MAX_PAYLOADS: usize = 8;

/// Runs `work`, and says whether it returned. The panic hook has reported a panic; this counts it.
#[inline]
pub(crate) fn contain(space: &Space, work: impl FnOnce()) -> bool {
    let has_returned = catch(work);
    if !has_returned {
        space.panics.fetch_add(1, Ordering::Relaxed);
    }
    has_returned
}

/// Like [`contain`], but counts nothing.
#[inline]
pub(crate) fn catch(work: impl FnOnce()) -> bool {
    let Err(payload) = catch_unwind(AssertUnwindSafe(work)) else { return true };
    discard(payload);
    false
}

/// A payload's destructor is user code too, and may throw another payload, for ever.
#[cold]
fn discard(mut payload: Box<dyn Any + Send>) {
    for _ in 0..MAX_PAYLOADS {
        let Err(next) = catch_unwind(AssertUnwindSafe(|| drop(payload))) else { return };
        payload = next;
    }
    mem::forget(payload);
}
