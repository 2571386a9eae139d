//! One poller for the loop, its notifier and its host poller, though only one thread can wait in it.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use polling::{Event, Events, Poller};

use crate::backend::{HostPoller, Notifier, Timeout};
use crate::base::Process;
use crate::base::sync::{Mutex, MutexGuard};

/// kqueue refuses a timeout of years.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct SharedPoller {
    pub(super) poller: Poller,
    pub(super) maker: Process,
    /// Held by whoever waits: the loop, or the host poller between a host's turns.
    events: Mutex<Events>,
    /// Held by whoever is next for `events`, so that an evicted host poller cannot get back in first.
    next_in_line: Mutex<()>,
    /// Set until the loop has seen the notification, since the host poller's wait swallows the notification.
    is_notified: AtomicBool,
    /// On Windows, a socket has been changed or removed since the loop's last wait.
    has_changed: AtomicBool,
}

impl SharedPoller {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            poller: Poller::new()?,
            maker: Process::current(),
            events: Mutex::new(Events::with_capacity(NonZeroUsize::MIN)),
            next_in_line: Mutex::new(()),
            is_notified: AtomicBool::new(false),
            has_changed: AtomicBool::new(false),
        })
    }

    pub(super) fn note_change(&self) {
        self.has_changed.store(cfg!(windows), Ordering::Relaxed);
    }

    /// Waits, and appends the events of all that are ready among this many `descriptors`.
    /// The poller itself resumes a wait that a signal interrupts.
    pub(super) fn wait_as_loop(
        &self,
        timeout: Timeout,
        descriptors: usize,
        found: &mut Vec<Event>,
    ) -> io::Result<()> {
        let has_changed = self.has_changed.swap(false, Ordering::Relaxed);
        let can_find = descriptors > 0 || has_changed || self.is_notified.load(Ordering::SeqCst);
        if timeout == Timeout::Zero && !can_find {
            return Ok(());
        }
        let mut events = self.evict_host_poller()?;
        // Two directions for each descriptor, and the poller's own notifier and timer.
        let room = NonZeroUsize::MIN.saturating_add(2 * descriptors + 1);
        if events.capacity() < room {
            *events = Events::with_capacity(room.saturating_add(room.get()));
        }
        // After a change, one wait only cancels the socket's old request, and the next makes the
        // new one. Nothing is lost: sockets are level-triggered, and `is_notified` stays set.
        if has_changed {
            events.clear();
            self.poller.wait(&mut events, Some(Duration::ZERO))?;
        }
        let timeout = match timeout {
            _ if self.is_notified.load(Ordering::SeqCst) => Some(Duration::ZERO),
            Timeout::Zero => Some(Duration::ZERO),
            Timeout::Until(end) => {
                Some(end.saturating_duration_since(Instant::now()).min(LONGEST_WAIT))
            }
            Timeout::Never => None,
        };
        events.clear();
        self.poller.wait(&mut events, timeout)?;
        // The loop looks around before it sleeps again. A swap, so that it then sees what any notification
        // so far was for.
        self.is_notified.swap(false, Ordering::SeqCst);
        found.extend(events.iter());
        Ok(())
    }

    fn evict_host_poller(&self) -> io::Result<MutexGuard<'_, Events>> {
        let _next = self.next_in_line.lock();
        if let Some(events) = self.events.try_lock() {
            return Ok(events);
        }
        self.poller.notify()?;
        Ok(self.events.lock())
    }
}

impl Notifier for SharedPoller {
    fn notify(&self) {
        // In a child, a kqueue's number may have come to mean something else.
        if self.maker.is_ancestor() {
            return;
        }
        self.is_notified.swap(true, Ordering::SeqCst);
        // It fails only if the poller itself is broken, which the next wait reports.
        _ = self.poller.notify();
    }
}

impl HostPoller for SharedPoller {
    fn wait(&self) -> io::Result<()> {
        loop {
            let next = self.next_in_line.lock();
            let mut events = self.events.lock();
            drop(next);
            events.clear();
            // Descriptors are level-triggered, so the loop will find them again.
            if self.is_notified.load(Ordering::SeqCst) || self.poller.wait(&mut events, None)? > 0 {
                return Ok(());
            }
        }
    }
}
