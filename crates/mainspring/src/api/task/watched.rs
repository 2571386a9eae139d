//! Waiting for a descriptor.

use std::cell::OnceCell;
use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::current_engine;
use super::naming_wait;
use crate::api::items::registration::Registration;
use crate::backend::{AsIo, Nonblocking};
use crate::base::{DescriptorError, Error, Interest, Refusal};
use crate::engine::Engine;
use crate::state::{ItemKind, Waiters, WatchState};

/// A descriptor that futures can read, write and wait for, on this thread's loop.
///
/// [`read`](Self::read) and [`write`](Self::write) make it non-blocking, and yield now and then even
/// if it is always ready. It is also an `AsyncRead` and an `AsyncWrite`, of both futures-io and tokio.
///
/// ```
/// # #[cfg(unix)] {
/// # use mainspring::{Mode, RunLoop, task::Watched};
/// # use std::io::Write;
/// # use std::os::unix::net::UnixStream;
/// let main = RunLoop::<()>::new()?;
/// let (ours, mut theirs) = UnixStream::pair()?;
/// let socket = Watched::new(ours)?;
/// let _reader = main.spawn(async move { assert_eq!(socket.read(&mut [0; 9]).await.unwrap(), 2) });
/// main.post(move |_, _| theirs.write_all(b"hi").unwrap())?;
/// main.run_in(&mut (), Mode::DEFAULT)?;
/// # }
/// # Ok::<(), mainspring::Error>(())
/// ```
pub struct Watched<F> {
    registration: Registration,
    pub(super) io: Rc<F>,
    /// Set by the first read or write.
    pub(super) nonblocking: OnceCell<Nonblocking>,
}

impl<F: AsIo + 'static> Watched<F> {
    /// Takes `io` until this is dropped.
    ///
    /// # Errors
    /// As for [`RunLoop::readable`](crate::RunLoop::readable).
    #[track_caller]
    pub fn new(io: F) -> Result<Self, DescriptorError<F>> {
        let (io, interest) = (Rc::new(io), Interest::None);
        let (engine, (readers, writers)) = (current_engine(), Default::default());
        let served_at = engine.poller.count_served();
        let watch =
            WatchState { io: io.clone(), readers, writers, interest, served_at, is_urgent: false };
        let (registration, io) =
            Registration::watching(&engine, ItemKind::Watch(watch), interest, io)?;
        Ok(Self { registration, io, nonblocking: OnceCell::new() })
    }

    /// The value that owns the descriptor.
    pub fn io(&self) -> &F {
        &self.io
    }

    /// Resolves when the descriptor has input, has hung up or has an error. It always yields first,
    /// so a loop that awaits it before each operation starves nothing.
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

    async fn wait(&self, side: Side) -> Result<(), Error> {
        let mut round = None;
        poll_fn(|context| self.poll_ready(side, &mut round, context)).await
    }

    /// Says whether the descriptor has been ready since `round`, which the first call sets.
    pub(super) fn poll_ready(
        &self,
        side: Side,
        round: &mut Option<u64>,
        context: &Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let (engine, mut waker) = (self.engine()?, Some(context.waker().clone()));
        let is_urgent = engine.is_in_urgent_task();
        engine.poller.has_urgent.update(|has_urgent| has_urgent || is_urgent);
        let is_ready = engine.update_watch(self.registration.key, |watch| {
            watch.is_urgent = is_urgent;
            let waiters = side(watch);
            waiters.poll(*round.get_or_insert(waiters.round()), &mut waker)
        })?;
        let origin = || engine.registry().item(self.registration.key).map(|item| item.origin);
        match engine.monitor.is_on().then(origin).flatten() {
            _ if is_ready => Poll::Ready(Ok(())),
            Some(origin) => naming_wait("descriptor", origin, Poll::Pending),
            None => Poll::Pending,
        }
    }

    pub(super) fn engine(&self) -> Result<Rc<Engine>, Error> {
        self.registration.engine().ok_or(Error::Refused(Refusal::LoopGone))
    }
}

/// Picks the readers or the writers.
pub(super) type Side = fn(&mut WatchState) -> &mut Waiters;

impl<F: fmt::Debug> fmt::Debug for Watched<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watched").field(&self.io).finish()
    }
}
