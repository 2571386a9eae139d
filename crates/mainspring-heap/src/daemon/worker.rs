//! The daemon's thread: it takes jobs in order, waits at the gate, and runs them.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use mainspring_scene::{Hold, HoldState, Pressure};

use super::queue::{Job, Origin, Position, Work};
use super::shared::{Phase, Shared, after};
use crate::base::pacing::Paced;
use crate::base::space::{NoPause, Space};
use crate::base::{accounting, panics, system};
use crate::gc::suspects;

pub(super) struct Worker {
    pub(super) shared: Arc<Shared>,
    waker: Waker,
    pressure: Option<Pressure>,
    /// The position of the job that is running.
    pub(super) position: Position,
    /// The line that scheduled it.
    origin: Origin,
    /// When the latest thorough collection began.
    pub(super) last_thorough: Option<Position>,
    /// The heap's size when the daemon last woke.
    bytes_at_wake: usize,
}

/// What the daemon saw when it last looked at its state.
struct Snapshot {
    first: Option<(Position, Origin)>,
    is_stopping: bool,
    asked: u64,
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Worker {
    pub(super) fn main(shared: Arc<Shared>) {
        shared.attach(&thread::current());
        accounting::become_daemon_of(shared.space);
        system::lower_priority();
        let waker = Arc::new(Unparker(thread::current())).into();
        let position = shared.lock().queue.next_position(shared.now());
        let (space, bytes_at_wake) = (shared.space, shared.space.bytes());
        let origin = Location::caller();
        let mut worker = Self {
            shared,
            waker,
            pressure: None,
            position,
            origin,
            last_thorough: None,
            bytes_at_wake,
        };
        // A stage's wakers and listeners are user code too, and are called outside any job.
        while !panics::contain(space, || worker.serve()) {}
        suspects::close(space);
        accounting::flush();
        worker.pressure = None;
        worker.shared.answer(u64::MAX);
    }

    fn serve(&mut self) {
        let mut held: Option<(Position, Hold)> = None;
        loop {
            let Snapshot { first, is_stopping, asked } = self.look();
            let due =
                first.filter(|(position, _)| is_stopping || position.due <= self.shared.now());
            held.take_if(|(held, _)| due.is_none_or(|(position, _)| position != *held));
            let Some((position, origin)) = due else {
                if !is_stopping {
                    self.sleep(asked, first.map(|(position, _)| position.due));
                } else if self.finish() {
                    return;
                }
                continue;
            };
            match held
                .get_or_insert_with(|| (position, self.hold(position, origin)))
                .1
                .poll(&self.waker)
            {
                HoldState::Until(time) => self.sleep(asked, Some(time)),
                HoldState::Released(_) => {
                    held = None;
                    let job = self.shared.lock().queue.take_first(position);
                    if let Some(job) = job {
                        (self.position, self.origin) = (position, origin);
                        self.perform(position, job);
                    }
                }
            }
        }
    }

    /// Waits at the gate again, in the middle of a job that holds no lock and can spare the time.
    ///
    /// It does not unwind, even if another waiter's waker does: a round would leak all that it had pinned.
    pub(super) fn yield_to_scenes(&mut self) {
        panics::contain(self.shared.space, || self.wait_at_gate());
    }

    fn wait_at_gate(&mut self) {
        // The job may be paced, and the stage frees memory under a lock that the loop needs.
        let _no_pause = NoPause::begin();
        if self.shared.gate.is_open() {
            return;
        }
        let mut hold = self.hold(self.position, self.origin);
        loop {
            let asked = self.look().asked;
            let HoldState::Until(time) = hold.poll(&self.waker) else { return };
            self.sleep(asked, Some(time));
        }
    }

    /// The limit counts from the due time, so a hundred jobs wait no longer than one.
    fn hold(&self, position: Position, origin: Origin) -> Hold {
        let deadline = after(position.due, self.shared.lock().hold_limit);
        self.shared
            .gate
            .hold(deadline.saturating_duration_since(self.shared.now()))
            .with_origin(origin)
    }

    /// Acts on the heap's size, and asks to be woken at the next size that would matter.
    fn look(&mut self) -> Snapshot {
        let space = self.shared.space;
        accounting::flush();
        let mut state = self.shared.lock();
        let (threshold, ceiling) = (state.footprint.threshold(), state.footprint.ceiling());
        // Asked for first, so that growth from now on is either seen below or wakes the daemon.
        space.wake_at.store(0, Ordering::SeqCst);
        let bytes = space.bytes();
        let next_level = [threshold, ceiling].into_iter().find(|&level| bytes < level);
        space.wake_at.store(next_level.unwrap_or(usize::MAX), Ordering::SeqCst);
        space.hurry_at.store(state.footprint.hurry_at(self.bytes_at_wake), Ordering::Relaxed);
        if bytes >= threshold {
            state.request_collection(self.shared.now());
        }
        let (first, is_stopping) = (state.queue.first(), state.phase != Phase::Running);
        let (snapshot, is_pressed) =
            (Snapshot { first, is_stopping, asked: state.asked }, state.is_pressed(bytes));
        drop(state);

        let kept = self.pressure.take();
        self.pressure = is_pressed.then(|| kept.unwrap_or_else(|| self.shared.gate.pressure()));
        snapshot
    }

    /// A job may use up the wake-up with a `park` of its own, but the daemon looks again after each.
    fn sleep(&mut self, asked: u64, until: Option<Instant>) {
        self.shared.answer(asked);
        match until.filter(|_| !self.shared.space.is_simulated) {
            Some(time) => thread::park_timeout(time.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
        self.bytes_at_wake = self.shared.space.bytes();
    }

    pub(super) fn perform(&mut self, position: Position, Job { name, origin, work }: Job) {
        let shared = Arc::clone(&self.shared);
        let run = || panics::contain(shared.space, || self.run(work));
        shared.gate.record_work(name, origin, position.due, run);
    }

    fn run(&mut self, work: Work) {
        match work {
            Work::Call(task) => task(),
            Work::Free(free) => self.free(free),
            Work::Collect => _ = self.collect(),
            Work::CollectThen(then) => {
                self.collect_thoroughly();
                then();
            }
            Work::CheckLeak(check) => {
                self.shared.deliver_references();
                // Objects that are closed together share one collection.
                if check.is_alive() && !self.has_collected_since_due() {
                    self.collect_thoroughly();
                }
                check.report_if_alive();
            }
            Work::Trim(request) => self.shared.trim_if_idle(request),
            Work::EnterBackground => {
                if self.shared.enter_background(self.position.serial) {
                    self.collect_thoroughly();
                }
            }
            Work::LowerLaunchTarget(step) => self.shared.lock().footprint.launch = step,
            Work::DeliverReferences => self.shared.deliver_references(),
            Work::CompleteStartup => self.shared.complete_startup(),
        }
    }

    fn free(&mut self, free: impl FnOnce(&'static Space)) {
        let _paced = Paced::begin(self.shared.space);
        free(self.shared.space);
        let mut state = self.shared.lock();
        state.counts.drops += 1;
        state.request_trim(self.shared.now(), self.shared.space);
    }

    /// Collects for the last time. Says whether that left nothing more to do.
    fn finish(&mut self) -> bool {
        self.collect_thoroughly();
        let mut state = self.shared.lock();
        if state.queue.first().is_none() {
            state.phase = Phase::Stopped;
        }
        state.phase == Phase::Stopped
    }
}
