//! Waiting for a thorough collection.

use std::sync::mpsc;
use std::time::Duration;

use super::entry::current_space;
use super::queue::{Job, Work};
use super::shared::Shared;
use super::state::Phase;
use crate::base::{accounting, local};

/// Has this thread's daemon collect now, scene or not, and waits for it. It is for tests.
///
/// When it returns, all that was unreachable has been destroyed, all that was handed to
/// [`drop_later`](crate::drop_later) has been dropped, and the reference queues have been told. What
/// those destructors let go is collected too, for up to 16 rounds. Tasks that were due run first.
/// It ends no object's grace: [`LeakWatcher::check_now`](crate::LeakWatcher::check_now) does.
///
/// In a task, or in a destructor that runs as the daemon's work, it requests a collection and does not wait.
#[track_caller]
pub fn collect() {
    let shared = Shared::of(current_space());
    if local::is_worker() {
        return shared.change(|state, now| state.request_collection(now));
    }
    shared.collect_then("collect", || ());
}

impl Shared {
    /// Has the daemon collect thoroughly and call `then`, scene or not, unless it has stopped. Waits.
    ///
    /// A thread that is doing a daemon's work cannot wait, so there it is an ordinary task.
    #[track_caller]
    pub(crate) fn collect_then(
        &'static self,
        name: &'static str,
        then: impl FnOnce() + Send + 'static,
    ) {
        if local::is_worker() {
            let into_work = |then| Work::CollectThen(Box::new(then));
            return drop(self.add_task(name, Duration::ZERO, then, into_work));
        }
        accounting::flush();
        // Nothing is sent: the sender is dropped with the job, whatever becomes of that.
        let (done, is_done) = mpsc::channel::<()>();
        let then = move || {
            let _done = done;
            then();
        };
        let mut job = Some(Job::new(name, Work::CollectThen(Box::new(then))));
        self.change(|state, now| {
            state.activity.waiting += 1;
            if let Some(job) = job.take_if(|_| state.phase != Phase::Stopped) {
                state.queue.add_task(now, job);
                state.postpone_collections(now);
            }
        });
        drop(job);
        _ = is_done.recv();
        self.change(|state, _| state.activity.waiting -= 1);
    }
}
