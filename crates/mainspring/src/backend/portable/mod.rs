//! The portable backend, on `polling`: kqueue on macOS and the BSDs, and IOCP on Windows.

mod descriptor;
mod poller;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::io::ErrorKind::{InvalidInput, PermissionDenied};
use std::sync::{Arc, Weak};
use std::time::Duration;

use polling::PollMode;

use self::poller::SharedPoller;
use super::{Backend, Event, HostPoller, Io, Notifier, Timeout};
use crate::base::{Error, Interest};

pub(crate) struct System {
    shared: Arc<SharedPoller>,
    /// By the descriptor's number, since the poller's keys may be too narrow for a token.
    watched: RefCell<HashMap<usize, Watched>>,
    found: RefCell<Vec<polling::Event>>,
}

struct Watched {
    /// Keeps the descriptor open for as long as the poller knows it.
    io: Io,
    token: u64,
    interest: Interest,
}

impl System {
    pub(crate) fn new() -> io::Result<Self> {
        let shared = Arc::new(SharedPoller::new()?);
        Ok(Self { shared, watched: RefCell::default(), found: RefCell::default() })
    }
}

impl Backend for System {
    fn notifier(&self) -> Weak<dyn Notifier> {
        Arc::<SharedPoller>::downgrade(&self.shared)
    }

    #[allow(unsafe_code)]
    fn add(&self, io: &Io, token: u64, interest: Interest) -> Result<(), Error> {
        let (source, number) = descriptor::borrow(io);
        if self.watched.borrow().contains_key(&number) {
            return Err(Error::DescriptorInUse);
        }
        // kqueue would take one, and then report it by rules of its own.
        #[cfg(unix)]
        if descriptor::is_file_or_folder(source)? {
            return Err(Error::NotPollable);
        }
        let (event, mode) = setting(number, interest);
        // SAFETY: `watched` keeps the descriptor open until `remove` or `drop` has deleted it.
        if let Err(error) = unsafe { self.shared.poller.add_with_mode(&source, event, mode) } {
            // On kqueue the poller remembers even a descriptor that it failed to add.
            _ = self.shared.poller.delete(source);
            // epoll says `EPERM`, and kqueue `EINVAL`, as for `/dev/tty`.
            let is_refused = cfg!(unix) && matches!(error.kind(), PermissionDenied | InvalidInput);
            return Err(if is_refused { Error::NotPollable } else { Error::Io(error) });
        }
        self.watched.borrow_mut().insert(number, Watched { io: io.clone(), token, interest });
        Ok(())
    }

    fn modify(&self, io: &Io, token: u64, interest: Interest) -> io::Result<()> {
        let (source, number) = descriptor::borrow(io);
        let (event, mode) = setting(number, interest);
        self.shared.poller.modify_with_mode(source, event, mode)?;
        self.shared.note_change();
        self.watched.borrow_mut().insert(number, Watched { io: io.clone(), token, interest });
        Ok(())
    }

    fn remove(&self, io: &Io) -> io::Result<()> {
        let (source, number) = descriptor::borrow(io);
        self.watched.borrow_mut().remove(&number);
        self.shared.note_change();
        self.shared.poller.delete(source)
    }

    fn wait(&self, timeout: Timeout, ready: &mut Vec<Event>) -> Result<(), Error> {
        let (watched, mut found) = (self.watched.borrow(), self.found.borrow_mut());
        found.clear();
        self.shared.wait_as_loop(timeout, watched.len(), &mut found)?;
        // kqueue reports each direction on its own.
        found.sort_unstable_by_key(|event| event.key);
        ready.extend(found.chunk_by(|a, b| a.key == b.key).filter_map(|events| {
            let Watched { io, token, interest } = watched.get(&events[0].key)?;
            Some(Event::new(*token, descriptor::readiness(io, *interest, events)?))
        }));
        Ok(())
    }

    fn host_poller(&self) -> Result<Arc<dyn HostPoller>, Error> {
        Ok(self.shared.clone())
    }

    fn spin_lead(&self) -> Duration {
        Duration::from_micros(150)
    }
}

impl Drop for System {
    fn drop(&mut self) {
        if self.shared.maker.is_ancestor() {
            // The poller's own destructor would take its notifier out of the parent's epoll set, or
            // close the number of a kqueue, which a child does not inherit.
            return std::mem::forget(self.shared.clone());
        }
        // A host poller can keep the poller alive for longer than the descriptors.
        for watched in self.watched.get_mut().values() {
            _ = self.shared.poller.delete(descriptor::borrow(&watched.io).0);
        }
    }
}

fn setting(number: usize, interest: Interest) -> (polling::Event, PollMode) {
    match interest {
        // Hang-up and error cannot be masked everywhere, but this way they come only once.
        Interest::None => (polling::Event::none(number), PollMode::Oneshot),
        Interest::Readable => (polling::Event::readable(number), PollMode::Level),
        Interest::Writable => (polling::Event::writable(number), PollMode::Level),
        Interest::Both => (polling::Event::all(number), PollMode::Level),
    }
}
