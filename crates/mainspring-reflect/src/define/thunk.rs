//! The calling convention of generated code.
//!
//! A thunk takes only values of exactly its own types. It checks all of them before it touches any,
//! so that after a [`Status::Mismatch`] they can be converted and it can be called again. Otherwise
//! it leaves nothing in their slots that needs to be dropped.

use std::any::Any;
use std::mem;

use crate::Value;
use crate::error::Failure;

/// Calls one function with a receiver and arguments. The last slot holds `()`, and gets the result.
pub type Thunk = for<'a> fn(&mut Value<'a>, &mut [Value<'a>], &mut Value<'a>) -> Status;

/// How a thunk ended.
#[allow(missing_debug_implementations, reason = "only generated code sees it")]
pub enum Status {
    /// The result is in its slot.
    Returned,
    /// Nothing was called.
    Mismatch,
    /// The function returned `Err`.
    Failed(Box<Failure>),
    /// It panicked, which its caller found. The second box lets a status fit in two registers.
    Panicked(Box<Box<dyn Any + Send>>),
}

impl Status {
    /// Puts `value` in the result's slot.
    #[inline]
    pub fn returned<'a>(slot: &mut Value<'a>, value: Value<'a>) -> Self {
        // The slot holds `()`, which the compiler cannot know.
        mem::forget(mem::replace(slot, value));
        Self::Returned
    }

    #[cold]
    pub(crate) fn panicked(payload: Box<dyn Any + Send>) -> Self {
        Self::Panicked(Box::new(payload))
    }
}
