//! What the daemon asks of the operating system and its allocator, where they offer it.

#![cfg_attr(any(target_os = "linux", target_os = "android"), expect(unsafe_code))]

/// Makes this thread give way to the main thread when they share a core.
///
/// It is not made idle: it takes the allocator's locks, so starving it would stall the others.
pub(crate) fn lower_priority() {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    // SAFETY: it touches no memory. On Linux it affects only the calling thread, and may fail harmlessly.
    unsafe {
        libc::nice(10);
    }
}

/// Has glibc merge the main thread's free blocks now, and not in that thread's next large allocation.
///
/// Any `mallopt` does that first. This one names no option, so it changes nothing else.
pub(crate) fn merge_free_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only free memory, and locks the main arena while it does.
    unsafe {
        libc::mallopt(0, 0);
    }
}

/// Has the system's allocator return its free pages to the kernel.
pub(crate) fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only free memory, and locks each arena while it does.
    unsafe {
        libc::malloc_trim(0);
    }

    #[cfg(target_os = "android")]
    // SAFETY: the name is a C string, and Bionic's `mallopt` has this signature. It is looked up
    // because linking to it would need API level 26.
    unsafe {
        use std::ffi::{c_int, c_void};
        const M_PURGE: c_int = -101;
        type Mallopt = unsafe extern "C" fn(c_int, c_int) -> c_int;
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"mallopt".as_ptr());
        if let Some(mallopt) = std::mem::transmute::<*mut c_void, Option<Mallopt>>(symbol) {
            mallopt(M_PURGE, 0);
        }
    }
}
