//! Memory, descriptors and threads, measured between rounds, when no work is left.

use std::alloc::System;
use std::time::Duration;
use std::{fs, thread};

use mainspring_heap::PacedAllocator;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::wait::eventually;

#[global_allocator]
static ALLOCATOR: PacedAllocator<&StatsAlloc<System>> = PacedAllocator::new(&INSTRUMENTED_SYSTEM);

/// What the long-lived loops and the daemon may keep for reuse: slots, queues and recorded events.
const POOLS_KB: usize = 2 << 10;
/// What is made once and never freed, such as the classes of marked types.
const STATICS_KB: usize = 64;
/// What the C library may keep of freed blocks and of stacks. Each of its arenas fragments by itself.
const SYSTEM_KB: usize = 48 << 10;
/// How long the usage must not fall to count as settled. A watchdog may still be naming a stack.
const SETTLING: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq)]
pub struct Usage {
    allocated_kb: usize,
    /// Without files, which are mapped for a moment to name a stack.
    resident_kb: usize,
    descriptors: usize,
    threads: usize,
}

impl Usage {
    pub fn now() -> Self {
        // How much of the freed memory glibc keeps depends on how its threads met.
        #[cfg(target_env = "gnu")]
        #[expect(unsafe_code)]
        // SAFETY: it touches only free memory, and locks each arena while it does.
        unsafe {
            nix::libc::malloc_trim(0);
        }
        let heap = INSTRUMENTED_SYSTEM.stats();
        let status = fs::read_to_string("/proc/self/status").expect("the soak runs on Linux");
        let field = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            line.and_then(|line| line.split_whitespace().next()?.parse().ok()).expect(name)
        };
        Self {
            allocated_kb: heap.bytes_allocated.saturating_sub(heap.bytes_deallocated) >> 10,
            resident_kb: field("RssAnon:"),
            descriptors: fs::read_dir("/proc/self/fd").expect("a descriptor is free").count(),
            threads: field("Threads:"),
        }
    }

    /// The least usage from now until it has stopped falling.
    fn settled() -> Self {
        let mut least = Self::now();
        loop {
            thread::sleep(SETTLING);
            let (before, now) = (least, Self::now());
            least = Self {
                allocated_kb: now.allocated_kb.min(before.allocated_kb),
                resident_kb: now.resident_kb.min(before.resident_kb),
                descriptors: now.descriptors.min(before.descriptors),
                threads: now.threads.min(before.threads),
            };
            if least == before {
                return least;
            }
        }
    }

    /// Calls `warm_up`, and takes the usage then as the limit. `self` is to return at the end.
    pub fn watch(self, warm_up: impl FnOnce()) -> LeakCheck {
        let threads = Self::now().threads;
        warm_up();
        eventually(|| at_most("threads", Self::now().threads, threads));
        let start = Self::settled();
        LeakCheck { before: self, start, latest: start, peak_kb: start.allocated_kb }
    }

    /// Waits for the usage to come back to this. A detached thread ends in its own time.
    fn wait_for_return(self, spare_kb: usize) -> Self {
        let mut now = self;
        eventually(|| {
            now = Self::now();
            at_most("threads", now.threads, self.threads)?;
            at_most("descriptors", now.descriptors, self.descriptors)?;
            at_most("KB allocated", now.allocated_kb, self.allocated_kb + spare_kb)?;
            at_most("KB resident", now.resident_kb, self.resident_kb + SYSTEM_KB)
        });
        now
    }
}

fn at_most(what: &str, level: usize, limit: usize) -> Result<(), String> {
    if level <= limit { Ok(()) } else { Err(format!("there are {level} {what}, over {limit}")) }
}

/// The limits are fixed after the warm-up, so a longer run finds a slower leak.
pub struct LeakCheck {
    before: Usage,
    start: Usage,
    latest: Usage,
    peak_kb: usize,
}

impl LeakCheck {
    pub fn check_round(&mut self) {
        self.latest = self.start.wait_for_return(POOLS_KB);
        self.peak_kb = self.peak_kb.max(self.latest.allocated_kb);
    }

    /// For when the loops and the daemon have ended. Returns the usage in words.
    pub fn check_end(self) -> String {
        let Self { before, start, latest, peak_kb } = self;
        let end = Usage { resident_kb: start.resident_kb, ..before }.wait_for_return(STATICS_KB);
        let left_kb = end.allocated_kb.saturating_sub(before.allocated_kb);
        format!(
            "between rounds: {} threads, {} descriptors, {} to {} KB resident, \
             {} to {} KB allocated (at most {peak_kb}); {left_kb} KB left at the end",
            latest.threads,
            latest.descriptors,
            start.resident_kb,
            latest.resident_kb,
            start.allocated_kb,
            latest.allocated_kb,
        )
    }
}

pub fn thread_names() -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.map(|name| name.trim().to_owned()).collect()
}
