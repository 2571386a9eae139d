//! Offloads that a task awaits.

use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::submitted::{Submitted, new_mailbox};
use crate::api::task::current_engine;
use crate::base::Error;
use crate::engine::Engine;
use crate::workers::{Mailbox, Outlet, Streamed, Worker};

/// Like [`RunLoop::offload`](crate::RunLoop::offload), for a task. The work is queued at once, and
/// is urgent if the task is.
///
/// ```
/// # use mainspring::{Mode, RunLoop, pool};
/// let main = RunLoop::<()>::new()?;
/// let _task = main.spawn(async {
///     let sum = pool::offload(|_| (1..=100).sum::<u32>()).await;
///     assert_eq!(sum.unwrap(), 5050);
/// });
/// main.run_in(&mut (), Mode::DEFAULT)?;
/// # Ok::<(), mainspring::Error>(())
/// ```
///
/// # Panics
/// On a thread that has no loop.
#[track_caller]
pub fn offload<R: Send + 'static>(
    work: impl FnOnce(&mut Worker) -> R + Send + 'static,
) -> OffloadFuture<R> {
    OffloadFuture(OffloadStream::new(None, |outlet| work(outlet)))
}

/// Like [`RunLoop::offload_stream`](crate::RunLoop::offload_stream), for a task. See [`offload`].
#[track_caller]
pub fn offload_stream<T: Send + 'static, R: Send + 'static>(
    capacity: usize,
    work: impl FnOnce(&mut Outlet<'_, T>) -> R + Send + 'static,
) -> OffloadStream<T, R> {
    OffloadStream::new(Some(capacity), work)
}

/// The result of [`offload`], or [`Error::Cancelled`] if the loop is dropped before the work has
/// begun. Dropping it cancels the work.
#[must_use = "dropping this cancels the offload; await it"]
pub struct OffloadFuture<R>(OffloadStream<Infallible, R>);

impl<R> OffloadFuture<R> {
    /// See [`Offload::urgent`](super::Offload::urgent).
    pub fn urgent(self) -> Self {
        Self(self.0.urgent())
    }

    /// Gives up the result. See [`Offload::detach`](super::Offload::detach).
    pub fn detach(self) {
        self.0.submitted.detach();
    }
}

impl<R> Future for OffloadFuture<R> {
    type Output = Result<R, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match ready!(self.0.poll_next(context)) {
            Streamed::End(result) => Poll::Ready(result),
            Streamed::Items(_) => unreachable!("there is no value to send"),
        }
    }
}

/// The batches of [`offload_stream`]. Dropping it cancels the work.
#[must_use = "dropping this cancels the offload; await its batches"]
pub struct OffloadStream<T, R> {
    submitted: Submitted,
    mailbox: Arc<Mailbox<T, R>>,
}

impl<T, R> OffloadStream<T, R> {
    #[track_caller]
    fn new(
        capacity: Option<usize>,
        work: impl FnOnce(&mut Outlet<'_, T>) -> R + Send + 'static,
    ) -> Self
    where
        T: Send + 'static,
        R: Send + 'static,
    {
        let engine = current_engine();
        let mailbox = new_mailbox(&engine.shared, capacity);
        let submitted = Submitted::new(&engine.shared, mailbox.clone(), work);
        submitted.set_urgent(engine.is_in_urgent_task());
        Self { submitted, mailbox }
    }

    /// Resolves to the next batch, or to the end. After the end it gives [`Error::Cancelled`].
    ///
    /// No item is lost if the future is dropped.
    pub async fn next(&mut self) -> Streamed<T, R> {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// See [`Offload::urgent`](super::Offload::urgent).
    pub fn urgent(self) -> Self {
        self.set_urgent(true);
        self
    }

    /// See [`Offload::set_urgent`](super::Offload::set_urgent).
    pub fn set_urgent(&self, is_urgent: bool) {
        self.submitted.set_urgent(is_urgent);
    }

    fn poll_next(&self, context: &Context<'_>) -> Poll<Streamed<T, R>> {
        // A fast worker always has more, and the task must yield all the same.
        if Engine::current().is_some_and(|engine| !engine.spend_budget()) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.mailbox.poll(context.waker())
    }
}

impl<R> fmt::Debug for OffloadFuture<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OffloadFuture").finish_non_exhaustive()
    }
}

impl<T, R> fmt::Debug for OffloadStream<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OffloadStream").finish_non_exhaustive()
    }
}
