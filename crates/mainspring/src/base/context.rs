//! What a run lends to each callback.

#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// A `&mut S` and a `&RunLoop<S>` with their type erased, so that the engine is compiled once and
/// no handle needs to name `S`. As `dyn Any` they would cost each message two virtual calls.
pub(crate) struct Context<'a> {
    state: NonNull<()>,
    run_loop: NonNull<()>,
    types: TypeId,
    borrows: PhantomData<&'a mut ()>,
}

impl<'a> Context<'a> {
    pub(crate) fn new<S: 'static, L: 'static>(state: &'a mut S, run_loop: &'a L) -> Self {
        Self {
            state: NonNull::from(state).cast(),
            run_loop: NonNull::from(run_loop).cast(),
            types: TypeId::of::<(*mut S, *const L)>(),
            borrows: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn parts<S: 'static, L: 'static>(&mut self) -> (&mut S, &L) {
        assert!(
            self.types == TypeId::of::<(*mut S, *const L)>(),
            "a callback has its loop's state type"
        );
        // SAFETY: both were made from references of these types, which are borrowed for `'a`. The
        // state is lent on for no longer than `self` is borrowed.
        unsafe { (self.state.cast().as_mut(), self.run_loop.cast().as_ref()) }
    }
}
