//! Sending messages to a handler.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::handle::Handle;
use super::sender_state::SenderState;
use crate::base::{Refusal, SendError, When};
use crate::shared::{Command, Reservation, Wakeup};
use crate::storage::{Payload, Ticket};

/// Sends messages to one [`Handler`](crate::Handler). It can go to any thread that `M` can.
///
/// A send takes no lock, and in steady state allocates nothing for a message of up to 40 bytes. A
/// refused message is given back, with the [reason](Refusal).
///
/// ```
/// # use mainspring::{Mode, RunLoop, When};
/// # use std::time::Duration;
/// let (main, clock) = RunLoop::<Vec<&str>>::simulated()?;
/// let search = main.handler(|searches, _, text| searches.push(text)).detach();
/// for text in ["r", "ru", "rust"] {
///     search.send_latest(When::after(Duration::from_millis(150)), text)?;
///     clock.advance(Duration::from_millis(100));
/// }
///
/// let mut searches = Vec::new();
/// main.run_in(&mut searches, Mode::DEFAULT)?;
/// assert_eq!(searches, ["rust"]);
/// # Ok::<(), mainspring::Error>(())
/// ```
pub struct Sender<M> {
    pub(crate) state: Arc<SenderState<M>>,
}

impl<M: 'static> Sender<M> {
    pub(crate) fn new(state: SenderState<M>) -> Self {
        Self { state: Arc::new(state) }
    }

    /// Queues `message` after everything that is due.
    ///
    /// # Errors
    /// Gives it back if the handler is full or gone, or the loop is quitting or gone.
    #[inline]
    #[track_caller]
    pub fn send(&self, message: M) -> Result<Ticket, SendError<M>> {
        self.send_when(When::NOW, message)
    }

    /// Queues `message` to be handled after `delay`.
    ///
    /// # Errors
    /// As for [`Sender::send`].
    #[track_caller]
    pub fn send_after(&self, delay: Duration, message: M) -> Result<Ticket, SendError<M>> {
        self.send_when(When::after(delay), message)
    }

    /// Queues `message` for a time, at the front, or to pass barriers.
    ///
    /// # Errors
    /// As for [`Sender::send`].
    #[inline]
    #[track_caller]
    pub fn send_when(&self, when: When, message: M) -> Result<Ticket, SendError<M>> {
        self.fill(self.state.admit().and_then(|()| self.reserve(when)), message)
    }

    /// Like [`Sender::send_when`], but waits while the handler is full. A delay counts from the end
    /// of the wait.
    ///
    /// # Errors
    /// The same, even during the wait. On the loop's own thread, where a wait would never end, a
    /// full handler refuses.
    #[track_caller]
    pub fn send_blocking(&self, when: When, message: M) -> Result<Ticket, SendError<M>> {
        let admitted = match self.state.admit() {
            Err(Refusal::Full) if !self.handle().0.is_own_thread() => {
                self.state.wait_for_capacity()
            }
            decided => decided,
        };
        self.fill(admitted.and_then(|()| self.reserve(when)), message)
    }

    /// Queues `message` in place of the one from this handler's last `send_latest`, if that is still
    /// pending. With a delay this is a debounce. Messages sent in other ways are left alone.
    /// The new message goes to the back of the queue, so nothing is handled for as long as
    /// replacements come faster than the loop gets there. A message that another thread replaces is
    /// dropped by the loop, so these pile up, whatever the capacity, while that is stuck.
    ///
    /// # Errors
    /// As for [`Sender::send`], except that a full handler accepts a replacement. After a refusal
    /// the earlier message stays.
    #[track_caller]
    pub fn send_latest(&self, when: When, message: M) -> Result<Ticket, SendError<M>> {
        let shared = &self.handle().0;
        let mut latest = self.state.latest.lock();
        let pending = latest.filter(|&ticket| shared.is_pending(ticket));
        let admitted = match pending {
            Some(_) => self.state.admit_replacement(),
            None => self.state.admit(),
        };
        let reservation = admitted.and_then(|()| self.reserve(when));
        // Before the new one is published, or the loop could run the two in the wrong order.
        let replaced = pending.filter(|&ticket| reservation.is_ok() && shared.withdraw(ticket));
        let ticket = self.fill(reservation, message)?;
        *latest = Some(ticket);
        drop(latest);
        if let Some(replaced) = replaced {
            self.handle().remove_withdrawn(replaced);
        }
        Ok(ticket)
    }

    /// See [`Handle::cancel`].
    pub fn cancel(&self, ticket: Ticket) -> bool {
        self.handle().cancel(ticket)
    }

    /// Has the loop drop the messages sent before this call that match, before its next dispatch or
    /// query. On the loop's thread, [`Handler::remove`](crate::Handler::remove) does so at once.
    #[track_caller]
    pub fn remove_later(&self, mut predicate: impl FnMut(&M) -> bool + Send + 'static) {
        let predicate = Box::new(move |payload: &mut Payload| predicate(payload.peek()));
        let command = Command::RemoveMatching(self.state.handler, predicate);
        self.handle().0.command(Wakeup::Waking, command);
    }

    /// The handle of the handler's loop.
    pub fn handle(&self) -> &Handle {
        &self.state.handle
    }

    #[inline]
    fn reserve(&self, mut when: When) -> Result<Reservation<'_>, Refusal> {
        when.asynchronous |= self.state.asynchronous;
        Ok(self.handle().0.reserve(when)?.for_handler(self.state.handler))
    }

    #[inline]
    #[track_caller]
    fn fill(
        &self,
        reservation: Result<Reservation<'_>, Refusal>,
        message: M,
    ) -> Result<Ticket, SendError<M>> {
        match reservation {
            Ok(reservation) => Ok(reservation.send(self.state.proof.pack(message))),
            Err(reason) => Err(SendError { reason, value: message }),
        }
    }
}

impl<M> Clone for Sender<M> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone() }
    }
}

impl<M> fmt::Debug for Sender<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = format_args!("{}", self.state.origin);
        f.debug_struct("Sender").field("origin", &origin).finish_non_exhaustive()
    }
}
