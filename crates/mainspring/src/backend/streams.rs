//! What reading and writing a descriptor from a future needs of the system.

use std::io;

use rustix::fd::BorrowedFd;
use rustix::io::Errno;
use rustix::net::{Shutdown, shutdown};

use super::{AsIo, Io};

/// The guard of a descriptor that has been made non-blocking.
pub(crate) struct Nonblocking {
    /// A standard stream that was blocking. The shell shares that setting, and expects it back.
    /// Other descriptors stay as they are, since a duplicate may still be in use.
    restored: Option<Io>,
}

impl Nonblocking {
    pub(crate) fn set(io: Io) -> io::Result<Self> {
        #[cfg(unix)]
        let must_restore = std::os::fd::AsRawFd::as_raw_fd(&io.as_fd()) <= 2
            && !rustix::fs::fcntl_getfl(&*io)?.contains(rustix::fs::OFlags::NONBLOCK);
        #[cfg(windows)]
        let must_restore = false;
        rustix::io::ioctl_fionbio(borrow(&*io), true)?;
        Ok(Self { restored: must_restore.then_some(io) })
    }
}

impl Drop for Nonblocking {
    fn drop(&mut self) {
        if let Some(io) = &self.restored {
            _ = rustix::io::ioctl_fionbio(borrow(&**io), false);
        }
    }
}

/// Tells a socket's peer that the input has ended. A pipe's reader learns that when it is closed.
pub(crate) fn shut_down_writing(io: &dyn AsIo) -> io::Result<()> {
    match shutdown(borrow(io), Shutdown::Write) {
        Err(Errno::NOTSOCK | Errno::NOTCONN) => Ok(()),
        result => Ok(result?),
    }
}

pub(super) fn borrow(io: &dyn AsIo) -> BorrowedFd<'_> {
    #[cfg(unix)]
    return io.as_fd();
    #[cfg(windows)]
    return io.as_socket();
}
