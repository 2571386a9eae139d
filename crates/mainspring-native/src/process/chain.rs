//! The chain of functions behind each hooked slot.
//!
//! The slot points to the newest replacement, and each one's [`Link`] to the function beneath it.
//! Callers walk the chain with no lock, which these rules make safe:
//!
//! 1. Chains change only under [`LAYERS`], by one atomic store at a time.
//! 2. A link is a static and belongs to one slot for ever. Its `next` is set before the slot points
//!    to its replacement, and is never cleared. So a late caller still reaches the original.
//! 3. A layer leaves by redirecting whatever points to it. If that is a hook of other code, or the
//!    page cannot be written, it stays in the chain as not installed, and leaves when it can.
//! 4. Pages are opened only under the linker's lock, or another copy of this crate could take their
//!    protection for the lasting one, or restore it during our store. That lock comes before
//!    [`LAYERS`], since a library's initializer may hold it and install hooks.

#![expect(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::maps::Maps;
use super::pages::Pages;
use crate::Error;

/// All that are in a chain, oldest first.
static LAYERS: Mutex<Vec<Layer>> = Mutex::new(Vec::new());

/// The part of a hook that does not depend on its signature.
#[derive(Debug)]
pub struct Link {
    /// 0 until it is first installed.
    slot: AtomicUsize,
    next: AtomicPtr<c_void>,
    is_installed: AtomicBool,
}

/// A replacement in a slot.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub slot: usize,
    /// An address whose provenance is exposed.
    pub replacement: usize,
    pub link: &'static Link,
}

impl Link {
    pub const fn new() -> Self {
        Self {
            slot: AtomicUsize::new(0),
            next: AtomicPtr::new(ptr::null_mut()),
            is_installed: AtomicBool::new(false),
        }
    }

    /// Null if it has never been installed.
    #[inline]
    pub fn next(&self) -> *mut c_void {
        let next = self.next.load(Acquire);
        if next.is_null() { self.first_next() } else { next }
    }

    /// A virtual call reads the slot with no barrier, so on Arm it may see the slot's store before
    /// the link's. Any earlier `next` will do, but for the first there is none.
    #[cold]
    fn first_next(&self) -> *mut c_void {
        let _installer_is_done = lock();
        self.next.load(Acquire)
    }

    #[inline]
    pub fn is_installed(&self) -> bool {
        self.is_installed.load(Acquire)
    }
}

impl Layer {
    fn replacement(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.replacement)
    }

    fn has_link_of(&self, other: &Self) -> bool {
        ptr::eq(self.link, other.link)
    }

    fn push(&self, slot: &AtomicPtr<c_void>) {
        // Other code may be hooking the same slot, without our lock.
        let _always_ok = slot.fetch_update(SeqCst, SeqCst, |top| {
            self.link.next.store(top, Release);
            Some(self.replacement())
        });
    }

    /// Takes it out of its chain, and says whether it is out.
    fn unlink(&self, layers: &[Self], slot: Option<&AtomicPtr<c_void>>) -> bool {
        let (this, next) = (self.replacement(), self.link.next.load(Relaxed));
        let mut chain = layers.iter().filter(|layer| layer.slot == self.slot);
        if let Some(above) = chain.find(|layer| layer.link.next.load(Relaxed) == this) {
            above.link.next.store(next, Release);
            return true;
        }
        slot.is_some_and(|slot| match slot.compare_exchange(this, next, SeqCst, SeqCst) {
            Ok(_) => true,
            // Other code may have put back what was there before us.
            Err(top) => top == next,
        })
    }
}

/// Puts all of `new` on top of their chains, or none.
///
/// # Safety
///
/// As for `Hooks::install`, and under the linker's lock.
pub unsafe fn install(new: &[Layer], maps: &Maps) -> Result<(), Error> {
    let mut layers = lock();
    let mut pages = Pages::new(maps);
    let mut slots = Vec::new();
    for (index, layer) in new.iter().enumerate() {
        check_is_free(layer, &new[..index])?;
        // SAFETY: The caller vouches for the slot, and rule 4 keeps other installers away.
        let slot = unsafe { pages.open(layer.slot) }?;
        if !maps.allows(slot.load(Relaxed).addr(), libc::PROT_EXEC) {
            return Err(Error::BadSlot { address: layer.slot });
        }
        slots.push(slot);
    }
    // Nothing fails from here on.
    for (layer, slot) in new.iter().zip(slots) {
        sweep(&mut layers, layer.slot, Some(slot));
        layer.link.slot.store(layer.slot, Relaxed);
        layer.link.is_installed.store(true, Release);
        // One that never left is called already, and a second entry would make a cycle.
        if !layers.iter().any(|linked| linked.has_link_of(layer)) {
            layer.push(slot);
            layers.push(*layer);
        }
    }
    Ok(())
}

fn check_is_free(layer: &Layer, earlier: &[Layer]) -> Result<(), Error> {
    if let Some(twin) = earlier.iter().find(|other| other.has_link_of(layer)) {
        return Err(Error::HookInUse { address: twin.slot });
    }
    let address = layer.link.slot.load(Relaxed);
    if layer.link.is_installed() || ![0, layer.slot].contains(&address) {
        return Err(Error::HookInUse { address });
    }
    Ok(())
}

/// # Safety
///
/// `old` must have been installed, under a promise that still holds. Rule 4 applies.
pub unsafe fn remove(old: &[Layer], maps: Option<&Maps>) {
    let mut layers = lock();
    let mut pages = maps.map(Pages::new);
    for layer in old {
        layer.link.is_installed.store(false, Release);
        // SAFETY: As in `install`.
        let slot = pages.as_mut().and_then(|pages| unsafe { pages.open(layer.slot) }.ok());
        sweep(&mut layers, layer.slot, slot);
    }
}

/// Unlinks the layers at `address` that are not installed, as far as rule 3 allows.
fn sweep(layers: &mut Vec<Layer>, address: usize, slot: Option<&AtomicPtr<c_void>>) {
    for index in (0..layers.len()).rev() {
        let layer = layers[index];
        if layer.slot == address && !layer.link.is_installed() && layer.unlink(layers, slot) {
            layers.remove(index);
        }
    }
}

fn lock() -> MutexGuard<'static, Vec<Layer>> {
    LAYERS.lock().unwrap_or_else(PoisonError::into_inner)
}
