//! The real gauge. The process has one memory and one real stage, so this is one test.

use std::hint::black_box;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use mainspring_resources::{budgeted, resident_memory};
use mainspring_scene::{Hold, HoldState, Release, Stage};

const MB: usize = 1 << 20;

/// Polls once the hold's next reading is due.
fn poll_with_a_reading(hold: &mut Hold) -> HoldState {
    if let HoldState::Until(time) = hold.poll(Waker::noop()) {
        thread::sleep(time.saturating_duration_since(Instant::now()));
    }
    hold.poll(Waker::noop())
}

#[test]
fn real_growth_ends_a_hold() {
    let _scroll = Stage::real().scene("scroll", Duration::MAX);
    let mut hold = budgeted(Stage::real().gate("freeing")).hold(Duration::MAX);
    assert!(matches!(poll_with_a_reading(&mut hold), HoldState::Until(_)));

    let before = resident_memory().unwrap();
    let _first = black_box(vec![1_u8; 40 * MB]);
    let growth = (resident_memory().unwrap() - before) as usize;
    assert!((36 * MB..48 * MB).contains(&growth), "{growth}");
    assert!(matches!(poll_with_a_reading(&mut hold), HoldState::Until(_)));

    // What is touched after the range has become exempt does not count.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let _heap = {
        let mut heap = Vec::<u8>::with_capacity(200 * MB);
        heap.resize(8 * MB, 1);
        let start = black_box(&heap).as_ptr().addr();
        mainspring_resources::exempt_from_budget(start..start + heap.capacity());
        heap.resize(200 * MB, 1);
        black_box(heap)
    };
    assert!(matches!(poll_with_a_reading(&mut hold), HoldState::Until(_)));

    let _second = black_box(vec![1_u8; 32 * MB]);
    assert_eq!(poll_with_a_reading(&mut hold), HoldState::Released(Release::MemoryBudget));
}
