//! What is collected, what is not, and by whom.

use std::time::Duration;

use mainspring_heap::*;
use mainspring_scene::LoopThreadMark;

use crate::support::*;

#[test]
fn a_cycle_lives_as_long_as_any_handle_from_outside_and_then_dies_on_the_daemon() {
    let (rig, log) = (Rig::new(), Log::new());
    let [a, b, tail] = [(); 3].map(|()| {
        let log = log.clone();
        node(OnDrop::new(move || log.push(is_daemon())))
    });
    [(&a, &b), (&b, &a), (&b, &tail)].into_iter().for_each(|(from, to)| link(from, to));
    drop((a, tail));
    collect();
    assert!(log.take().is_empty());
    drop(b);
    collect();
    assert_eq!(log.take(), [true; 3]);
    assert_eq!((rig.stats().objects_collected(), rig.stats().bytes()), (3, 0));
}

#[test]
fn what_a_dead_cycle_points_to_survives_if_it_is_held() {
    let (_rig, log) = (Rig::new(), Log::new());
    let (dead, held) = (cycle(log.on_drop("dead")), cycle(log.on_drop("held")));
    link(&dead, &held);
    drop(dead);
    collect();
    assert_eq!((log.take(), Gc::strong_count(&held)), (vec!["dead"], 2));
}

#[test]
fn a_weak_pointer_revives_a_cycle_until_it_is_collected() {
    let _rig = Rig::new();
    let weak = Gc::downgrade(&cycle(OnDrop::default()));
    let revived = weak.upgrade().unwrap();
    collect();
    assert_eq!(revived.edges.read().len(), 1);
    drop(revived);
    collect();
    assert!(weak.upgrade().is_none());
}

#[test]
fn a_collection_neither_waits_for_a_guard_nor_harms_what_is_behind_it() {
    let (_rig, log) = (Rig::new(), Log::new());
    let owner = cycle(log.on_drop(()));
    link(&owner, &cycle(log.on_drop(())));
    drop(owner.clone());
    let writer = owner.edges.write();
    collect();
    assert!(Gc::try_get(&writer[1]).is_some());
    drop(writer);
    let reader = owner.edges.read();
    collect();
    assert!(Gc::try_get(&reader[1]).is_some() && log.take().is_empty());
    drop(reader);
    drop(owner);
    collect();
    assert_eq!(log.take().len(), 2);
}

#[test]
fn one_collect_also_takes_the_cycles_that_dead_ones_held_in_untraced_fields() {
    let (_rig, log) = (Rig::new(), Log::new());
    let wrap = |inner: Gc<Node>, _| cycle(OnDrop::new(move || drop(inner)));
    drop((0..5).fold(cycle(log.on_drop(())), wrap));
    collect();
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_daemon_leaves_the_objects_of_another_alone() {
    let (rig, log) = (Rig::new(), Log::new());
    let other = Daemon::new(rig.stage()).unwrap();
    let foreign = {
        let _entered = other.enter();
        cycle(log.on_drop("foreign"))
    };
    cycle(log.on_drop("own")).edges.write().push(foreign);
    collect();
    assert_eq!(log.take(), ["own"]);
    other.stop();
    assert_eq!((log.take(), other.stats().bytes()), (vec!["foreign"], 0));
}

fn chain(length: usize, log: &Log<bool>) -> Gc<Node> {
    let element = || {
        let log = log.clone();
        node(OnDrop::new(move || log.push(is_daemon())))
    };
    (1..length).fold(element(), |tail, _| {
        let head = element();
        head.edges.write().push(tail);
        head
    })
}

#[test]
fn the_last_drop_destroys_64_objects_and_the_daemon_the_rest_after_the_scene() {
    let (rig, log) = (Rig::new(), Log::new());
    let scene = rig.scene();
    drop(chain(100, &log));
    rig.catch_up();
    assert_eq!(log.take(), [false; 64]);
    drop(scene);
    rig.catch_up();
    assert_eq!(log.take(), [true; 36]);
}

#[test]
fn when_the_daemon_is_behind_only_a_loops_thread_still_hands_over() {
    let (rig, log) = (Rig::new(), Log::new());
    rig.set_backlog_limit(1);
    let _busy = rig.occupy();
    drop_later(());
    drop(chain(100, &log));
    assert_eq!(log.take(), [false; 100]);
    let _mark = LoopThreadMark::new();
    drop(chain(100, &log));
    assert_eq!(log.take(), [false; 64]);
}

#[test]
fn a_thread_destroys_its_own_objects_only_once_it_allocates_faster_than_the_daemon_frees() {
    let (rig, log) = (Rig::new(), Log::new());
    let _busy = rig.occupy();
    let _built_while_nothing_waited = ballast(100);
    for _ in 0..2 {
        drop(chain(100, &log));
        assert_eq!(log.take(), [false; 64]);
    }
    let _built_while_those_waited = ballast(2);
    drop(chain(100, &log));
    assert_eq!(log.take(), [false; 100]);
}

#[test]
fn a_thread_that_outran_the_daemon_goes_on_helping_for_100_ms() {
    let (rig, log) = (Rig::new(), Log::new());
    let busy = rig.occupy();
    drop_later(());
    let _built_while_that_waited = ballast(2);
    drop(chain(100, &log));
    assert_eq!(log.take(), [false; 100]);
    drop(busy);

    for (wait, destroyed_here) in [(99, 100), (1, 64)] {
        rig.pass(Duration::from_millis(wait));
        let _busy = rig.occupy();
        drop(chain(100, &log));
        assert_eq!(log.take(), vec![false; destroyed_here]);
    }
}

#[test]
fn a_list_of_a_million_nodes_live_or_dead_does_not_overflow_the_stack() {
    #[derive(Trace)]
    enum Item {
        Next(Gc<Item>),
        Last(Box<GcCell<Option<Gc<Item>>>>),
    }
    const LENGTH: u64 = 1_000_000;
    let list = || {
        let last = Gc::new(Item::Last(Box::default()));
        ((1..LENGTH).fold(last.clone(), |next, _| Gc::new(Item::Next(next))), last)
    };
    let rig = Rig::new();
    // No collection but those below, so that the test stays short.
    rig.stage().set_memory_budget(u64::MAX);
    let _scene = rig.scene();

    let (head, last) = list();
    drop(head.clone());
    collect();
    assert_eq!((rig.stats().objects_traced(), rig.stats().objects_collected()), (LENGTH, 0));

    let Item::Last(end) = &*last else { unreachable!() };
    *end.write() = Some(head);
    drop(last);
    collect();
    assert_eq!((rig.stats().objects_collected(), rig.stats().bytes()), (LENGTH, 0));

    drop(list());
    collect();
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_long_list_that_outlives_its_daemon_is_destroyed_by_its_last_drop() {
    let (rig, log) = (Rig::new(), Log::new());
    let list = chain(100_000, &log);
    drop(rig);
    drop(list);
    assert_eq!(log.take().len(), 100_000);
}

#[test]
fn a_forgotten_guard_neither_blocks_a_collection_nor_a_destructor() {
    let (rig, log) = (Rig::new(), Log::new());
    std::mem::forget(cycle(log.on_drop("read")).edges.read());
    let written = node(log.on_drop("written"));
    written.edges.write().push(cycle(log.on_drop("behind it")));
    std::mem::forget(written.edges.write());
    drop(written.clone());
    collect();
    assert_eq!(log.take(), ["read"]);
    drop(written);
    collect();
    assert_eq!((log.take(), rig.stats().bytes()), (vec!["written", "behind it"], 0));
}

#[test]
fn the_last_drop_of_a_wide_object_leaves_it_whole_to_the_daemon() {
    #[derive(Trace)]
    struct Table(GcCell<Vec<Vec<String>>>, OnDrop);

    let (rig, log, _mark) = (Rig::new(), Log::new(), LoopThreadMark::new());
    let on_drop = || {
        let log = log.clone();
        OnDrop::new(move || log.push(is_daemon()))
    };
    let table = |rows, columns| {
        Gc::new(Table(GcCell::new(vec![vec![String::new(); columns]; rows]), on_drop()))
    };
    drop((table(64, 63), Gc::new((vec![0_u8; MB], on_drop()))));
    assert_eq!(log.take(), [false; 2]);
    drop((table(64, 64), table(5_000, 0), Gc::new(table(1, 5_000))));
    drop(Gc::<[_]>::from_iter((0..5_000).map(|_| Gc::new(on_drop()))));
    rig.catch_up();
    assert_eq!(log.take(), [true; 5_003]);
}
