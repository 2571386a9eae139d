//! The daemon's own tasks.

use mainspring_heap::*;

use crate::support::*;

/// A daemon that has collected once and whose trim is done, with nothing left to run.
fn settled() -> Rig {
    let rig = Rig::new();
    collect();
    rig.pass(5 * SECOND);
    assert_eq!((rig.stats().collections(), rig.stats().trims(), rig.stats().tasks()), (1, 1, 0));
    rig
}

fn target(rig: &Rig) -> usize {
    rig.stats().target() / MB
}

#[test]
fn a_collection_starts_at_the_threshold_which_then_moves_with_the_live_bytes() {
    let rig = settled();
    assert_eq!(target(&rig), 24);
    let live = ballast(18);
    litter(5);
    rig.catch_up();
    assert_eq!(rig.stats().collections(), 1);

    let busy = rig.occupy();
    litter(1);
    drop(busy);
    rig.catch_up();
    let stats = rig.stats();
    assert_eq!((stats.collections(), stats.bytes() / MB, stats.live_bytes() / MB), (2, 18, 18));
    assert_eq!(target(&rig), 18 + 3 * 12);
    assert!((53 * MB..stats.target()).contains(&stats.threshold()));
    drop(live);
}

#[test]
fn an_allocation_alone_wakes_the_daemon_at_the_threshold() {
    let rig = settled();
    let (died, has_died) = std::sync::mpsc::channel();
    drop(cycle(OnDrop::new(move || died.send(()).unwrap())));
    let _live = ballast(24);
    has_died.recv().unwrap();
    drop(rig);
}

#[test]
fn requests_for_a_collection_that_is_held_make_one() {
    let rig = settled();
    let scene = rig.scene();
    for _ in 0..3 {
        litter(25);
        rig.catch_up();
    }
    assert_eq!((rig.stats().collections(), rig.stats().tasks()), (1, 1));
    drop(scene);
    rig.catch_up();
    assert_eq!((rig.stats().collections(), rig.stats().bytes()), (2, 0));
}

#[test]
fn a_collection_that_has_begun_yields_to_a_scene_between_objects() {
    let (rig, log) = (Rig::new(), Log::new());
    let stage = rig.stage().clone();
    let first = node(OnDrop::default());
    Gc::add_finalizer(&first, move |_| stage.scene("tap", SECOND).detach());
    for _ in 0..5_000 {
        let other = node(log.on_drop(()));
        other.edges.write().push(first.clone());
        first.edges.write().push(other);
    }
    drop(first);
    rig.pass(100 * MILLISECOND);
    let before_the_gate = log.take().len();
    assert!(before_the_gate <= 1_024, "{before_the_gate}");
    rig.pass(SECOND);
    assert_eq!(before_the_gate + log.take().len(), 5_000);
}

#[test]
fn a_trim_follows_five_seconds_after_the_first_request() {
    let (rig, log) = (settled(), Log::new());
    let trims = log.clone();
    rig.set_trim(move || trims.push(is_daemon()));
    drop_later(1);
    rig.pass(4 * SECOND);
    drop_later(2);
    rig.pass(SECOND - MILLISECOND);
    assert!(log.take().is_empty());
    rig.pass(MILLISECOND);
    assert_eq!((log.take(), rig.stats().tasks()), (vec![true], 0));
}

#[test]
fn a_trim_waits_until_the_heap_is_idle() {
    let rig = settled();
    drop_later(1);
    rig.catch_up();
    let _grown = ballast(2);
    rig.pass(5 * SECOND);
    assert_eq!(rig.stats().trims(), 1);
    rig.pass(5 * SECOND);
    assert_eq!(rig.stats().trims(), 2);
}

#[test]
fn a_trim_keeps_out_of_a_scene_however_long() {
    let rig = settled();
    drop_later(1);
    rig.catch_up();
    let scene = rig.scene();
    (0..100).for_each(|_| rig.pass(5 * SECOND));
    assert_eq!(rig.stats().trims(), 1);
    drop(scene);
    rig.pass(5 * SECOND);
    assert_eq!(rig.stats().trims(), 2);
}

#[test]
fn a_trim_waits_until_no_frame_has_been_drawn_for_five_seconds() {
    let rig = settled();
    drop_later(1);
    for _ in 0..100 {
        rig.stage().note_frame(rig.stage().now());
        rig.pass(SECOND);
    }
    assert_eq!(rig.stats().trims(), 1);
    rig.pass(5 * SECOND);
    assert_eq!((rig.stats().trims(), rig.stats().tasks()), (2, 0));
}

#[test]
fn the_background_brings_a_collection_and_a_tighter_target_and_a_second_request_re_times_it() {
    let rig = settled();
    rig.set_visibility(Visibility::Background);
    rig.pass(4 * SECOND);
    rig.set_visibility(Visibility::Background);
    rig.pass(4 * SECOND);
    assert_eq!((rig.stats().collections(), target(&rig)), (1, 24));
    rig.pass(SECOND);
    assert_eq!((rig.stats().collections(), target(&rig)), (2, 8));
    rig.set_visibility(Visibility::Foreground);
    assert_eq!(target(&rig), 24);
}

#[test]
fn a_quick_return_to_the_foreground_calls_off_the_transition() {
    let rig = settled();
    rig.set_visibility(Visibility::Background);
    rig.pass(4 * SECOND);
    rig.set_visibility(Visibility::Foreground);
    rig.pass(60 * SECOND);
    assert_eq!((rig.stats().collections(), target(&rig)), (1, 24));
}

#[test]
fn start_up_values_are_dropped_at_five_seconds() {
    let (rig, log) = (Rig::new(), Log::new());
    rig.drop_after_startup(log.on_drop("splash"));
    rig.pass(5 * SECOND - MILLISECOND);
    assert!(log.take().is_empty());
    rig.pass(MILLISECOND);
    assert_eq!(log.take(), ["splash"]);
}

#[test]
fn start_up_values_are_dropped_on_notice_and_later_ones_at_once() {
    let (rig, log) = (Rig::new(), Log::new());
    for name in ["splash", "late"] {
        rig.drop_after_startup(log.on_drop(name));
        rig.complete_startup();
        rig.catch_up();
        assert_eq!(log.take(), [name]);
    }
}
