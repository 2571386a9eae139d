//! The way back from an offload: the items that it has sent, and then its result.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{fmt, mem};

use super::offload::{Header, Work};
use super::schedule::Activity;
use super::worker::Worker;
use crate::base::sync::Mutex;
use crate::base::{Error, Refusal, SendError};

/// What a stream delivers: any number of batches, and then its end.
#[derive(Debug)]
pub enum Streamed<T, R> {
    /// All the items that were sent since the last batch, in order. There is at least one.
    Items(Vec<T>),
    /// What the closure returned, or why it did not.
    End(Result<R, Error>),
}

pub(crate) struct Mailbox<T, R> {
    pub(crate) header: Arc<Header>,
    capacity: usize,
    contents: Mutex<Contents<T, R>>,
}

struct Contents<T, R> {
    items: Vec<T>,
    end: Option<Result<R, Error>>,
    has_ended: bool,
    is_abandoned: bool,
    /// Taken by whoever adds something, so that a batch costs one wake.
    receiver: Option<Waker>,
}

impl<T, R> Mailbox<T, R> {
    pub(crate) fn new(header: Header, capacity: usize) -> Arc<Self> {
        let contents = Contents {
            items: Vec::new(),
            end: None,
            has_ended: false,
            is_abandoned: false,
            receiver: None,
        };
        let (header, contents) = (Arc::new(header), Mutex::new(contents));
        Arc::new(Self { header, capacity: capacity.max(1), contents })
    }

    /// Takes what is next. Unless that is the end, `waker` is called once there is more.
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Streamed<T, R>> {
        let mut other_waker = Some(waker.clone());
        let mut contents = self.contents.lock();
        let (items, has_ended) = (mem::take(&mut contents.items), contents.has_ended);
        if items.is_empty() && has_ended {
            return Poll::Ready(Streamed::End(
                contents.end.take().unwrap_or(Err(Error::Cancelled)),
            ));
        }
        mem::swap(&mut contents.receiver, &mut other_waker);
        drop(contents);
        if has_ended {
            waker.wake_by_ref();
        } else if items.len() == self.capacity {
            self.header.parker.unpark();
        }
        if items.is_empty() { Poll::Pending } else { Poll::Ready(Streamed::Items(items)) }
    }

    fn end(&self, result: Result<R, Error>) {
        let mut contents = self.contents.lock();
        (contents.end, contents.has_ended) = (Some(result), true);
        let receiver = contents.receiver.take();
        let _unwanted = contents.is_abandoned.then(|| contents.take_all());
        drop(contents);
        receiver.into_iter().for_each(Waker::wake);
    }
}

impl<T, R> Contents<T, R> {
    fn take_all(&mut self) -> (Vec<T>, Option<Result<R, Error>>) {
        (mem::take(&mut self.items), self.end.take())
    }
}

/// A [`Mailbox`] of any types, for its guard.
pub(crate) trait Abandon: Send + Sync {
    /// Nothing more will be taken. An offload that has yet to end drops what it has made. Otherwise
    /// that is returned, if it has a destructor.
    fn abandon(&self) -> Option<Box<dyn Send>>;
}

impl<T: Send + 'static, R: Send + 'static> Abandon for Mailbox<T, R> {
    fn abandon(&self) -> Option<Box<dyn Send>> {
        if !mem::needs_drop::<(T, R)>() {
            return None;
        }
        let mut contents = self.contents.lock();
        contents.is_abandoned = true;
        let has_made = !contents.items.is_empty() || matches!(contents.end, Some(Ok(_)));
        (contents.has_ended && has_made).then(|| Box::new(contents.take_all()) as _)
    }
}

/// The sending half of a [`Mailbox`], without the type of its result.
trait Post<T>: Sync {
    /// Gives the item back if there is no room.
    fn try_push(&self, item: T) -> Result<(), T>;
}

impl<T: Send, R: Send> Post<T> for Mailbox<T, R> {
    fn try_push(&self, item: T) -> Result<(), T> {
        let mut contents = self.contents.lock();
        if contents.items.len() == self.capacity {
            return Err(item);
        }
        contents.items.push(item);
        let receiver = contents.receiver.take();
        drop(contents);
        receiver.into_iter().for_each(Waker::wake);
        Ok(())
    }
}

/// Ends a mailbox. Dropped without a result, it reports a cancellation.
pub(crate) struct Promise<T, R> {
    mailbox: Arc<Mailbox<T, R>>,
    result: Option<Result<R, Error>>,
}

impl<T: Send + 'static, R: Send + 'static> Promise<T, R> {
    /// Makes the work that calls `closure`, and puts its result or its panic in `mailbox`.
    pub(crate) fn work(
        mailbox: Arc<Mailbox<T, R>>,
        closure: impl FnOnce(&mut Outlet<'_, T>) -> R + Send + 'static,
    ) -> Work {
        let promise = Self { mailbox, result: None };
        Box::new(move |worker| {
            let mut promise = promise;
            promise.result = Some(worker.and_then(|worker| {
                let mut outlet = Outlet { worker, mailbox: &*promise.mailbox };
                catch_unwind(AssertUnwindSafe(|| closure(&mut outlet))).map_err(describe_panic)
            }));
        })
    }
}

impl<T, R> Drop for Promise<T, R> {
    fn drop(&mut self) {
        self.mailbox.end(self.result.take().unwrap_or(Err(Error::Cancelled)));
    }
}

fn describe_panic(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
    let error = Error::Panicked(text.unwrap_or("a value that is not text").to_owned());
    catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(mem::forget);
    error
}

/// Sends a stream's items to the loop. It is also the stream's [`Worker`].
pub struct Outlet<'a, T> {
    worker: &'a mut Worker,
    mailbox: &'a dyn Post<T>,
}

impl<T> Outlet<'_, T> {
    /// Adds `item` to the next batch, first waiting while that is full.
    ///
    /// It may also rest during a scene, so hold no lock here that the loop needs.
    ///
    /// # Errors
    /// Gives it back, with [`Refusal::Cancelled`], once the stream [is cancelled](Worker::is_cancelled).
    #[track_caller]
    pub fn send(&mut self, mut item: T) -> Result<(), SendError<T>> {
        let mut waiting = None;
        loop {
            if self.is_cancelled() {
                return Err(SendError { reason: Refusal::Cancelled, value: item });
            }
            match self.mailbox.try_push(item) {
                Ok(()) => break,
                Err(refused) => item = refused,
            }
            if waiting.is_none() {
                let context = &self.worker.context;
                waiting = Some(context.journal.note_waiting_sender(context.stage.now()));
            }
            // The loop unparks this thread when it takes a full batch.
            self.worker.park(Activity::Waiting, None);
        }
        drop(waiting);
        self.worker.hand_over();
        Ok(())
    }
}

impl<T> Deref for Outlet<'_, T> {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        self.worker
    }
}

impl<T> DerefMut for Outlet<'_, T> {
    fn deref_mut(&mut self) -> &mut Worker {
        self.worker
    }
}

impl<T> fmt::Debug for Outlet<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Outlet").field(&self.worker).finish()
    }
}
