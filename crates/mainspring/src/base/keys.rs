//! The ids of what a loop keeps. Commands from other threads carry them.

use std::panic::Location;

use slotmap::{Key, KeyData};

use super::clock::Time;

/// The line that scheduled a piece of work.
pub(crate) type Origin = &'static Location<'static>;

slotmap::new_key_type! {
    /// Names an item, and no other once that is gone.
    pub(crate) struct ItemKey;
    /// Names a task, and no other once that is gone.
    pub(crate) struct TaskKey;
}

impl ItemKey {
    /// The item's name in the backend. Never below 2^32, since the upper half is a version that
    /// starts at one.
    pub(crate) fn token(self) -> u64 {
        self.data().as_ffi()
    }

    pub(crate) fn from_token(token: u64) -> Self {
        KeyData::from_ffi(token).into()
    }
}

/// The date and serial of an alarm, which wakes a sleeping future.
pub(crate) type AlarmKey = (Time, u64);

/// Reused only once the handler has no senders and no messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HandlerId(pub(crate) usize);

/// Names a recorder, hook or watchdog. It comes from the same counter as records' ids, so comparing
/// the two tells whether a record began after the sink was attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SinkId(pub(crate) u64);

/// A mode, by its position in its loop's registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ModeId(pub(crate) usize);

impl ModeId {
    pub(crate) const DEFAULT: Self = Self(0);
}
