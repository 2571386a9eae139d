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
/// `poll` too.
pub(super) fn readiness(
    io: &Io,
    interest: Interest,
    events: &[polling::Event],
) -> Option<Readiness> {
    let wanted = match interest {
        Interest::None => PollFlags::empty(),
        Interest::Readable => PollFlags::IN | HALF_CLOSED,
        Interest::Writable => PollFlags::OUT,
        Interest::Both => PollFlags::IN | HALF_CLOSED | PollFlags::OUT,
    };
    let reported = Readiness {
        readable: wanted.intersects(PollFlags::IN) && events.iter().any(|it| it.readable),
        writable: wanted.intersects(PollFlags::OUT) && events.iter().any(|it| it.writable),
        hung_up: events.iter().any(|it| it.is_interrupt()),
        error: events.iter().any(|it| it.is_err() == Some(true)),
    };
    combine(reported, poll_now(io, wanted))
}

/// `None` if the poller's report is out of date.
fn combine(reported: Readiness, polled: Option<PollFlags>) -> Option<Readiness> {
    // macOS cannot `poll` a terminal.
    let Some(flags) = polled else { return Some(reported) };
    if flags.is_empty() {
        // IOCP queues an event when it happens, and the input may have been read since. But before
        // Windows 10 2004, only that event tells of a connection that failed.
        let is_stale = cfg!(windows) && !reported.error && !reported.hung_up;
        return (!is_stale).then_some(reported);
    }
    let hung_up = flags.intersects(PollFlags::HUP | HALF_CLOSED);
    let error = flags.intersects(PollFlags::ERR);
    // Beside a hang-up, macOS leaves out `POLLOUT` and Windows `POLLIN`. A callback that waited for
    // either flag would be called for ever.
    let has_ended = flags.intersects(PollFlags::HUP | PollFlags::ERR);
    Some(Readiness {
        readable: flags.intersects(PollFlags::IN) || has_ended && reported.readable,
        writable: flags.intersects(PollFlags::OUT) || has_ended && reported.writable,
        hung_up,
        error,
    })
}

fn poll_now(io: &Io, wanted: PollFlags) -> Option<PollFlags> {
    let mut query = [PollFd::from_borrowed_fd(borrow(io).0, wanted)];
    rustix::io::retry_on_intr(|| poll(&mut query, Some(&Timespec::default()))).ok()?;
    Some(query[0].revents()).filter(|flags| !flags.contains(PollFlags::NVAL))
}

#[cfg(test)]
mod tests {
    use super::*;

    const READABLE: Readiness =
        Readiness { readable: true, writable: false, hung_up: false, error: false };
    const WRITABLE: Readiness = Readiness { readable: false, writable: true, ..READABLE };

    #[test]
    fn a_hang_up_hides_neither_room_on_macos_nor_the_end_of_input_on_windows() {
        let writer = combine(WRITABLE, Some(PollFlags::HUP)).unwrap();
        assert!(writer.writable && writer.hung_up && !writer.readable);
        let reader = combine(READABLE, Some(PollFlags::HUP)).unwrap();
        assert!(reader.readable && reader.hung_up && !reader.writable);
    }

    #[test]
    fn the_poller_is_believed_where_poll_has_no_answer() {
        assert!(combine(READABLE, None).unwrap().readable);
        let refused = Readiness { error: true, ..WRITABLE };
        assert!(combine(refused, Some(PollFlags::empty())).unwrap().error);
    }

    #[test]
    fn input_that_has_gone_is_not_reported_beside_room() {
        let both = Readiness { writable: true, ..READABLE };
        let ready = combine(both, Some(PollFlags::OUT)).unwrap();
        assert!(ready.writable && !ready.readable);
    }
}
