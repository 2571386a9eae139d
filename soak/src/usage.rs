//! Memory, descriptors and threads, measured between rounds, when no work is left.

use std::alloc::System;
use std::fs;

use mainspring_heap::PacedAllocator;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::wait::eventually;

#[global_allocator]
static ALLOCATOR: PacedAllocator<&StatsAlloc<System>> = PacedAllocator::new(&INSTRUMENTED_SYSTEM);

/// What the long-lived loops and the daemon may keep for reuse: slots, queues and recorded events.
const POOLS_KB: usize = 2 << 10;
/// What the sampler of each long-lived loop fills up: unwind tables, 4,096 samples and their names.
const SAMPLERS_KB: usize = 2 * (16 << 10);
/// What is made once and never freed, such as the classes of marked types.
const STATICS_KB: usize = 64;
/// The program's own pages, and what the C library keeps of freed blocks and of stacks. The largest
/// of those blocks are the debug tables that a trace needs to name its functions.
const SYSTEM_KB: usize = 192 << 10;

/// What each long-lived loop's helpers open in their own time: the program and its libraries, as the
/// sampler meets them, and the scheduler's totals of the sampler's and the watchdog's threads.
const LATE_FILES: usize = 2 * (4 + 2);

#[derive(Clone, Copy)]
pub struct Usage {
    allocated_kb: usize,
    resident_kb: usize,
    descriptors: usize,
    /// Descriptors of mapped files and of threads' totals, which are not among the others.
    late_files: usize,
    threads: usize,
}

impl Usage {
    pub fn now() -> Self {
        // How much of the freed debug tables glibc keeps depends on how its threads met.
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
        let maps = fs::read_to_string("/proc/self/maps").expect("a descriptor is free");
        let is_late = |open: &fs::DirEntry| {
            let target = fs::read_link(open.path()).unwrap_or_default();
            let is_mapped = || maps.lines().any(|line| line.ends_with(&*target.to_string_lossy()));
            target.ends_with("schedstat") || target.is_file() && is_mapped()
        };
        let open = fs::read_dir("/proc/self/fd").expect("a descriptor is free").flatten();
        let (late_files, others): (Vec<_>, Vec<_>) = open.partition(is_late);
        Self {
            allocated_kb: heap.bytes_allocated.saturating_sub(heap.bytes_deallocated) >> 10,
            resident_kb: field("VmRSS:"),
            descriptors: others.len(),
            late_files: late_files.len(),
            threads: field("Threads:"),
        }
    }

    /// Takes the present usage as the limit, and `self` as the usage to return to at the end.
    pub fn watch(self) -> LeakCheck {
        let start = Self::now();
        LeakCheck { before: self, start, latest: start, peak_kb: start.allocated_kb }
    }

    /// Waits for the usage to come back to this. A detached thread ends in its own time.
    fn wait_for_return(self, spare_kb: usize, spare_files: usize) -> Self {
        let mut now = self;
        eventually(|| {
            now = Self::now();
            at_most("threads", now.threads, self.threads)?;
            at_most("descriptors", now.descriptors, self.descriptors)?;
            at_most("files of samplers", now.late_files, self.late_files + spare_files)?;
            at_most("KB allocated", now.allocated_kb, self.allocated_kb + spare_kb)?;
            at_most("KB resident", now.resident_kb, self.resident_kb + SYSTEM_KB)
        });
        now
    }
}

fn at_most(what: &str, level: usize, limit: usize) -> Result<(), String> {
    if level <= limit { Ok(()) } else { Err(format!("there are {level} {what}, over {limit}")) }
}

/// The limits are fixed before the first round, so a longer run finds a slower leak.
pub struct LeakCheck {
    before: Usage,
    start: Usage,
    latest: Usage,
    peak_kb: usize,
}

impl LeakCheck {
    pub fn check_round(&mut self) {
        self.latest = self.start.wait_for_return(POOLS_KB + SAMPLERS_KB, LATE_FILES);
        self.peak_kb = self.peak_kb.max(self.latest.allocated_kb);
    }

    /// For when the loops and the daemon have ended. Returns the usage in words.
    pub fn check_end(self) -> String {
        let Self { before, start, latest, peak_kb } = self;
        let left_kb =
            before.wait_for_return(STATICS_KB, 0).allocated_kb.saturating_sub(before.allocated_kb);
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
