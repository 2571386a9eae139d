//! glibc must not be left with a backlog of small blocks, which one later call would merge.

#![cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]

use std::time::Duration;

use mainspring::{RunLoop, Turn};

#[expect(unsafe_code)]
fn blocks_in_fast_bins() -> i32 {
    // SAFETY: it only reads the allocator's counters, under the allocator's locks.
    unsafe { libc::mallinfo() }.smblks
}

#[test]
fn blocks_that_a_turn_frees_are_merged_at_once() {
    let main = RunLoop::<()>::new().unwrap();
    main.post(|(), _| {
        let mut blocks: Vec<_> = (0..10_000).map(Box::new).collect();
        let before = blocks_in_fast_bins();
        std::hint::black_box(&mut blocks).clear();
        assert!(blocks_in_fast_bins() < before + 5000);
    })
    .unwrap();
    while main.turn(&mut (), Duration::from_secs(1)).unwrap() == Turn::Busy {}
}
