//! Requests to a loop, other than messages.

use std::pin::Pin;

use crate::base::{AlarmKey, Context, HandlerId, ItemKey, Modes, SinkId, TaskKey};
use crate::ring::Snapshot;
use crate::storage::Payload;

/// Tests a handler's message on behalf of another thread.
pub(crate) type Predicate = dyn FnMut(&mut Payload) -> bool + Send;

/// Whether a source or block ends the sleep of a run in its mode, or waits for the next wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wakeup {
    Quiet = 1,
    Waking = 2,
}

/// A request to the loop. It travels with the messages, and so keeps its order among them.
pub(crate) enum Command {
    /// The handler has no senders left.
    Abandon(HandlerId),
    /// The source's signal has been raised.
    Signal(ItemKey),
    /// The task's waker has been called on another thread.
    Wake(TaskKey),
    /// A sleep has been dropped on another thread.
    RemoveAlarm(AlarmKey),
    /// A recorder has been dropped on another thread.
    Detach(SinkId),
    Snapshot(Box<dyn FnOnce(Snapshot) + Send>),
    Spawn(Pin<Box<dyn Future<Output = ()> + Send>>),
    Perform(Modes, Wakeup, Box<dyn FnOnce(&mut Context<'_>) + Send>),
}
