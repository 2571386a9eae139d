//! A collection as the daemon runs it: measured, paced, and out of the way of scenes.

use std::sync::mpsc;
use std::time::Duration;

use super::current_space;
use super::queue::{Job, Work};
use super::shared::{Phase, Shared};
use super::worker::Worker;
use crate::base::accounting::{self, Usage};
use crate::base::pacing::{self, Paced};
use crate::gc::{destroy, round};

/// How many objects a collection handles between looks at the gate.
const OBJECTS_PER_LOOK: u32 = 1_024;

/// Destructors and other threads may go on making garbage, so even thoroughness has a bound.
const MAX_THOROUGH_ROUNDS: usize = 16;

/// Has this thread's daemon collect now, scene or not, and waits for it. It is for tests.
///
/// When it returns, all that was unreachable has been destroyed, all that was handed to
/// [`drop_later`](crate::drop_later) has been dropped, and the reference queues have been told. What
/// those destructors let go is collected too, for up to 16 rounds. Tasks that were due run first.
/// It ends no object's grace: [`LeakWatcher::check_now`](crate::LeakWatcher::check_now) does.
///
/// On the thread of a daemon, where a destructor may find itself, it requests a collection and does not wait.
#[track_caller]
pub fn collect() {
    let Some(shared) = Shared::of(current_space()) else { return };
    if accounting::is_daemon_thread() {
        return shared.change(|state, now| state.request_another_collection(now));
    }
    shared.collect_then("collect", || ());
}

impl Shared {
    /// Has the daemon collect thoroughly and call `then`, scene or not, unless it has stopped. Waits.
    ///
    /// A daemon's thread cannot wait, so there it is an ordinary task.
    #[track_caller]
    pub(crate) fn collect_then(&self, name: &'static str, then: impl FnOnce() + Send + 'static) {
        if accounting::is_daemon_thread() {
            return drop(
                self.add_task(name, Duration::ZERO, then, |then| Work::CollectThen(Box::new(then))),
            );
        }
        accounting::flush();
        // Nothing is sent: the sender is dropped with the job, whatever becomes of that.
        let (done, is_done) = mpsc::channel::<()>();
        let mut job = Some(Job::new(
            name,
            Work::CollectThen(Box::new(move || {
                let _done = done;
                then();
            })),
        ));
        self.change(|state, now| {
            state.waiting += 1;
            if let Some(job) = job.take_if(|_| state.phase != Phase::Stopped) {
                state.queue.add_task(now, job);
            }
        });
        drop(job);
        _ = is_done.recv();
        self.change(|state, _| state.waiting -= 1);
    }
}

impl Worker {
    /// Runs one round and its destructors. Returns how many objects it found dead.
    pub(super) fn collect(&mut self) -> usize {
        let space = self.shared.space;
        let (start, own_before, before) = (self.shared.now(), accounting::flush(), space.usage());
        self.shared.lock().before_collection();

        let paced = Paced::begin(space);
        let mut handled = 0_u32;
        let mut checkpoint = || {
            handled = handled.wrapping_add(1);
            if handled.is_multiple_of(OBJECTS_PER_LOOK) {
                self.yield_to_scenes();
            }
        };
        let round::Outcome { drops, traced } = round::run(space, &mut checkpoint);
        let dead = drops.len();
        destroy::all(space, drops, || {
            pacing::count_free();
            checkpoint();
        });
        drop(paced);

        // What others allocated meanwhile was not looked at, so it does not count as live.
        let own = accounting::flush();
        let live = space.bytes_of(Usage {
            objects: before.objects + own.objects.wrapping_sub(own_before.objects),
            process: before.process + own.process.wrapping_sub(own_before.process),
        });
        let now = self.shared.now();
        let mut state = self.shared.lock();
        state.footprint.after_collection(live, space.bytes());
        state.counts.add_collection(traced, dead, now - start);
        state.after_collection(now, space);
        dead
    }

    /// Destroys all that is unreachable now, and what that in turn lets go, and tells the queues.
    pub(super) fn collect_thoroughly(&mut self) {
        self.last_thorough = Some(self.shared.lock().queue.next_position(self.shared.now()));
        for _ in 0..MAX_THOROUGH_ROUNDS {
            self.clear_backlog();
            if self.collect() == 0 && self.shared.lock().queue.backlog() == 0 {
                break;
            }
        }
        self.shared.deliver_references();
    }

    /// Whether a thorough collection has begun since the running job was scheduled and fell due.
    pub(super) fn has_collected_since_due(&self) -> bool {
        self.last_thorough
            .is_some_and(|it| it.due >= self.position.due && it.serial > self.position.serial)
    }

    /// Drops the values that are waiting now, but not those that come meanwhile.
    fn clear_backlog(&mut self) {
        let waiting = self.shared.lock().queue.backlog();
        for _ in 0..waiting {
            self.yield_to_scenes();
            let Some((position, job)) = self.shared.lock().queue.pop_backlog() else { return };
            self.perform(position, job);
        }
    }
}
