//! The hook that runs while a dead cycle is intact.

use mainspring_heap::*;

use crate::support::*;

fn ring(log: &Log<&'static str>) -> [Gc<Node>; 3] {
    let nodes = [(); 3].map(|()| node(log.on_drop("dropped")));
    (0..3).for_each(|at| link(&nodes[at], &nodes[(at + 1) % 3]));
    nodes
}

fn next(node: &Node) -> Gc<Node> {
    node.edges.read()[0].clone()
}

#[test]
fn all_finalizers_of_a_cycle_can_walk_it_before_any_destructor_and_in_the_same_round() {
    let (rig, log) = (Rig::new(), Log::new());
    for node in ring(&log) {
        let (log, weak) = (log.clone(), Gc::downgrade(&node));
        Gc::add_finalizer(&node, move |node| {
            assert!(std::ptr::eq(&*next(&next(&next(node))), node));
            assert!(weak.upgrade().is_none());
            log.push("finalized");
        });
    }
    rig.pass(100 * MILLISECOND);
    assert_eq!(log.take(), [["finalized"; 3], ["dropped"; 3]].concat());
    assert_eq!((rig.stats().collections(), rig.stats().bytes()), (1, 0));
}

#[test]
fn a_finalizer_that_stores_a_handle_revives_the_cycle_whole_and_does_not_run_again() {
    let (rig, log, kept) = (Rig::new(), Log::new(), Log::new());
    let ([first, ..], keeper) = (ring(&log), kept.clone());
    let weak = Gc::downgrade(&first);
    Gc::add_finalizer(&first, move |first| keeper.push(next(first)));
    drop(first);
    collect();
    assert!(log.take().is_empty());
    assert!(Gc::ptr_eq(&next(&next(&kept.take()[0])), &weak.upgrade().unwrap()));
    drop(weak);
    collect();
    assert_eq!((log.take().len(), kept.take().len(), rig.stats().bytes()), (3, 0, 0));
}

#[test]
fn a_finalizer_may_rewire_its_cycle_and_add_to_it() {
    let (rig, log) = (Rig::new(), Log::new());
    let ([first, ..], newcomer) = (ring(&log), log.on_drop("dropped"));
    Gc::add_finalizer(&first, |first| {
        let newcomer = node(newcomer);
        link(&newcomer, &next(first));
        first.edges.replace(vec![newcomer]);
    });
    drop(first);
    collect();
    assert_eq!((log.take().len(), rig.stats().bytes()), (4, 0));
}

#[test]
fn an_object_in_no_cycle_is_finalized_by_its_last_drop_oldest_finalizer_first() {
    let (_rig, log) = (Rig::new(), Log::new());
    let object = unsize!(Gc::new(log.on_drop("dropped")) => dyn Send + Sync);
    for name in ["first", "second"] {
        let add = log.adder(name);
        Gc::add_finalizer(&object, |_| add());
    }
    collect();
    assert!(log.take().is_empty());
    drop(object);
    assert_eq!(log.take(), ["first", "second", "dropped"]);
}

#[test]
fn a_panic_in_a_finalizer_loses_no_other_and_no_destructor() {
    let (mut rig, log) = (Rig::new(), Log::new());
    rig.expected_panics = 1;
    for object in [cycle(log.on_drop("dropped")), node(log.on_drop("dropped"))] {
        let add = log.adder("finalized");
        Gc::add_finalizer(&object, |_| panic!("expected"));
        Gc::add_finalizer(&object, |_| add());
        drop(object);
        collect();
        assert_eq!(log.take(), ["finalized", "dropped"]);
    }
}
