//! glibc must not be left with a backlog of small blocks, which one later call would merge or sort.

#![cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]

use std::time::Duration;

use mainspring::{RunLoop, Turn};

use crate::support::*;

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

#[expect(unsafe_code)]
fn unsorted_blocks_after(work: impl FnOnce()) -> usize {
    let mut report = vec![0_u8; 1 << 20];
    // SAFETY: the stream writes within `report`, and is closed before that is read. It is opened
    // first and has no buffer, since an allocation after the work would sort the blocks.
    unsafe {
        let stream = libc::fmemopen(report.as_mut_ptr().cast(), report.len(), c"w".as_ptr());
        libc::setvbuf(stream, std::ptr::null_mut(), libc::_IONBF, 0);
        work();
        libc::malloc_info(0, stream);
        libc::fclose(stream);
    }
    let report = String::from_utf8_lossy(&report);
    let bins = report.lines().filter(|line| line.contains("<unsorted"));
    bins.map(|line| line.rsplit('"').nth(1).unwrap().parse::<usize>().unwrap()).sum()
}

#[test]
fn blocks_that_a_turn_frees_are_sorted_in_that_turn() -> TestResult {
    in_child_process(|| {
        let main = RunLoop::<()>::new()?;
        let turn = || while main.turn(&mut (), HOUR).unwrap() == Turn::Busy {};
        main.post(|(), _| {})?;
        turn();
        // Every other block stays, so that the freed ones cannot merge.
        let (freed, _kept): (Vec<_>, Vec<_>) =
            (0..5000).map(|it| (Box::new(it), Box::new(it))).unzip();
        main.post(move |(), _| drop(freed))?;
        assert!(unsorted_blocks_after(turn) < 100);
        Ok(())
    })
}
