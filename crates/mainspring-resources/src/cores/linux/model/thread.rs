//! As much of `std::thread` as the keeper uses. loom's own has no timed sleep.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use loom::sync::{Condvar, Mutex};

use super::kernel::{CHANGED, CURRENT, add_thread, sched};

loom::thread_local!(static OWN: RefCell<Thread> = RefCell::default());

std::thread_local! {
    pub(super) static STARTED: RefCell<Vec<(Thread, loom::thread::JoinHandle<()>)>> =
        RefCell::default();
}

#[derive(Clone, Debug, Default)]
pub(in crate::cores) struct Thread(Arc<(Mutex<Sleep>, Condvar)>);

#[derive(Debug, Default)]
struct Sleep {
    is_unparked: bool,
    is_timed: bool,
}

impl Thread {
    pub(in crate::cores) fn unpark(&self) {
        self.0.0.lock().unwrap().is_unparked = true;
        self.0.1.notify_one();
    }

    /// Ends its sleep if that is timed, and returns whether it was.
    pub(super) fn time_out(&self) -> bool {
        let mut sleep = self.0.0.lock().unwrap();
        sleep.is_unparked |= sleep.is_timed;
        self.0.1.notify_one();
        sleep.is_timed
    }
}

pub(in crate::cores) fn current() -> Thread {
    OWN.with(|own| own.borrow().clone())
}

fn sleep(is_timed: bool) {
    let thread = current();
    let mut sleep = thread.0.0.lock().unwrap();
    sleep.is_timed = is_timed;
    if is_timed {
        CHANGED.notify();
    }
    while !sleep.is_unparked {
        sleep = thread.0.1.wait(sleep).unwrap();
    }
    *sleep = Sleep::default();
}

pub(in crate::cores) fn park() {
    sleep(false);
}

pub(in crate::cores) fn park_timeout(_: Duration) {
    sleep(true);
}

pub(in crate::cores) struct Builder;

pub(in crate::cores) struct JoinHandle(Thread);

impl Builder {
    pub(in crate::cores) fn new() -> Self {
        Self
    }

    pub(in crate::cores) fn name(self, _: String) -> Self {
        self
    }

    pub(in crate::cores) fn spawn(self, main: fn()) -> io::Result<JoinHandle> {
        let (thread, id) = (Thread::default(), add_thread(sched::affinity(0)?));
        let own = thread.clone();
        let handle = loom::thread::Builder::new().stack_size(1 << 15).spawn(move || {
            CURRENT.with(|current| current.set(id));
            OWN.with(|slot| slot.replace(own));
            main();
        })?;
        STARTED.with_borrow_mut(|started| started.push((thread.clone(), handle)));
        Ok(JoinHandle(thread))
    }
}

impl JoinHandle {
    pub(in crate::cores) fn thread(&self) -> &Thread {
        &self.0
    }
}
