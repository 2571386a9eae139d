//! A line of source that threads share without a lock.

#![allow(unsafe_code)]

use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::base::Origin;

pub(crate) struct OriginCell(AtomicPtr<Location<'static>>);

impl Default for OriginCell {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::from_ref(Location::caller()).cast_mut()))
    }
}

impl OriginCell {
    #[inline]
    pub(crate) fn set(&self, origin: Origin) {
        self.0.store(ptr::from_ref(origin).cast_mut(), Ordering::Release);
    }

    pub(crate) fn get(&self) -> Origin {
        // SAFETY: only `'static` shared references are ever stored, and the load acquires the store.
        unsafe { &*self.0.load(Ordering::Acquire) }
    }
}
