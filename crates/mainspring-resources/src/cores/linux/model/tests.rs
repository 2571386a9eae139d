use std::time::Duration;

use mainspring_scene::{Scene, Stage};

use super::kernel::{CHANGED, CURRENT, MASKS, add_thread, all_cores, sched};
use super::thread::STARTED;
use crate::{MakingWay, ReservedCore, Tid, exempt_from_reservation, make_way_for, reserve_core};

const MAIN: i32 = 1;
const OTHER: i32 = 2;

/// Runs `test` as the thread `OTHER`. Afterwards each keeper must end, and no thread stay fenced.
fn model(test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(2));
    builder.max_branches = 20_000;
    let run = move || {
        MASKS.take();
        assert_eq!([(); 2].map(|()| add_thread(all_cores())), [MAIN, OTHER]);
        CURRENT.with(|current| current.set(OTHER));
        // loom's statics are made by whoever comes first, which must not be a race.
        let _ = (Stage::real(), super::shared(), &*CHANGED);
        test();
        STARTED.take().into_iter().for_each(|(_, keeper)| keeper.join().unwrap());
        assert!(MASKS.take().values().all(|mask| *mask == all_cores()));
    };
    // loom's default stack is too small for the masks.
    let thread = || loom::thread::Builder::new().stack_size(1 << 15);
    builder.check(move || thread().spawn(run).unwrap().join().unwrap());
}

fn is_fenced() -> bool {
    assert_eq!(sched::affinity(MAIN).unwrap(), all_cores());
    sched::affinity(OTHER).unwrap() != all_cores()
}

fn await_fence(is_wanted: bool) {
    while is_fenced() != is_wanted {
        CHANGED.wait();
    }
}

fn scene() -> Scene {
    Stage::real().scene("scroll", Duration::MAX)
}

fn reserve() -> ReservedCore {
    reserve_core(&Stage::real(), Tid(MAIN)).unwrap()
}

fn make_way() -> MakingWay {
    make_way_for(Tid(MAIN)).unwrap()
}

#[test]
fn the_keeper_misses_neither_the_start_nor_the_end_of_a_scene() {
    model(|| {
        let _core = reserve();
        let scene = scene();
        await_fence(true);
        drop(scene);
        await_fence(false);
    });
}

#[test]
fn a_reservation_made_as_the_keeper_ends_has_a_keeper() {
    model(|| {
        let _scene = scene();
        drop(reserve());
        assert!(!is_fenced());
        let _core = reserve();
        await_fence(true);
    });
}

#[test]
fn no_sweep_fences_an_exempt_thread() {
    model(|| {
        let (_scene, _core) = (scene(), reserve());
        let exemption = exempt_from_reservation();
        loom::thread::yield_now();
        assert!(!is_fenced());
        drop(exemption);
        await_fence(true);
    });
}

#[test]
fn making_way_outside_scenes_wakes_the_keeper() {
    model(|| {
        let way = make_way();
        for makes_way in [true, false] {
            way.set_always(makes_way);
            await_fence(makes_way);
        }
    });
}

#[test]
fn a_change_made_as_the_fence_goes_up_waits_one_period_at_most() {
    model(|| {
        let (_scene, way) = (scene(), make_way());
        await_fence(true);
        way.set_in_scenes(false);
        let keeper = STARTED.with_borrow(|started| started[0].0.clone());
        while !keeper.time_out() {
            CHANGED.wait();
        }
        await_fence(false);
    });
}
