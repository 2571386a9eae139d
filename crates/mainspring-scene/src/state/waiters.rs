//! Who waits at the gate, by kind of work and by when each will look again.

use std::collections::BTreeMap;
use std::mem;
use std::ops::RangeBounds;
use std::task::Waker;
use std::time::Instant;

use crate::{Held, OpenHold, Release};

/// When a waiter will look again, and its ticket's serial number.
type Key = (Instant, u64);

#[derive(Default)]
pub(crate) struct Waiters {
    kinds: BTreeMap<&'static str, Kind>,
    /// By their tickets' serial numbers.
    open: BTreeMap<u64, OpenHold>,
    last_id: u64,
}

#[derive(Default)]
struct Kind {
    /// Those who have not been woken since they last looked.
    sleeping: BTreeMap<Key, Waker>,
    pressure: usize,
    held: Held,
}

/// A waiter's place, from when it is first turned away until it passes or gives up.
#[derive(Debug)]
pub(crate) struct Ticket {
    pub(super) hold: OpenHold,
    serial: u64,
    until: Instant,
}

impl Ticket {
    fn key(&self) -> Key {
        (self.until, self.serial)
    }
}

impl Waiters {
    pub(crate) fn enter(&mut self, hold: OpenHold) -> Ticket {
        self.kind(hold.kind()).held.begin();
        self.last_id += 1;
        self.open.insert(self.last_id, hold);
        Ticket { hold, serial: self.last_id, until: hold.opened_at() }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &OpenHold> {
        self.open.values()
    }

    /// Notes that the waiter will look again at `until`. Returns the waker that it left before.
    pub(crate) fn sleep(
        &mut self,
        ticket: &mut Ticket,
        until: Instant,
        waker: Waker,
    ) -> Option<Waker> {
        let sleeping = &mut self.kind(ticket.hold.kind()).sleeping;
        let stale = sleeping.remove(&ticket.key());
        ticket.until = until;
        sleeping.insert(ticket.key(), waker);
        stale
    }

    /// Counts the time that the waiter was held. Returns the waker that it left.
    pub(super) fn leave(
        &mut self,
        ticket: Ticket,
        release: Option<Release>,
        now: Instant,
    ) -> Option<Waker> {
        self.open.remove(&ticket.serial);
        let kind = self.kind(ticket.hold.kind());
        kind.held.end(now.saturating_duration_since(ticket.hold.opened_at()), release);
        kind.sleeping.remove(&ticket.key())
    }

    pub(crate) fn add_pressure(&mut self, kind: &'static str) -> Wakeups {
        let kind = self.kind(kind);
        kind.pressure += 1;
        mem::take(&mut kind.sleeping).into_values().collect()
    }

    pub(crate) fn remove_pressure(&mut self, kind: &'static str) {
        self.kind(kind).pressure -= 1;
    }

    pub(super) fn is_under_pressure(&self, kind: &'static str) -> bool {
        self.kinds.get(kind).is_some_and(|kind| kind.pressure > 0)
    }

    /// It neither allocates nor frees, since a forked child may find the allocator locked.
    #[cfg(all(unix, not(miri), not(mainspring_loom)))]
    pub(crate) fn forget_wakers(&mut self) {
        self.kinds.values_mut().for_each(|kind| mem::forget(mem::take(&mut kind.sleeping)));
    }

    pub(super) fn take_all(&mut self) -> Wakeups {
        self.take(..)
    }

    /// Takes the wakers of those who would sleep past `time`.
    pub(super) fn take_later_than(&mut self, time: Instant) -> Wakeups {
        self.take((time, u64::MAX)..)
    }

    /// Takes the wakers of those who meant to look again by `now`.
    pub(crate) fn take_due(&mut self, now: Instant) -> Wakeups {
        self.take(..(now, u64::MAX))
    }

    fn take(&mut self, keys: impl RangeBounds<Key> + Clone) -> Wakeups {
        let kinds = self.kinds.values_mut();
        let taken = kinds.flat_map(|kind| kind.sleeping.extract_if(keys.clone(), |_, _| true));
        taken.map(|(_, waker)| waker).collect()
    }

    pub(crate) fn held(&self, kind: &'static str) -> Held {
        self.kinds.get(kind).map(|kind| kind.held).unwrap_or_default()
    }

    pub(crate) fn held_by_kind(&self) -> impl Iterator<Item = (&'static str, Held)> {
        let all = self.kinds.iter().map(|(&name, kind)| (name, kind.held));
        all.filter(|(_, held)| *held != Held::default())
    }

    fn kind(&mut self, name: &'static str) -> &mut Kind {
        self.kinds.entry(name).or_default()
    }
}

/// Wakers on their way out from under the lock.
#[derive(Default)]
#[must_use = "wake them once the lock is released"]
pub(crate) struct Wakeups(Vec<WakeOnDrop>);

impl Wakeups {
    /// A vector drops all its elements even if one panics, so a faulty waker strands no other.
    pub(crate) fn wake(self) {
        drop(self.0);
    }
}

impl FromIterator<Waker> for Wakeups {
    fn from_iter<I: IntoIterator<Item = Waker>>(wakers: I) -> Self {
        Self(wakers.into_iter().map(WakeOnDrop).collect())
    }
}

struct WakeOnDrop(Waker);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}
