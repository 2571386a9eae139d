//! Asks ART whether it is shutting down.
//!
//! `DestroyJavaVM` runs no shutdown hook on ART, and makes no virtual call that could be hooked before
//! it waits for the heap's daemon. So a held thread has to ask.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use mainspring_native::{Library, Table};

use crate::Error;
use crate::profile::ART_INSTANCE;

const IS_SHUTTING_DOWN: &str = "_ZN3art7Runtime14IsShuttingDownEPNS_6ThreadE";

/// The addresses of `Runtime::instance_` and `Runtime::IsShuttingDown(Thread*)`.
static EXPORTS: OnceLock<[usize; 2]> = OnceLock::new();

/// Looks for what [`is_shutting_down`] needs. `library` must be the ART that is about to be hooked.
///
/// Only exports will do, since the optimizer may change the parameters of a hidden function. A build
/// without them is held all the same: an app is killed, and never shuts its runtime down.
pub(super) fn find_shutdown_check(library: &Library) -> Result<(), Error> {
    let symbols = library.file().find_all(&[ART_INSTANCE, IS_SHUTTING_DOWN])?;
    if let [Ok(instance), Ok(method)] = &symbols[..]
        && [instance, method].iter().all(|symbol| symbol.table() == Table::Dynsym)
    {
        let [instance, method] = [library.address(instance)?, library.address(method)?];
        _ = EXPORTS.set([instance, method].map(|address| address.as_ptr().expose_provenance()));
    }
    Ok(())
}

/// # Safety
///
/// The caller must be inside a task's `Run`, and `thread` must be that method's argument.
pub(super) unsafe fn is_shutting_down(thread: *mut c_void) -> bool {
    type Method = unsafe extern "C" fn(*mut c_void, *mut c_void) -> bool;
    let Some(exports) = EXPORTS.get() else { return false };
    let [instance, method] = exports.map(ptr::with_exposed_provenance_mut::<c_void>);
    // SAFETY: the mangled names prove the types, and a hooked library stays loaded. The runtime is
    // destroyed only after its tasks' threads have ended. The method takes one lock for a moment,
    // and ART's own collection task calls it in this same state.
    unsafe {
        let runtime = AtomicPtr::<c_void>::from_ptr(instance.cast()).load(Ordering::Relaxed);
        !runtime.is_null() && std::mem::transmute::<*mut c_void, Method>(method)(runtime, thread)
    }
}
