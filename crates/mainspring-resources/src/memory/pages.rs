//! Counts the resident pages in a range of addresses.

use std::ops::Range;
use std::ptr;

/// Returns `None` if part of the range is not mapped. The time that it takes grows with the range.
pub(super) fn resident_bytes(range: &Range<usize>) -> Option<u64> {
    // SAFETY: `sysconf` has no preconditions.
    let page_size = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
    let mut flags = [0_u8; 4096];
    let chunk = flags.len() * page_size;
    let mut pages = 0;
    for start in (range.start / page_size * page_size..range.end).step_by(chunk) {
        let length = chunk.min(range.end - start);
        let flags = &mut flags[..length.div_ceil(page_size)];
        // SAFETY: the kernel writes one byte for each page, and `flags` has that many. It does not
        // touch the range itself, and refuses one that is not mapped.
        if unsafe { libc::mincore(ptr::without_provenance_mut(start), length, flags.as_mut_ptr()) }
            != 0
        {
            return None;
        }
        pages += flags.iter().map(|flag| u64::from(flag & 1)).sum::<u64>();
    }
    Some(pages * page_size as u64)
}
