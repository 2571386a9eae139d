//! Keeping the C allocator from stalling the loop.

/// glibc sets small freed blocks aside in *fast bins*, and merges them all inside some later call.
/// After a million frees, that call takes 100 ms. Without fast bins, each free pays its own share.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn turn_off_fast_bins() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    {
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: it takes no pointer, and sets one word under the main arena's lock. A thread that
        // still sees the old value puts a block in a fast bin, and merging empties every bin.
        ONCE.call_once(|| _ = unsafe { libc::mallopt(libc::M_MXFAST, 0) });
    }
}
