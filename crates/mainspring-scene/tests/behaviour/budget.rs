//! The memory budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::time::Duration;

use mainspring_scene::{Gate, Hold, HoldState, Release, Stage};

const MB: u64 = 1 << 20;
const SPENT: HoldState = HoldState::Released(Release::MemoryBudget);

fn budgeted(stage: &Stage, kind: &'static str) -> Gate {
    stage.gate(kind).with_memory_gauge(|| unreachable!("a simulated stage reads no gauge"))
}

fn is_held(hold: &mut Hold) -> bool {
    matches!(hold.poll(Waker::noop()), HoldState::Until(_))
}

fn held_at(gate: &Gate) -> Hold {
    let mut hold = gate.hold(Duration::MAX);
    assert!(is_held(&mut hold));
    hold
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn growth_of_64_mb_since_the_first_hold_ends_only_budgeted_holds() {
    let (stage, clock) = Stage::simulated();
    let _scroll = stage.scene("scroll", Duration::MAX);
    let mut other = held_at(&stage.gate("indexing"));
    clock.set_memory(500 * MB);
    let gate = budgeted(&stage, "freeing");
    let (mut hold, woken) = (gate.hold(Duration::MAX), Arc::new(Flag::default()));
    assert!(matches!(hold.poll(&woken.clone().into()), HoldState::Until(_)));

    clock.set_memory(564 * MB - 1);
    assert!(!woken.0.load(Ordering::Relaxed) && !gate.is_open());
    clock.set_memory(564 * MB);
    assert!(woken.0.load(Ordering::Relaxed) && gate.is_open());
    assert_eq!(hold.poll(Waker::noop()), SPENT);
    assert!(is_held(&mut other));
    assert_eq!((gate.held().count(), gate.held().ended_by_budget()), (1, 1));
}

#[test]
fn holds_of_every_kind_share_one_budget_across_overlapping_scenes() {
    let (stage, clock) = Stage::simulated();
    let first = stage.scene("first", Duration::MAX);
    drop(held_at(&budgeted(&stage, "collection")));
    clock.set_memory(40 * MB);
    let _second = stage.scene("second", Duration::MAX);
    drop(first);
    let mut hold = held_at(&budgeted(&stage, "freeing"));
    clock.set_memory(64 * MB);
    assert_eq!(hold.poll(Waker::noop()), SPENT);
    assert_eq!(stage.gate("collection").held().ended_by_budget(), 0);
}

#[test]
fn a_spent_budget_stays_spent_until_the_last_scene_closes_or_expires() {
    for does_expire in [false, true] {
        let (stage, clock) = Stage::simulated();
        let gate = budgeted(&stage, "freeing");
        let scroll = stage.scene("scroll", Duration::from_secs(1));
        drop(held_at(&gate));
        clock.set_memory(64 * MB);
        clock.set_memory(0);
        stage.set_memory_budget(100 * MB);
        assert_eq!(gate.hold(Duration::MAX).poll(Waker::noop()), SPENT);

        if does_expire {
            clock.advance(Duration::from_secs(1));
        } else {
            drop(scroll);
        }
        let _next = stage.scene("next", Duration::MAX);
        clock.set_memory(300 * MB);
        let mut hold = held_at(&gate);
        clock.set_memory(399 * MB);
        assert!(is_held(&mut hold));
        clock.set_memory(400 * MB);
        assert_eq!(hold.poll(Waker::noop()), SPENT);
    }
}

#[test]
fn a_gap_between_scenes_that_the_waiter_missed_does_not_renew_the_budget() {
    let (stage, clock) = Stage::simulated();
    let first = stage.scene("first", Duration::MAX);
    let mut hold = held_at(&budgeted(&stage, "freeing"));
    clock.set_memory(40 * MB);
    drop(first);
    let _second = stage.scene("second", Duration::MAX);
    assert!(is_held(&mut hold));
    clock.set_memory(64 * MB);
    assert_eq!(hold.poll(Waker::noop()), SPENT);
}

#[test]
fn lowering_the_budget_below_the_growth_spends_it() {
    let (stage, clock) = Stage::simulated();
    let _scroll = stage.scene("scroll", Duration::MAX);
    let gate = budgeted(&stage, "freeing");
    let _hold = held_at(&gate);
    clock.set_memory(10 * MB);
    stage.set_memory_budget(10 * MB);
    assert!(gate.is_open());
    assert_eq!((stage.memory_budget(), stage.simulated_memory()), (10 * MB, Some(10 * MB)));
}
