//! Threads that act at a chosen moment of a collection, which a hand-written `Trace` holds open.

#![expect(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, OnceLock};
use std::task::{Wake, Waker};
use std::thread;

use mainspring_heap::*;
use mainspring_scene::{HoldState, LoopThreadMark};

use crate::support::*;

/// Calls its closure whenever it is traced, with the number of earlier calls.
struct Hook(AtomicUsize, Box<dyn Fn(usize) + Send + Sync>);

impl Hook {
    fn new(on_trace: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self(AtomicUsize::new(0), Box::new(on_trace))
    }
}

// SAFETY: it traces nothing.
unsafe impl Trace for Hook {
    fn trace(&self, _: &mut Tracer<'_>) {
        (self.1)(self.0.fetch_add(1, Ordering::Relaxed));
    }
}

/// Collects, and calls `act` when the daemon has scanned `objects`, in order, and nothing else.
fn collect_and_after_scanning(rig: &Rig, objects: &[&Gc<Node>], act: impl FnOnce()) {
    #[derive(Trace)]
    struct Pause(Hook);

    let barrier = Arc::new(Barrier::new(2));
    let daemons = barrier.clone();
    let pause = Gc::new(Pause(Hook::new(move |earlier| {
        (0..2).filter(|_| earlier == 0).for_each(|_| _ = daemons.wait());
    })));
    // Suspects are scanned newest first.
    drop(pause.clone());
    objects.iter().rev().for_each(|&object| drop(object.clone()));
    thread::scope(|scope| {
        scope.spawn(|| (rig.enter(), collect()).1);
        barrier.wait();
        act();
        barrier.wait();
    });
}

#[test]
fn the_last_drop_of_an_object_that_is_being_looked_at_leaves_it_to_the_daemon() {
    let (rig, log) = (Rig::new(), Log::new());
    let (parent, seen) = (node(OnDrop::default()), log.clone());
    parent.edges.write().push(node(OnDrop::new(move || seen.push(is_daemon()))));
    collect_and_after_scanning(&rig, &[&parent], || {
        parent.edges.write().clear();
        assert!(log.take().is_empty());
    });
    assert_eq!(log.take(), [true]);
}

#[test]
fn a_cycle_that_dies_during_a_round_is_found_by_a_later_one() {
    let (rig, log) = (Rig::new(), Log::new());
    let parent = node(OnDrop::default());
    parent.edges.write().push(cycle(log.on_drop(())));
    collect_and_after_scanning(&rig, &[&parent], || parent.edges.write().clear());
    collect();
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_handle_that_moves_between_cells_during_the_scan_is_not_counted_twice() {
    #[derive(Trace)]
    struct Pair(GcCell<Option<Gc<Pair>>>, Hook, GcCell<Option<Gc<Pair>>>);

    let (rig, barrier) = (Rig::new(), Arc::new(Barrier::new(2)));
    let daemons = barrier.clone();
    let hook =
        Hook::new(move |earlier| (0..2).filter(|_| earlier == 0).for_each(|_| _ = daemons.wait()));
    let pair = Gc::new(Pair(GcCell::default(), hook, GcCell::default()));
    *pair.0.write() = Some(pair.clone());
    drop(pair.clone());
    thread::scope(|scope| {
        scope.spawn(|| (rig.enter(), collect()).1);
        barrier.wait();
        pair.2.replace(pair.0.replace(None));
        barrier.wait();
    });
    assert!(Gc::try_get(&pair).is_some());
}

#[test]
fn a_cell_that_moves_during_the_scan_is_not_counted_twice() {
    type Inner = Box<GcCell<Gc<Nest>>>;
    #[derive(Trace)]
    struct Nest(GcCell<Option<Inner>>, Hook, OnceLock<Inner>);

    let (rig, barrier) = (Rig::new(), Arc::new(Barrier::new(2)));
    let daemons = barrier.clone();
    let hook =
        Hook::new(move |earlier| (0..2).filter(|_| earlier == 0).for_each(|_| _ = daemons.wait()));
    let nest = Gc::new(Nest(GcCell::default(), hook, OnceLock::new()));
    *nest.0.write() = Some(Box::new(GcCell::new(nest.clone())));
    thread::scope(|scope| {
        scope.spawn(|| (rig.enter(), collect()).1);
        barrier.wait();
        // The inner cell is never written to, and where it arrives no write is noted.
        nest.2.get_or_init(|| nest.0.replace(None).unwrap());
        barrier.wait();
    });
    assert!(Gc::try_get(&nest).is_some());
    drop(nest);
    collect();
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_waker_that_panics_in_the_middle_of_a_round_loses_no_object() {
    struct Faulty;
    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            panic!("expected");
        }
    }

    let mut rig = Rig::new();
    rig.expected_panics = 1;
    (0..2_000).for_each(|_| drop(cycle(OnDrop::default())));
    let stage = rig.stage().clone();
    let open_a_scene = move |_| stage.scene("tap", SECOND).detach();
    let first = Gc::new(Hook::new(open_a_scene));
    drop(first.clone());
    rig.pass(100 * MILLISECOND);
    assert_eq!(rig.stats().collections(), 0);

    // The pressure of a `collect` has the daemon wake all who wait as its kind of work.
    let mut hold = rig.stage().gate("heap").hold(SECOND);
    assert!(matches!(hold.poll(&Waker::from(Arc::new(Faulty))), HoldState::Until(_)));
    drop(first);
    collect();
    assert_eq!(rig.stats().bytes(), 0);
}

#[test]
fn a_writer_cuts_short_the_trace_of_a_huge_cell() {
    let (rig, traced) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
    let huge = Gc::new(GcCell::new(Vec::new()));
    let (has_begun, counter) = (|| traced.load(Ordering::Relaxed) > 0, traced.clone());
    // Uncut, this trace would last for a quarter of an hour.
    let slow = move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        thread::sleep(10 * MILLISECOND);
    };
    huge.write().extend((0..100_000).map(|_| Hook::new(slow.clone())));
    drop(huge.clone());
    thread::scope(|scope| {
        scope.spawn(|| (rig.enter(), collect()).1);
        while !has_begun() {
            thread::yield_now();
        }
        assert!(huge.try_read().is_some());
        huge.try_write().unwrap().clear();
    });
    assert!(traced.load(Ordering::Relaxed) < 100_000);
}

#[test]
fn a_panic_in_a_trace_spares_the_object_for_that_round_and_unlocks_its_cell() {
    #[derive(Trace)]
    struct Faulty(GcCell<(Option<Gc<Faulty>>, Hook)>);

    let mut rig = Rig::new();
    rig.expected_panics = 1;
    let hook = Hook::new(|earlier| assert!(earlier > 0, "expected"));
    let faulty = Gc::new(Faulty(GcCell::new((None, hook))));
    faulty.0.write().0 = Some(faulty.clone());
    let weak = Gc::downgrade(&faulty);
    drop(faulty);
    collect();
    assert_eq!(weak.strong_count(), 1);
    collect();
    assert_eq!(weak.strong_count(), 0);
}

#[test]
fn the_daemon_keeps_out_of_a_wide_cell_for_as_long_as_a_loop_writes_to_it() {
    #[derive(Trace)]
    struct List(GcCell<(Vec<Hook>, Option<Gc<List>>)>, OnDrop);

    let (rig, log, _mark) = (Rig::new(), Log::new(), LoopThreadMark::new());
    let traced = Arc::new(AtomicUsize::new(0));
    let counter = traced.clone();
    let count = move |_| _ = counter.fetch_add(1, Ordering::Relaxed);
    let rows = (0..1_000).map(|_| Hook::new(count.clone())).collect();
    let list = Gc::new(List(GcCell::new((rows, None)), log.on_drop(())));
    drop(list.clone());
    collect();
    assert_eq!(traced.swap(0, Ordering::Relaxed), 1_000);
    for _ in 0..100 {
        list.0.write().1 = Some(list.clone());
        rig.pass(50 * MILLISECOND);
    }
    assert!(rig.stats().collections() > 10);
    assert_eq!(traced.load(Ordering::Relaxed), 0);

    drop(list);
    (0..4).for_each(|_| rig.pass(250 * MILLISECOND));
    assert_eq!(log.take().len(), 1);
}
