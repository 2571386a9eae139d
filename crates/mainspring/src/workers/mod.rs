//! A loop's pool: the queue of offloads, and the threads that run them.
//!
//! [`Schedule`] decides what may start. An [`Executor`] runs that, on real threads or in a
//! simulation. Results go back through a [`Mailbox`], so nothing here knows the engine.

mod mailbox;
mod offload;
mod pacer;
mod parker;
mod schedule;
mod simulated;
mod threads;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use crate::base::Process;
use crate::ring::{OffloadJournal, OffloadRecord};

pub(crate) use mailbox::{Abandon, Mailbox, Promise};
pub use mailbox::{Outlet, Streamed};
pub(crate) use offload::{Header, Work};
use schedule::{Activity, Schedule};
pub(crate) use simulated::Simulation;
use threads::Threads;
pub use worker::Worker;

/// Runs what the schedule lets start.
trait Executor: Send + Sync {
    /// Calls `change` under the lock, and then starts whatever may start.
    fn with_schedule(self: Arc<Self>, change: &mut dyn FnMut(&mut Schedule));

    /// Blocks an offload's thread until its parker is unparked, or `until`. It may return early.
    fn park(self: Arc<Self>, header: &Header, activity: Activity, until: Option<Instant>);

    /// Calls `wait` on an offload's thread, for [`Worker::wait`].
    fn wait(self: Arc<Self>, header: &Header, wait: &mut dyn FnMut());

    /// Ends the threads, once the schedule is closed. It waits for [`Schedule::patience`] at most.
    fn shut_down(self: Arc<Self>);
}

pub(crate) struct Pool {
    executor: Arc<dyn Executor>,
    is_real: bool,
    /// A forked child has none of the threads, and may find their locks held.
    process: Process,
}

impl Pool {
    /// For the loop's thread. No thread starts before the first offload.
    pub(crate) fn real(journal: Arc<OffloadJournal>) -> Self {
        Self {
            executor: Arc::new(Threads::new(journal)),
            is_real: true,
            process: Process::current(),
        }
    }

    pub(crate) fn simulated(simulation: Arc<Simulation>) -> Self {
        Self { executor: simulation, is_real: false, process: Process::current() }
    }

    pub(crate) fn submit(&self, header: Arc<Header>, work: Work) {
        self.change(|schedule| schedule.push(header, work));
    }

    /// Tells an offload to stop. If it has not begun, its closure is dropped here.
    pub(crate) fn cancel(&self, header: &Header, mailbox: &dyn Abandon) {
        if !self.process.is_ancestor() {
            header.is_guard_dropped.store(true, Ordering::Relaxed);
            header.cancel();
            if header.is_urgent() || !header.has_left_queue.load(Ordering::Relaxed) {
                drop(self.change(|schedule| schedule.cancel(header)));
            }
            if let Some(undelivered) = mailbox.abandon().filter(|_| self.is_real) {
                self.discard(header, undelivered);
            }
        }
    }

    /// Has a worker drop what an offload made, since that can take as long as making it did.
    fn discard(&self, maker: &Header, value: Box<dyn Send>) {
        let header = Header::new(maker.origin, Instant::now(), false);
        // So it waits behind no ordinary work, yet makes way in scenes, and leaves no record.
        header.is_urgent.store(true, Ordering::Relaxed);
        header.is_guard_dropped.store(true, Ordering::Relaxed);
        let mut work: Option<Work> = Some(Box::new(move |_| drop(value)));
        self.change(|schedule| {
            if let Some(work) = work.take_if(|_| !schedule.is_closed) {
                schedule.push(Arc::new(header), work);
            }
        });
    }

    pub(crate) fn set_urgent(&self, header: &Header, is_urgent: bool) {
        if header.is_urgent() != is_urgent {
            self.change(|schedule| schedule.set_urgent(header, is_urgent));
        }
    }

    /// Has an offload run even if the loop quits first.
    pub(crate) fn detach(&self, header: &Header) {
        header.is_detached.store(true, Ordering::Relaxed);
        if !header.has_left_queue.load(Ordering::Relaxed) {
            self.change(|schedule| schedule.requeue(header));
        }
    }

    /// The loop is quitting: tells all offloads but the detached to stop, and starts no others.
    pub(crate) fn close(&self) {
        self.change(Schedule::close);
    }

    /// The loop is being dropped.
    pub(crate) fn shut_down(&self) {
        self.close();
        if let Some(unwanted) = self.change(Schedule::take_withheld) {
            scopeguard::defer! { self.executor.clone().shut_down() }
            drop(unwanted);
        }
    }

    /// What runs and the first of what is queued, and how many more are queued.
    pub(crate) fn list(&self) -> (Vec<OffloadRecord>, usize) {
        self.change(|schedule| schedule.list()).unwrap_or_default()
    }

    /// The result leaves the lock before it is dropped. A forked child gets `None`.
    fn change<R>(&self, change: impl FnOnce(&mut Schedule) -> R) -> Option<R> {
        let (mut change, mut result) = (Some(change), None);
        if !self.process.is_ancestor() {
            let executor = self.executor.clone();
            executor.with_schedule(&mut |schedule| result = change.take().map(|it| it(schedule)));
        }
        result
    }
}
