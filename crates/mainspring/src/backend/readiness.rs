//! Asking which descriptors are ready, without taking an event or a wake-up from the backend.

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Io;
use super::streams::borrow;
use crate::base::Interest;

/// For each, whether its callback would run. If the system does not say, none would.
pub(crate) fn are_ready(watched: &[(Io, Interest)]) -> Vec<bool> {
    let flags = |interest| match interest {
        Interest::None => PollFlags::empty(),
        Interest::Readable => PollFlags::IN,
        Interest::Writable => PollFlags::OUT,
        Interest::Both => PollFlags::IN | PollFlags::OUT,
    };
    let entry = |(io, interest)| PollFd::from_borrowed_fd(borrow(io), flags(interest));
    let mut entries: Vec<_> = watched.iter().map(|(io, it)| entry((&**io, *it))).collect();
    if !entries.is_empty() {
        _ = poll(&mut entries, Some(&Timespec::default()));
    }
    let is_ready = |(entry, &(_, interest)): (&PollFd<'_>, _)| {
        interest != Interest::None && !(entry.revents() - PollFlags::NVAL).is_empty()
    };
    entries.iter().zip(watched).map(is_ready).collect()
}
