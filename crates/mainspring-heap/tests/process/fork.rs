//! The child of a `fork` has a heap that works, and destroys nothing that is its parent's.

#![expect(unsafe_code)]

use std::process;
use std::sync::mpsc;
use std::time::Duration;

use mainspring_heap::*;
use mainspring_scene::Stage;

use crate::support::*;

cases! {
    the_childs_daemon_works_unasked_and_when_asked => "unasked value cycle at-exit parent",
    what_was_garbage_before_the_fork_is_destroyed_once_by_the_parent => "child | value cycle",
    what_was_alive_at_the_fork_dies_in_both => "kept | dead kept",
    a_child_can_use_and_drop_a_daemon_of_the_programs_own => "child parent",
    a_fork_at_any_moment_of_the_daemons_work_leaves_no_lock_held => "",
}

/// Runs `child` in a forked process, which then exits normally, and waits for that.
fn fork(child: impl FnOnce()) {
    // SAFETY: the only other threads are daemons, whose locks the heap sees to.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        // SAFETY: it only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(120) };
        child();
        process::exit(0);
    }
    let mut status = -1;
    // SAFETY: the pointer is to an integer.
    unsafe { libc::waitpid(pid, &raw mut status, 0) };
    assert_eq!(status, 0);
}

fn the_childs_daemon_works_unasked_and_when_asked() {
    collect();
    fork(|| {
        let (alive, death) = mpsc::channel::<()>();
        let ring_of_its_own = ring("unasked");
        let queue = ReferenceQueue::new();
        let _reference = queue.register(&ring_of_its_own, ());
        drop(ring_of_its_own);
        queue.recv_timeout(Duration::MAX);
        drop_later((unsaved("value"), alive));
        assert!(death.recv().is_err());
        drop(ring("cycle"));
        collect();
        hold();
        drop_later(unsaved("at-exit"));
    });
    drop_later(unsaved("parent"));
}

fn what_was_garbage_before_the_fork_is_destroyed_once_by_the_parent() {
    hold();
    drop_later(unsaved("value"));
    drop(ring("cycle"));
    fork(|| ());
    fork(collect);
    fork(|| drop(ring("child")));
    drop(unsaved("|"));
}

fn what_was_alive_at_the_fork_dies_in_both() {
    hold();
    let mut kept = Some(ring("kept"));
    drop(ring("dead"));
    fork(|| drop(kept.take()));
    drop(unsaved("|"));
    collect();
}

fn a_child_can_use_and_drop_a_daemon_of_the_programs_own() {
    let mut daemon = Some(Daemon::new(&Stage::real()).unwrap());
    daemon.iter().for_each(|daemon| daemon.enter().detach());
    fork(|| {
        drop_later(unsaved("child"));
        drop(daemon.take());
    });
    drop_later(unsaved("parent"));
}

fn a_fork_at_any_moment_of_the_daemons_work_leaves_no_lock_held() {
    fn keep_busy() {
        (0..10).for_each(drop_later);
        collect();
        _ = Daemon::global().schedule("busy", Duration::ZERO, keep_busy).map(ScheduledTask::detach);
    }
    let list = Gc::new(GcCell::new(vec![Gc::new(String::new()); 5_000]));
    let _shared = list.clone();
    keep_busy();
    for _ in 0..100 {
        fork(|| {
            list.write().clear();
            let (alive, death) = mpsc::channel::<()>();
            drop_later(alive);
            collect();
            assert_eq!(death.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        });
    }
    Daemon::global().stop();
}
