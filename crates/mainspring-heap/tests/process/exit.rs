//! What `drop` or `Arc` would have destroyed is destroyed before a normal exit.

use std::cell::Cell;
use std::time::Duration;
use std::{process, thread};

use mainspring_heap::*;
use mainspring_scene::Stage;

use crate::support::*;

cases! {
    all_that_waits_is_dropped_in_order_but_no_task_runs => "value a b start-up",
    the_rest_of_a_long_list_is_destroyed => "end",
    a_wide_list_is_destroyed => "last",
    a_dead_cycle_is_destroyed_and_a_live_one_is_not => "dead",
    what_destructors_hand_over_is_dropped_too => "inner",
    what_a_thread_local_hands_over_is_dropped_too => "late",
    a_daemon_of_the_programs_own_is_flushed_by_a_call_of_exit => "own",
    a_task_that_never_ends_loses_nothing => "value cycle",
    a_destructor_on_the_daemon_may_exit => "after",
    a_destructor_that_hangs_is_given_up_after_five_seconds =>
        "before mainspring-heap: a destructor has made no progress for 5 s, so the exit \
         goes on without it and 1 waiting value",
    threads_that_go_on_making_garbage_do_not_keep_the_process_alive => "value",
    slow_progress_is_waited_for => "end",
}

/// On Windows, `process::exit` runs no exit handler.
pub const CALLS_EXIT: [&str; 2] = [
    "a_daemon_of_the_programs_own_is_flushed_by_a_call_of_exit",
    "a_destructor_on_the_daemon_may_exit",
];

fn all_that_waits_is_dropped_in_order_but_no_task_runs() {
    hold();
    Daemon::global().drop_after_startup(unsaved("start-up"));
    Daemon::global().schedule("task", Duration::ZERO, || print!("task")).unwrap().detach();
    drop_later(unsaved("value"));
    drain_later([unsaved("a"), unsaved("b")]);
}

fn the_rest_of_a_long_list_is_destroyed() {
    #[derive(Trace)]
    enum List {
        Next(Gc<List>),
        End(Unsaved),
    }
    hold();
    drop((0..1_000).fold(Gc::new(List::End(unsaved("end"))), |next, _| Gc::new(List::Next(next))));
}

fn a_wide_list_is_destroyed() {
    hold();
    let rows = (0..10_000).map(|_| None).chain([Some(unsaved("last"))]);
    drop(Gc::new(Vec::from_iter(rows.map(Gc::new))));
}

fn a_dead_cycle_is_destroyed_and_a_live_one_is_not() {
    hold();
    drop(ring("dead"));
    std::mem::forget(ring("live"));
}

fn what_destructors_hand_over_is_dropped_too() {
    hold();
    drop_later(OnDrop(|| drop_later(OnDrop(|| drop(ring("inner"))))));
}

fn what_a_thread_local_hands_over_is_dropped_too() {
    thread_local!(static KEPT: Cell<Option<OnDrop>> = const { Cell::new(None) });
    let keep = || KEPT.set(Some(OnDrop(|| drop_later(unsaved("late")))));
    hold();
    thread::spawn(keep).join().unwrap();
}

fn a_daemon_of_the_programs_own_is_flushed_by_a_call_of_exit() {
    let daemon = Daemon::new(&Stage::simulated().0).unwrap();
    let (_entered, _scene) = (daemon.enter(), daemon.stage().scene("closing", Duration::MAX));
    drop_later(unsaved("own"));
    process::exit(0);
}

fn a_task_that_never_ends_loses_nothing() {
    occupy();
    drop_later(unsaved("value"));
    drop(ring("cycle"));
}

fn a_destructor_on_the_daemon_may_exit() {
    hold();
    drop_later(OnDrop(|| process::exit(0)));
    drop_later(unsaved("after"));
    Stage::real().shut_down();
    hang();
}

fn a_destructor_that_hangs_is_given_up_after_five_seconds() {
    hold();
    drop_later(unsaved("before"));
    drop_later(OnDrop(hang));
    drop_later(unsaved("after"));
}

fn threads_that_go_on_making_garbage_do_not_keep_the_process_alive() {
    #[derive(Trace)]
    struct Litter(GcCell<Option<Gc<Litter>>>);
    let litter = || {
        let litter = Gc::new(Litter(GcCell::default()));
        *litter.0.write() = Some(litter.clone());
        drop_later(());
    };
    for _ in 0..2 {
        thread::spawn(move || {
            loop {
                litter();
            }
        });
    }
    litter();
    drop_later(unsaved("value"));
}

fn slow_progress_is_waited_for() {
    hold();
    drain_later([(); 55].map(|()| OnDrop(|| thread::sleep(Duration::from_millis(100)))));
    drop_later(unsaved("end"));
}
