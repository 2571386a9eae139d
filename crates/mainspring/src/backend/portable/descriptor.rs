//! What the backend has to ask the system about a descriptor, because `polling` does not say.

#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd};
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, BorrowedSocket};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::backend::{Io, Readiness};
use crate::base::Interest;

/// The peer has shut down its writing. Few systems tell that apart from a full hang-up.
#[cfg(any(target_os = "linux", target_os = "android"))]
const HALF_CLOSED: PollFlags = PollFlags::RDHUP;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const HALF_CLOSED: PollFlags = PollFlags::empty();

/// The descriptor and its number.
#[cfg(unix)]
pub(super) fn borrow(io: &Io) -> (BorrowedFd<'_>, usize) {
    (io.as_fd(), io.as_fd().as_raw_fd() as usize)
}

/// The socket and its number.
#[cfg(windows)]
pub(super) fn borrow(io: &Io) -> (BorrowedSocket<'_>, usize) {
    (io.as_socket(), io.as_socket().as_raw_socket() as usize)
}

#[cfg(unix)]
pub(super) fn is_file_or_folder(descriptor: BorrowedFd<'_>) -> std::io::Result<bool> {
    use rustix::fs::{FileType, fstat};

    let kind = FileType::from_raw_mode(fstat(descriptor)?.st_mode);
    Ok(matches!(kind, FileType::RegularFile | FileType::Directory))
}

/// What a descriptor is ready for, given the `events` that the poller has reported for it.
///
/// Those count a hang-up or an error as readiness, and on kqueue never name either. So this asks
/// `poll`, and falls back on them where that has no answer, as for a terminal on macOS.
pub(super) fn readiness(io: &Io, interest: Interest, events: &[polling::Event]) -> Readiness {
    let wanted = match interest {
        Interest::None => PollFlags::empty(),
        Interest::Readable => PollFlags::IN | HALF_CLOSED,
        Interest::Writable => PollFlags::OUT,
        Interest::Both => PollFlags::IN | HALF_CLOSED | PollFlags::OUT,
    };
    match poll_now(io, wanted) {
        Some(flags) => Readiness {
            readable: flags.intersects(PollFlags::IN),
            writable: flags.intersects(PollFlags::OUT),
            hung_up: flags.intersects(PollFlags::HUP | HALF_CLOSED),
            error: flags.intersects(PollFlags::ERR),
        },
        None => Readiness {
            readable: wanted.intersects(PollFlags::IN) && events.iter().any(|it| it.readable),
            writable: wanted.intersects(PollFlags::OUT) && events.iter().any(|it| it.writable),
            hung_up: events.iter().any(|it| it.is_interrupt()),
            error: events.iter().any(|it| it.is_err() == Some(true)),
        },
    }
}

fn poll_now(io: &Io, wanted: PollFlags) -> Option<PollFlags> {
    let mut query = [PollFd::from_borrowed_fd(borrow(io).0, wanted)];
    rustix::io::retry_on_intr(|| poll(&mut query, Some(&Timespec::default()))).ok()?;
    Some(query[0].revents()).filter(|flags| !flags.is_empty() && !flags.contains(PollFlags::NVAL))
}
