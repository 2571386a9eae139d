//! Waiting for a descriptor.

use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use super::current_engine;
use crate::api::items::registration::Registration;
use crate::backend::AsIo;
use crate::base::{DescriptorError, Error, Interest, Refusal};
use crate::state::{ItemKind, Waiters, WatchState};

/// A descriptor that futures can wait for, on this thread's loop.
///
/// Make it non-blocking: try the read or write first, and wait only if that would block.
///
/// ```
/// # #[cfg(unix)] {
/// # use mainspring::{Error, Mode, RunLoop, task::Watched};
/// # use std::io::{ErrorKind, Read, Write};
/// # use std::os::unix::net::UnixStream;
/// async fn read(socket: &Watched<UnixStream>, bytes: &mut [u8]) -> Result<usize, Error> {
///     loop {
///         match socket.io().read(bytes) {
///             Err(error) if error.kind() == ErrorKind::WouldBlock => socket.readable().await?,
///             result => return Ok(result?),
///         }
///     }
/// }
///
/// let main = RunLoop::<()>::new()?;
/// let (ours, mut theirs) = UnixStream::pair()?;
/// ours.set_nonblocking(true)?;
/// let socket = Watched::new(ours)?;
/// let _reader = main.spawn(async move { assert_eq!(read(&socket, &mut [0; 9]).await.unwrap(), 2) });
/// main.post(move |_, _| theirs.write_all(b"hi").unwrap())?;
/// main.run_in(&mut (), Mode::DEFAULT)?;
/// # }
/// # Ok::<(), mainspring::Error>(())
/// ```
pub struct Watched<F> {
    registration: Registration,
    io: Rc<F>,
}

impl<F: AsIo + 'static> Watched<F> {
    /// Takes `io` until this is dropped.
    ///
    /// # Errors
    /// As for [`RunLoop::readable`](crate::RunLoop::readable).
    #[track_caller]
    pub fn new(io: F) -> Result<Self, DescriptorError<F>> {
        let (io, interest) = (Rc::new(io), Interest::None);
        let (readers, writers) = Default::default();
        let watch = ItemKind::Watch(WatchState { io: io.clone(), readers, writers, interest });
        let (registration, io) = Registration::watching(&current_engine(), watch, interest, io)?;
        Ok(Self { registration, io })
    }

    /// The value that owns the descriptor.
    pub fn io(&self) -> &F {
        &self.io
    }

    /// Resolves when the descriptor has input, has hung up or has an error.
    ///
    /// # Errors
    /// [`Error::Io`], or [`Error::Refused`] if the loop is gone.
    pub async fn readable(&self) -> Result<(), Error> {
        self.wait(|watch| &mut watch.readers).await
    }

    /// Resolves when the descriptor has room for output, has hung up or has an error.
    ///
    /// # Errors
    /// The same.
    pub async fn writable(&self) -> Result<(), Error> {
        self.wait(|watch| &mut watch.writers).await
    }

    async fn wait(&self, side: fn(&mut WatchState) -> &mut Waiters) -> Result<(), Error> {
        let mut round = None;
        poll_fn(|context| {
            let engine = self.registration.engine().ok_or(Error::Refused(Refusal::LoopGone))?;
            let mut waker = Some(context.waker().clone());
            let is_ready = engine.update_watch(self.registration.key, |watch| {
                let waiters = side(watch);
                waiters.poll(*round.get_or_insert(waiters.round()), &mut waker)
            })?;
            if is_ready { Poll::Ready(Ok(())) } else { Poll::Pending }
        })
        .await
    }
}

impl<F: fmt::Debug> fmt::Debug for Watched<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watched").field(&self.io).finish()
    }
}
