//! It lowers the process's limit, so it is the only test here.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use mainspring_resources::budgeted;
use mainspring_scene::{HoldState, Release, Stage};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[test]
fn a_hold_ends_before_the_descriptors_run_out() {
    let limit = Rlimit { current: Some(400), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    let _scroll = Stage::real().scene("scroll", Duration::MAX);
    let mut hold = budgeted(Stage::real().gate("freeing")).hold(Duration::MAX);
    let mut files = Vec::new();
    let mut open_and_poll = |count| {
        files.extend((0..count).map(|_| File::open("/dev/null").unwrap()));
        if let HoldState::Until(next_reading) = hold.poll(Waker::noop()) {
            thread::sleep(next_reading.saturating_duration_since(Instant::now()));
        }
        hold.poll(Waker::noop())
    };

    assert!(matches!(open_and_poll(200), HoldState::Until(_)));
    assert_eq!(open_and_poll(100), HoldState::Released(Release::MemoryBudget));
}
