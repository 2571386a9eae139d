//! Sources that watch a file descriptor.

use std::fmt;
use std::rc::Rc;

use super::registration::{Registration, guard_methods, mode_methods, reentrant};
use crate::api::run_loop::RunLoop;
use crate::backend::{AsIo, Readiness};
use crate::base::{DescriptorError, Error, Interest};
use crate::state::{DescriptorState, ItemKind};

impl<S: 'static> RunLoop<S> {
    /// Calls `callback` in every pass for as long as `io` has input, has hung up or has an error.
    ///
    /// The loop owns `io` until the registration ends, and lends it to the callback. To keep using
    /// it elsewhere, pass an `Rc` or an `Arc` of it. Read it unbuffered: the loop cannot see input
    /// that waits in a buffer of the program's. On Windows, `io` is a socket.
    ///
    /// # Errors
    /// [`Error::NotPollable`], [`Error::DescriptorInUse`] or [`Error::Io`], with `io`.
    #[track_caller]
    pub fn readable<F: AsIo + 'static>(
        &self,
        io: F,
        callback: impl Fn(&mut S, &Self, Ready<'_, F>) + 'static,
    ) -> Result<Descriptor, DescriptorError<F>> {
        self.watch(io, Interest::Readable, callback)
    }

    /// Like [`RunLoop::readable`], for as long as `io` has room for output.
    ///
    /// # Errors
    /// The same.
    #[track_caller]
    pub fn writable<F: AsIo + 'static>(
        &self,
        io: F,
        callback: impl Fn(&mut S, &Self, Ready<'_, F>) + 'static,
    ) -> Result<Descriptor, DescriptorError<F>> {
        self.watch(io, Interest::Writable, callback)
    }

    #[track_caller]
    fn watch<F: AsIo + 'static>(
        &self,
        io: F,
        interest: Interest,
        callback: impl Fn(&mut S, &Self, Ready<'_, F>) + 'static,
    ) -> Result<Descriptor, DescriptorError<F>> {
        let io = Rc::new(io);
        let lent = io.clone();
        let callback = reentrant(move |state, main, item, readiness| {
            callback(state, main, Ready { io: &*lent, readiness, descriptor: &Descriptor(item) });
        });
        let state = DescriptorState {
            callback,
            io: io.clone(),
            interest,
            muted: false,
            served_at: self.engine.poller.count_served(),
            is_urgent: false,
        };
        Registration::watching(&self.engine, ItemKind::Descriptor(state), interest, io)
            .map(|(item, _)| Descriptor(item))
    }
}

/// The guard of a descriptor source, from [`RunLoop::readable`] or [`RunLoop::writable`].
///
/// It is level-triggered, so the callback need not drain the descriptor, but it must cancel or
/// pause it at the end of input. A nested run may re-enter the callback.
///
/// ```
/// # use mainspring::{Mode, RunLoop};
/// # use std::io::{Read, Write};
/// # use std::net::{TcpListener, TcpStream};
/// let main = RunLoop::<Vec<u8>>::new()?;
/// let listener = TcpListener::bind("127.0.0.1:0")?;
/// let mut writer = TcpStream::connect(listener.local_addr()?)?;
/// let (reader, _) = listener.accept()?;
/// let _input = main.readable(reader, |input, _, ready| {
///     let mut bytes = [0; 512];
///     match ready.io().read(&mut bytes) {
///         Ok(0) | Err(_) => _ = ready.descriptor().cancel(),
///         Ok(count) => input.extend(&bytes[..count]),
///     }
/// })?;
/// writer.write_all(b"hello")?;
/// drop(writer);
///
/// let mut input = Vec::new();
/// main.run_in(&mut input, Mode::DEFAULT)?;
/// assert_eq!(input, b"hello");
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard stops watching the descriptor; keep it or detach it"]
pub struct Descriptor(pub(super) Registration);

impl Descriptor {
    /// Has it served ahead of the other descriptors, and within 1 ms even while those flood a mode
    /// with frames. It is for the keyboard, say.
    pub fn urgent(self) -> Self {
        self.0.update(|item, engine| {
            if let ItemKind::Descriptor(descriptor) = &mut item.kind {
                descriptor.is_urgent = true;
                engine.poller.has_urgent.set(true);
            }
        });
        self
    }

    /// Changes what it is watched for. Once the registration has ended this does nothing.
    ///
    /// # Errors
    /// [`Error::Io`] if the system refuses.
    pub fn set_interest(&self, interest: Interest) -> Result<(), Error> {
        let mut io = None;
        self.0.update(|item, _| {
            if let ItemKind::Descriptor(descriptor) = &mut item.kind
                && descriptor.interest != interest
            {
                (descriptor.interest, descriptor.muted) = (interest, false);
                io = Some(descriptor.io.clone());
            }
        });
        if let Some((io, engine)) = io.zip(self.0.engine()) {
            engine.poller.backend.modify(&io, self.0.key.token(), interest)?;
        }
        Ok(())
    }

    mode_methods!();
    guard_methods!();
}

/// A ready descriptor, as its callback is told of it.
pub struct Ready<'a, F> {
    io: &'a F,
    readiness: Readiness,
    descriptor: &'a Descriptor,
}

impl<'a, F> Ready<'a, F> {
    /// The value that owns the descriptor.
    pub fn io(&self) -> &'a F {
        self.io
    }

    /// The registration, to cancel it or to change its interest.
    pub fn descriptor(&self) -> &'a Descriptor {
        self.descriptor
    }

    /// Whether there is input.
    pub fn is_readable(&self) -> bool {
        self.readiness.readable
    }

    /// Whether there is room for output.
    pub fn is_writable(&self) -> bool {
        self.readiness.writable
    }

    /// Whether the other end has closed, or has shut down its writing. Input may still be unread.
    pub fn is_hung_up(&self) -> bool {
        self.readiness.hung_up
    }

    /// Whether the descriptor has an error, which the next read or write returns.
    pub fn is_error(&self) -> bool {
        self.readiness.error
    }
}

impl<F> fmt::Debug for Ready<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ready").field(&self.readiness).finish()
    }
}
