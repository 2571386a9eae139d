//! The daemon: one thread, and a queue of tasks that each wait at the gate.

#![forbid(unsafe_code)]

mod backlog;
mod builtin_tasks;
mod collecting;
mod footprint;
mod queue;
mod shared;
mod stats;
mod task;
mod worker;

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io, mem};

use mainspring_scene::Stage;

pub(crate) use self::backlog::submit;
pub use self::collecting::collect;
pub use self::footprint::Visibility;
pub(crate) use self::queue::{LeakCheck, Work};
use self::shared::Phase;
pub(crate) use self::shared::Shared;
pub use self::stats::Stats;
pub use self::task::{ScheduledTask, Stopped};
use self::worker::Worker;
use crate::base::space::{self, Space};
use crate::base::sync::unpoisoned;
use crate::base::{accounting, pacing};
use crate::gc::handover;

/// As much as a main thread has, since the daemon runs destructors that were written for one.
const STACK_SIZE: usize = 8 << 20;

/// A thread, named `heap-daemon`, that frees, trims and collects.
///
/// It runs tasks in order of due time on its stage's clock. Each first waits at the stage's gate, as
/// the kind of work `"heap"`. A task that panics harms no other.
///
/// A program uses the [global](Daemon::global) one, which starts when it is first needed. A test can
/// make its own on a simulated stage, and [enter](Daemon::enter) it. Dropping a daemon
/// [stops](Daemon::stop) it.
///
/// The child of a `fork` inherits a daemon without its thread, and must neither use nor drop it.
///
/// ```
/// use mainspring_heap::{Daemon, drop_later};
/// use mainspring_scene::Stage;
/// use std::time::Duration;
///
/// let (stage, clock) = Stage::simulated();
/// let daemon = Daemon::new(&stage)?;
/// let _entered = daemon.enter();
///
/// stage.scene("scroll", Duration::from_secs(1)).detach();
/// drop_later(vec![0_u8; 1_000]);
/// daemon.catch_up();
/// assert_eq!(daemon.stats().backlog(), 1);
///
/// clock.advance(Duration::from_secs(1));
/// daemon.catch_up();
/// assert_eq!(daemon.stats().backlog(), 0);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Daemon {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Daemon {
    /// The daemon of the real stage, which serves every thread that has entered no other.
    ///
    /// Its launch begins at the first call, which the first `Gc::new` or `drop_later` makes.
    ///
    /// # Panics
    ///
    /// If its thread cannot be started.
    pub fn global() -> &'static Self {
        static DAEMON: LazyLock<Daemon> = LazyLock::new(|| {
            let daemon = Daemon::start(&Stage::real(), true).expect("cannot start the heap daemon");
            space::GLOBAL.get_or_init(|| daemon.shared.space);
            daemon
        });
        &DAEMON
    }

    /// Starts a daemon with a heap of its own. Its launch begins now.
    ///
    /// About 150 bytes of it are never freed, since its objects may outlive it.
    ///
    /// # Errors
    ///
    /// If the thread cannot be started.
    pub fn new(stage: &Stage) -> io::Result<Self> {
        Self::start(stage, false)
    }

    fn start(stage: &Stage, is_global: bool) -> io::Result<Self> {
        handover::install(&backlog::ToDaemon);
        let shared = Arc::new(Shared::new(stage.gate("heap"), is_global));
        let builder = thread::Builder::new().name("heap-daemon".into()).stack_size(STACK_SIZE);
        let for_thread = Arc::clone(&shared);
        let thread = builder.spawn(|| Worker::main(for_thread))?;
        shared.attach(thread.thread());
        Ok(Self { shared, thread: Mutex::new(Some(thread)) })
    }

    /// Makes this the calling thread's daemon, until the guard is dropped.
    ///
    /// New objects then go in its heap, and [`drop_later`](crate::drop_later) and [`collect`] go to
    /// it. An object stays in the heap where it was made. A cycle that spans two heaps leaks.
    pub fn enter(&self) -> Entered<'_> {
        Entered { before: accounting::replace_space(Some(self.shared.space)), borrow: PhantomData }
    }

    /// Has the daemon call `task` after `delay`, once the gate lets it.
    ///
    /// Tasks that are due at the same time run in the order in which they were scheduled. A
    /// recorder shows this one as `name`, with the caller's line.
    ///
    /// # Errors
    ///
    /// If the daemon has been told to stop.
    #[track_caller]
    pub fn schedule<F>(
        &self,
        name: &'static str,
        delay: Duration,
        task: F,
    ) -> Result<ScheduledTask, Stopped<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let serial = self
            .shared
            .add_task(name, delay, task, |task| Work::Call(Box::new(task)))
            .map_err(Stopped)?;
        Ok(ScheduledTask::new(&self.shared, serial))
    }

    /// Keeps `value` until the start-up is completed, and then drops it as `drop_later` would.
    #[track_caller]
    pub fn drop_after_startup<T: Send + 'static>(&self, value: T) {
        if let Err(value) = self.shared.keep_for_startup(value) {
            drop(self.shared.add_to_backlog("drop_after_startup", [value], pacing::count_free));
        }
    }

    /// Says that the start-up is completed. Otherwise it is, 5 s after the daemon started.
    pub fn complete_startup(&self) {
        self.shared.change(|state, now| state.hasten_startup(now));
    }

    /// Says whether the user can see the program.
    ///
    /// After 5 s in the background, the daemon collects thoroughly, and from then on gives the heap
    /// a third of the room. Saying so again restarts those 5 s. The foreground takes effect at once.
    pub fn set_visibility(&self, visibility: Visibility) {
        self.shared.change(|state, now| state.set_visibility(visibility, now));
    }

    /// Sets the [size](Stats::bytes) at which the daemon's work passes the gate, scene or not.
    ///
    /// An eighth above it, threads that allocate are also slowed, but never a
    /// [loop's](mainspring_scene::is_loop_thread). No allocation fails: if the live bytes leave no
    /// room below the limit, both levels move up with them. At first there is no limit.
    ///
    /// A slowed thread sleeps inside an allocation, with any locks that it holds.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.shared.change(|state, _| state.footprint.limit = bytes);
    }

    /// Sets how many values may wait to be dropped before they pass the gate. At first it is 1,024.
    ///
    /// At twice as many, the daemon also stops pausing between frees.
    pub fn set_backlog_limit(&self, values: usize) {
        self.shared.change(|state, _| state.backlog_limit = values);
    }

    /// Sets how long past its due time scenes may hold a task. At first it is 5 s.
    ///
    /// A task that is at the gate already keeps its deadline.
    pub fn set_hold_limit(&self, limit: Duration) {
        self.shared.change(|state, _| state.hold_limit = limit);
    }

    /// Sets how free memory is returned to the kernel, for an allocator other than the system's.
    ///
    /// At first it is `malloc_trim` with glibc, `M_PURGE` on Android, and nothing elsewhere.
    pub fn set_trim(&self, trim: impl Fn() + Send + Sync + 'static) {
        drop(self.shared.change(|state, _| mem::replace(&mut state.trim, Arc::new(trim))));
    }

    /// Its sizes and counters, now.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.shared)
    }

    /// The stage that it belongs to.
    pub fn stage(&self) -> &Stage {
        self.shared.gate.stage()
    }

    /// Waits until the daemon has done all that is due and that the gate lets pass. It is for tests.
    ///
    /// Call it after moving a simulated clock, which does not by itself wake an idle daemon. On the
    /// thread of any daemon it returns at once.
    pub fn catch_up(&self) {
        accounting::flush();
        if !accounting::is_daemon_thread() {
            self.shared.catch_up();
        }
    }

    /// Runs all the tasks that are left, due or not and scene or not, collects, and ends the thread.
    ///
    /// It waits for that, unless it is called on the thread of a daemon. From then on tasks are
    /// refused, each thread does its own dropping, and cycles leak as with `Arc`. Nothing stops the
    /// global daemon unasked, so a program whose last destructors matter calls this as it exits.
    pub fn stop(&self) {
        self.shared.change(|state, _| state.phase = state.phase.max(Phase::Stopping));
        if !accounting::is_daemon_thread() {
            // A second caller waits for the lock, and so for the thread too.
            let mut thread = unpoisoned(self.thread.lock());
            _ = thread.take().map(JoinHandle::join);
        }
    }
}

/// The space of this thread's daemon. It starts the global one if need be.
#[inline]
pub(crate) fn current_space() -> &'static Space {
    accounting::space_or(|| Daemon::global().shared.space)
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = self.shared.lock().phase;
        f.debug_struct("Daemon").field("stage", self.stage()).field("phase", &phase).finish()
    }
}

/// Keeps a daemon as this thread's, from [`Daemon::enter`]. Dropping it restores the one before.
#[must_use = "the thread leaves the daemon when this is dropped"]
pub struct Entered<'a> {
    before: Option<&'static Space>,
    borrow: PhantomData<(&'a Daemon, *const ())>,
}

impl Entered<'_> {
    /// Gives up the guard, and leaves the daemon as this thread's.
    pub fn detach(self) {
        mem::forget(self);
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        accounting::replace_space(self.before);
    }
}

impl fmt::Debug for Entered<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}
