//! The reaper's own source, over a stand-in for the kernel that knows when an id has been given up.

#[path = "../../src/api/process/reaper.rs"]
mod reaper;
#[expect(dead_code, unused_imports, reason = "the reaper needs only the mutex")]
#[path = "../../src/base/sync.rs"]
pub(crate) mod sync;

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::task::{Wake, Waker};

use loom::sync::{Condvar, Mutex, Notify};
use loom::thread::{JoinHandle, spawn};
use reaper::{KillOnDrop, Signal, System};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Life {
    #[default]
    Running,
    Zombie,
    Reaped,
}

#[derive(Default)]
struct Child {
    life: Mutex<Life>,
    exited: Condvar,
    leads_group: bool,
    kills: Mutex<u32>,
}

impl Child {
    fn exit(&self) {
        let mut life = self.life.lock().unwrap();
        if *life == Life::Running {
            *life = Life::Zombie;
            self.exited.notify_one();
        }
    }
}

impl System for Arc<Child> {
    fn await_exit(&self) -> io::Result<ExitStatus> {
        let mut life = self.life.lock().unwrap();
        while *life == Life::Running {
            life = self.exited.wait(life).unwrap();
        }
        Ok(ExitStatus::default())
    }

    /// The worst case: the id went to another of our children at once.
    fn is_gone(&self) -> bool {
        false
    }

    fn send(&self, signal: Signal) {
        assert_ne!(*self.life.lock().unwrap(), Life::Reaped, "another process was signalled");
        *self.kills.lock().unwrap() += u32::from(matches!(signal, Signal::Kill));
        self.exit();
    }

    fn has_group(&self) -> bool {
        self.leads_group
    }

    fn reap(&self) {
        assert_eq!(std::mem::replace(&mut *self.life.lock().unwrap(), Life::Reaped), Life::Zombie);
    }

    fn is_inherited(&self) -> bool {
        false
    }
}

struct Sleeper(Notify);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// Runs `test` beside the reaper's thread and a child that exits at any moment, if it `exits`.
/// Returns once the child has been reaped.
fn with_child(leads_group: bool, exits: bool, test: fn(KillOnDrop<Arc<Child>>)) -> u32 {
    let child = Arc::new(Child { leads_group, ..Child::default() });
    let guard = KillOnDrop::new(child.clone());
    let (reaper, exiting) = (guard.0.clone(), child.clone());
    let threads =
        [Some(spawn(move || reaper.await_exit())), exits.then(|| spawn(move || exiting.exit()))];
    test(guard);
    threads.into_iter().flatten().try_for_each(JoinHandle::join).unwrap();
    assert_eq!(*child.life.lock().unwrap(), Life::Reaped);
    *child.kills.lock().unwrap()
}

#[test]
fn a_child_is_reaped_once_and_never_signalled_afterwards() {
    loom::model(|| {
        with_child(false, true, |guard| guard.0.signal(Signal::Terminate));
    });
    loom::model(|| assert_eq!(with_child(false, false, drop), 1));
}

#[test]
fn a_group_is_killed_with_the_guard_whenever_its_leader_exits() {
    loom::model(|| assert_eq!(with_child(true, true, drop), 1));
}

#[test]
fn a_detached_leader_is_reaped_too() {
    loom::model(|| {
        with_child(true, true, |guard| {
            guard.disarm();
            guard.0.kill_if_running();
        });
    });
}

#[test]
fn the_exit_always_wakes_whoever_waits_for_it() {
    loom::model(|| {
        let kills = with_child(false, true, |guard| {
            let sleeper = Arc::new(Sleeper(Notify::new()));
            while guard.0.poll_exit(&Waker::from(sleeper.clone())).is_pending() {
                sleeper.0.wait();
            }
        });
        assert_eq!(kills, 0);
    });
}
