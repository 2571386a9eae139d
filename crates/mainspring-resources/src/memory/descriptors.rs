//! Whether the process is running out of descriptors, which held work may be keeping open.

use std::fs::File;
use std::os::fd::AsRawFd;

/// Whether three quarters of them are taken. A new one gets the lowest free number, so no count is needed.
pub(super) fn are_scarce() -> bool {
    // SAFETY: it takes no pointer, and only reads the process's limit.
    let limit = unsafe { libc::sysconf(libc::_SC_OPEN_MAX) };
    let is_high = |file: File| limit > 0 && libc::c_long::from(file.as_raw_fd()) >= limit / 4 * 3;
    File::open("/dev/null").is_ok_and(is_high)
}
