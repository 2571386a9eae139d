//! Slots that are writable for a moment.

#![expect(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::{io, ptr};

use super::maps::Maps;
use crate::Error;

/// Makes pages writable, and gives them their earlier protection back when it is dropped.
pub struct Pages<'m> {
    /// Read before the linker's lock was taken, when another installer may have had a page open. So
    /// it does not tell whether a page is writable.
    maps: &'m Maps,
    opened: Vec<(usize, c_int)>,
}

impl<'m> Pages<'m> {
    pub fn new(maps: &'m Maps) -> Self {
        Self { maps, opened: Vec::new() }
    }

    /// The slot at `address`, which may be written until `self` is dropped.
    ///
    /// # Safety
    ///
    /// While the reference is in use, the page must stay mapped, nothing else may change its
    /// protection, and other threads may access the word only atomically or by calling through it.
    pub unsafe fn open<'a>(&mut self, address: usize) -> Result<&'a AtomicPtr<c_void>, Error> {
        let protection = self.maps.at(address).map_or(libc::PROT_NONE, |it| it.protection);
        if protection & libc::PROT_READ == 0
            || !address.is_multiple_of(align_of::<AtomicPtr<c_void>>())
        {
            return Err(Error::BadSlot { address });
        }
        let refused = |source| Error::Protect { address, source };
        // SAFETY: The caller vouches for the word.
        if !unsafe { is_writable(address) }.map_err(refused)? {
            let page = address - address % page_size();
            // SAFETY: No access that worked before is taken away.
            unsafe { protect(page, protection | libc::PROT_WRITE) }.map_err(refused)?;
            self.opened.push((page, protection & !libc::PROT_WRITE));
        }
        // SAFETY: It is aligned, readable and writable. The caller vouches for the rest.
        Ok(unsafe { AtomicPtr::from_ptr(ptr::with_exposed_provenance_mut(address)) })
    }
}

impl Drop for Pages<'_> {
    fn drop(&mut self) {
        for &(page, protection) in &self.opened {
            // SAFETY: This is the protection that the page's owner gave it.
            // If it is refused, the page stays writable, with which the program still works.
            let _ = unsafe { protect(page, protection) };
        }
    }
}

/// Has the kernel add 0 to the word, which fails with `EFAULT` where a store would crash.
///
/// The program headers would not tell of a page that another library's hooks have left writable.
///
/// # Safety
///
/// The word must be aligned, and other threads may write to it only atomically.
unsafe fn is_writable(address: usize) -> io::Result<bool> {
    // The operation is `FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)`.
    const FUTEX_WAKE_OP_PRIVATE: c_int = 5 | 128;
    const ADD_ZERO: u32 = 1 << 28;
    let (no_waiters, word) = (0_u32, ptr::with_exposed_provenance_mut::<u32>(address));
    // SAFETY: The addition is atomic and changes nothing, and nobody waits on either word.
    let result = unsafe {
        let first = &raw const no_waiters;
        libc::syscall(libc::SYS_futex, first, FUTEX_WAKE_OP_PRIVATE, 0, 0_usize, word, ADD_ZERO)
    };
    match (result < 0).then(io::Error::last_os_error) {
        None => Ok(true),
        Some(error) if error.raw_os_error() == Some(libc::EFAULT) => Ok(false),
        Some(error) => Err(error),
    }
}

/// # Safety
///
/// `protection` must allow each access that the program makes to the page.
unsafe fn protect(page: usize, protection: c_int) -> io::Result<()> {
    // SAFETY: The caller vouches for it.
    match unsafe { libc::mprotect(ptr::with_exposed_provenance_mut(page), page_size(), protection) }
    {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Newer phones have pages of 16 KiB.
fn page_size() -> usize {
    // SAFETY: It has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
