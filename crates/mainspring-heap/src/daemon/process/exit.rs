//! Before a normal exit, what is waiting is destroyed.
//!
//! A new thread does it. The exiting thread could not give up on a destructor that it ran itself,
//! and the daemon's may be stuck in a task, or be the one that exits.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::local;
use crate::base::space::UNCHANGED;
use crate::daemon::registry;
use crate::daemon::shared::Shared;
use crate::daemon::state::{Exit, Phase, State};
use crate::daemon::worker::Worker;

/// How long the exit waits without any progress.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long it leaves the rest waiting behind work that makes none, to keep them in order.
const ORDER_PATIENCE: Duration = Duration::from_secs(1);

/// Destructors and other threads may go on making garbage, so even this has a bound.
const MAX_PASSES: usize = 16;
/// The later passes may find as many dead objects as the first, and this many more.
const MIN_OBJECTS: u64 = 10_000;

pub(super) extern "C" fn flush_all() {
    // The newest first, since they may hand values to the global daemon, which is mostly the oldest.
    for shared in registry::daemons().into_iter().rev() {
        if !flush(shared) {
            let left = shared.lock().queue.backlog();
            _ = writeln!(
                io::stderr(),
                "mainspring-heap: a destructor has made no progress for {} s, so the exit goes on \
                 without {}",
                PATIENCE.as_secs(),
                what_is_left(left)
            );
        }
        shared.lock().exit = Exit::Flushed;
        shared.space.wake_daemon();
    }
}

fn what_is_left(waiting: usize) -> String {
    match waiting {
        0 => "it".into(),
        1 => "it and 1 waiting value".into(),
        _ => format!("it and {waiting} waiting values"),
    }
}

/// Says whether all was done.
fn flush(shared: &'static Shared) -> bool {
    shared.complete_startup();
    let mut state = shared.lock();
    state.exit = Exit::Flushing;
    state.review(shared.space, shared.now());
    // If a destructor has called `exit`, its work will never end.
    let own = usize::from(local::claim_in(shared.space).is_some());
    let has_work = state.queue.backlog() > 0 || state.activity.freeing > own;
    if state.phase == Phase::Stopped || !(has_work || has_changed(shared, &state)) {
        return true;
    }
    drop(state);
    shared.space.wake_daemon();

    let others_are_done = move || shared.lock().activity.freeing <= own;
    let is_done = Arc::new(AtomicBool::new(false));
    let done = Arc::clone(&is_done);
    let work = move || {
        let mut worker = Worker::for_exit(shared);
        wait(shared, ORDER_PATIENCE, others_are_done);
        destroy_all(shared, &mut worker);
        // What the last destructors handed over.
        while !others_are_done() || shared.lock().queue.backlog() > 0 {
            worker.clear_backlog();
            thread::sleep(Duration::from_millis(1));
        }
        done.store(true, Ordering::Release);
    };
    if Shared::thread_builder().spawn(work.clone()).is_err() {
        work();
    }
    wait(shared, PATIENCE, || is_done.load(Ordering::Acquire))
}

/// Drops the backlog and collects, and then again for what the destructors have let go.
fn destroy_all(shared: &Shared, worker: &mut Worker) {
    let collected = || shared.lock().counts.objects_collected;
    let (before, mut limit) = (collected(), None);
    for _ in 0..MAX_PASSES {
        worker.clear_backlog();
        let is_due = has_changed(shared, &shared.lock());
        let may_have_more = is_due && worker.collect();
        // Threads that outrun this one would make each pass longer than the last.
        let dead = collected() - before;
        let is_outrun = dead > *limit.get_or_insert(2 * dead + MIN_OBJECTS);
        if is_outrun || (!may_have_more && shared.lock().queue.backlog() == 0) {
            break;
        }
    }
}

fn has_changed(shared: &Shared, state: &State) -> bool {
    !shared.space.has(UNCHANGED) || state.builtin.full_collection.is_some()
}

/// Waits for `is_done`, or gives up after `patience` in which no step was taken and nothing freed.
fn wait(shared: &Shared, patience: Duration, is_done: impl Fn() -> bool) -> bool {
    let (mut steps, mut least_bytes, mut since) = (0, usize::MAX, Instant::now());
    while !is_done() {
        let now = (shared.progress.0.load(Ordering::Relaxed), shared.space.bytes());
        if now.0 != steps || now.1 < least_bytes {
            (steps, least_bytes, since) = (now.0, now.1, Instant::now());
        } else if since.elapsed() >= patience {
            return false;
        }
        thread::sleep(Duration::from_micros(250));
    }
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_message_suits_the_number_of_values() {
        let expected = ["it", "it and 1 waiting value", "it and 2 waiting values"];
        assert_eq!([0, 1, 2].map(super::what_is_left), expected);
    }
}
