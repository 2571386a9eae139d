//! What hooked threads do, from an installation to its end.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use mainspring_scene::{HoldState, Pressure, Release};

use super::limit::SharedLimit;
use crate::{Error, Task};

const EXIT_CHECK_PERIOD: Duration = Duration::from_millis(20);

static CURRENT: Mutex<Option<Arc<Session>>> = Mutex::new(None);

/// The process that started the session. A forked child has no valve, and may have inherited locks
/// that nobody will release, so its hooks look no further than this.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// Shared with each waiter for as long as it waits, and no longer.
struct Session {
    limit: Duration,
    collector: Arc<Mutex<SharedLimit>>,
    compilers: Arc<Mutex<SharedLimit>>,
    /// Set at the end. It goes with the last waiter, so none misses it and no later session meets it.
    release: OnceLock<Vec<Pressure>>,
}

impl Session {
    fn current() -> Option<Arc<Self>> {
        let is_ours = PROCESS.load(Ordering::Relaxed) == process::id();
        is_ours.then(|| lock(&CURRENT).clone())?
    }

    fn release(&self) {
        self.release.get_or_init(|| Task::ALL.iter().map(|task| task.gate().pressure()).collect());
    }
}

/// The guard of the one session that may run at a time.
pub(super) struct SessionGuard(());

impl SessionGuard {
    pub(super) fn start(limit: Duration) -> Result<Self, Error> {
        let mut current = lock(&CURRENT);
        if current.is_some() {
            return Err(Error::AlreadyInstalled);
        }
        let (collector, compilers, release) = Default::default();
        *current = Some(Arc::new(Session { limit, collector, compilers, release }));
        PROCESS.store(process::id(), Ordering::Relaxed);
        Ok(Self(()))
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        let ended = lock(&CURRENT).take();
        if let Some(session) = ended {
            session.release();
        }
    }
}

/// Lets every task pass for the rest of the session.
pub(super) fn release_all() {
    if let Some(session) = Session::current() {
        session.release();
    }
}

/// Waits until `task` may run, or `is_exiting` says so. Keep the result while the task runs.
pub(super) fn wait(task: Task, is_exiting: &dyn Fn() -> bool) -> Option<ActiveTask> {
    let session = Session::current()?;
    let shared = if task == Task::Compilation { &session.compilers } else { &session.collector };
    let spent = lock(shared).arrive(task, Instant::now());
    let active = ActiveTask(shared.clone());

    let mut hold = task.gate().hold(session.limit.saturating_sub(spent));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match hold.poll(&waker) {
            HoldState::Released(release) => {
                if release == Release::NoScene {
                    lock(shared).scenes_ended();
                }
                return Some(active);
            }
            HoldState::Until(_) if is_exiting() => session.release(),
            HoldState::Until(time) => {
                let left = time.saturating_duration_since(Instant::now());
                thread::park_timeout(left.min(EXIT_CHECK_PERIOD));
            }
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A task that is held or running, and so keeps its shared limit from starting afresh.
pub(super) struct ActiveTask(Arc<Mutex<SharedLimit>>);

impl Drop for ActiveTask {
    fn drop(&mut self) {
        lock(&self.0).leave(Instant::now());
    }
}

/// Ignores poison, since no user code runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
