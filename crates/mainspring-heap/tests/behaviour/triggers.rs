//! What brings on a collection, besides the size of the objects: time, and the process's growth.

use std::time::Duration;

use mainspring_heap::*;

use crate::support::*;

/// A live ring that a round takes 10 ms to trace, so the daemon then rests for 250 ms.
fn big_ring() -> Gc<Node> {
    let last = node(OnDrop::default());
    let first = (1..50_000).fold(last.clone(), |next, _| {
        let node = node(OnDrop::default());
        link(&node, &next);
        node
    });
    link(&last, &first);
    first
}

#[test]
fn a_dead_cycle_goes_soon_however_small_the_heap_and_the_next_sooner() {
    let (rig, log) = (Rig::new(), Log::new());
    for delay in [100, 20, 20] {
        drop(cycle(log.on_drop(())));
        rig.pass(Duration::from_millis(delay - 1));
        assert!(log.take().is_empty());
        rig.pass(MILLISECOND);
        assert_eq!(log.take().len(), 1);
    }
}

#[test]
fn a_heap_in_which_nothing_changes_has_no_task_until_a_handle_goes() {
    let (rig, log) = (Rig::new(), Log::new());
    assert_eq!(rig.stats().tasks(), 0);
    let kept = cycle(log.on_drop(()));
    drop(kept.clone());
    rig.pass(SECOND);
    assert_eq!((rig.stats().collections(), rig.stats().tasks()), (1, 0));

    drop((kept.edges.write(), node(OnDrop::default())));
    rig.pass(3_600 * SECOND);
    assert_eq!((rig.stats().collections(), rig.stats().tasks()), (1, 0));
    drop(kept);
    rig.pass(SECOND);
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_big_heap_is_traced_seldom_while_new_cycles_that_point_into_it_still_go_soon() {
    let (rig, log) = (Rig::new(), Log::new());
    let live = big_ring();
    collect();
    let before = rig.stats().objects_traced();
    for step in 0..50 {
        link(&cycle(log.on_drop(())), &live);
        rig.pass(if step == 0 { 250 } else { 40 } * MILLISECOND);
        assert_eq!(log.take().len(), 1);
    }
    let full_rounds = (rig.stats().objects_traced() - before) / 50_000;
    assert!((2..=9).contains(&full_rounds), "{full_rounds}");
}

#[test]
fn an_old_cycle_in_a_big_heap_goes_when_the_daemon_has_rested() {
    let (rig, log) = (Rig::new(), Log::new());
    let (_live, old) = (big_ring(), cycle(log.on_drop(())));
    collect();
    drop(old);
    rig.pass(250 * MILLISECOND);
    assert!(log.take().is_empty());
    rig.pass(MILLISECOND);
    assert_eq!(log.take().len(), 1);
}

#[test]
fn growth_of_the_process_brings_on_a_collection_at_once_but_only_after_a_change() {
    let (rig, log) = (Rig::new(), Log::new());
    drop(cycle(log.on_drop(())));
    rig.set_memory(23);
    rig.catch_up();
    assert!(log.take().is_empty());
    rig.set_memory(24);
    rig.catch_up();
    assert_eq!(log.take().len(), 1);

    (0..3).for_each(|_| rig.pass(5 * SECOND));
    let collections = rig.stats().collections();
    rig.set_memory(1_000);
    rig.catch_up();
    assert_eq!(rig.stats().collections(), collections);
}

#[test]
fn the_memory_budget_ends_a_scenes_hold_on_values_and_on_cycles() {
    let (rig, log) = (Rig::new(), Log::new());
    let _scene = rig.scene();
    drop_later(log.on_drop("value"));
    drop(cycle(log.on_drop("cycle")));
    rig.catch_up();
    rig.set_memory(63);
    rig.pass(SECOND);
    assert!(log.take().is_empty());
    rig.set_memory(64);
    rig.catch_up();
    assert_eq!(log.take(), ["value", "cycle"]);
}

#[test]
fn a_drop_on_a_thread_that_has_entered_no_daemon_is_noticed() {
    let daemon = Daemon::new(&mainspring_scene::Stage::real()).unwrap();
    let _entered = daemon.enter();
    let (died, has_died) = std::sync::mpsc::channel();
    let ring = cycle(OnDrop::new(move || died.send(()).unwrap()));
    collect();
    std::thread::spawn(|| drop(ring));
    has_died.recv_timeout(60 * SECOND).unwrap();
}
