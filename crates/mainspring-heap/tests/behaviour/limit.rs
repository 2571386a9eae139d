//! The memory limit.

use mainspring_heap::*;
use mainspring_scene::LoopThreadMark;

use crate::support::*;

#[test]
fn reaching_the_limit_opens_the_gate_and_the_collection_closes_it_again() {
    let rig = Rig::new();
    rig.set_memory_limit(Some(16 * MB));
    let _scene = rig.scene();
    litter(15);
    rig.catch_up();
    assert_eq!(rig.stats().collections(), 0);
    let _live = ballast(1);
    rig.catch_up();
    assert_eq!((rig.stats().collections(), rig.stats().bytes() / MB), (1, 1));
    assert!(!rig.stage().gate("heap").is_open());
    assert_eq!(rig.stats().slowdowns(), 0);
}

#[test]
fn an_eighth_past_the_limit_a_thread_collects_for_itself() {
    let rig = Rig::new();
    rig.set_memory_limit(Some(16 * MB));
    let _busy = rig.occupy();
    litter(17);
    assert_eq!(rig.stats().slowdowns(), 0);
    (0..100).for_each(|_| litter(1));
    assert!(rig.stats().slowdowns() > 0 && rig.stats().bytes() < 40 * MB);
}

#[test]
fn the_limit_slows_neither_a_loops_thread_nor_the_daemons() {
    let rig = Rig::new();
    rig.set_memory_limit(Some(MB));
    let _mark = LoopThreadMark::new();
    let busy = rig.occupy();
    let _task = rig.schedule("allocate", std::time::Duration::ZERO, || litter(8));
    litter(8);
    drop(busy);
    collect();
    assert_eq!((rig.stats().slowdowns(), rig.stats().bytes()), (0, 0));
}

#[test]
fn live_data_above_the_limit_lets_the_daemon_rest() {
    let rig = Rig::new();
    let busy = rig.occupy();
    let _live = ballast(32);
    rig.set_memory_limit(Some(16 * MB));
    drop(busy);
    rig.catch_up();
    let _more = ballast(1);
    rig.catch_up();
    assert_eq!((rig.stats().collections(), rig.stats().slowdowns()), (1, 0));
}

#[test]
fn a_short_lived_thread_leaves_no_error_in_the_count() {
    let rig = Rig::new();
    let make = || {
        rig.enter().detach();
        Gc::new([0_u8; 1_000])
    };
    let made = [(); 3].map(|()| std::thread::scope(|scope| scope.spawn(make).join().unwrap()));
    assert_eq!(rig.stats().bytes(), 3 * 1_024);
    drop(made);
    assert_eq!(rig.stats().bytes(), 0);
}
