//! The daemon leaves no heap of unmerged blocks for a frame's next allocation.

#![expect(unsafe_code)]

use std::collections::LinkedList;
use std::hint::black_box;

use mainspring_heap::*;
use mainspring_scene::LoopThreadMark;

use crate::support::*;

cases! {
    no_way_of_freeing_fills_the_fast_bins_which_work_again_afterwards => "",
}

const BLOCKS: usize = 50_000;

fn unmerged_blocks() -> usize {
    // SAFETY: it takes no argument, and locks each arena while it reads it.
    unsafe { libc::mallinfo2() }.smblks
}

fn no_way_of_freeing_fills_the_fast_bins_which_work_again_afterwards() {
    /// Its second field looks at the bins, before anything else could merge them.
    #[derive(Trace)]
    struct Big(
        LinkedList<String>,
        #[expect(dead_code)]
        #[trace(skip)]
        OnDrop,
        GcCell<Option<Gc<Big>>>,
    );

    let _mark = LoopThreadMark::new();
    // A list frees only small blocks, and so merges none itself.
    let list = || black_box(LinkedList::from_iter((0..BLOCKS).map(|n| n.to_string())));
    let big = || Big(list(), OnDrop(|| assert!(unmerged_blocks() < 1_000)), GcCell::default());
    let ways: [fn(Big); 4] = [
        drop_later,
        |it| drain_later([it]),
        |it| drop(Gc::new(it)),
        |it| {
            let ring = Gc::new(it);
            *ring.2.write() = Some(ring.clone());
        },
    ];
    for way in ways {
        way(big());
        collect();
        Daemon::global().catch_up();
    }
    drop(list());
    assert!(unmerged_blocks() > BLOCKS);
}
