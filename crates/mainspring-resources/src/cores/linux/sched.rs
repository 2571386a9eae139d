//! The scheduler's system calls.

use std::{array, io};

const WORD: usize = usize::BITS as usize;
const MAX_CORES: usize = 1024;

/// An affinity mask, laid out as the kernel's. Bionic's own type has only 32 bits on a 32-bit system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CoreSet([usize; MAX_CORES / WORD]);

impl CoreSet {
    pub(super) const EMPTY: Self = Self([0; _]);
    /// The kernel cuts this down to the cores that the thread's cpuset allows, now and later.
    pub(super) const FULL: Self = Self([usize::MAX; _]);

    pub(super) fn cores(&self) -> impl Iterator<Item = usize> {
        (0..MAX_CORES).filter(|core| self.0[core / WORD] >> (core % WORD) & 1 == 1)
    }

    pub(super) fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        Self(array::from_fn(|index| self.0[index] & other.0[index]))
    }

    pub(super) fn difference(&self, other: &Self) -> Self {
        Self(array::from_fn(|index| self.0[index] & !other.0[index]))
    }
}

impl FromIterator<usize> for CoreSet {
    fn from_iter<I: IntoIterator<Item = usize>>(cores: I) -> Self {
        let mut set = Self::EMPTY;
        for core in cores.into_iter().filter(|&core| core < MAX_CORES) {
            set.0[core / WORD] |= 1 << (core % WORD);
        }
        set
    }
}

pub(super) fn affinity(thread: i32) -> io::Result<CoreSet> {
    let mut set = CoreSet::EMPTY;
    // SAFETY: the call writes at most the given number of bytes, and any bits are a valid set.
    check(unsafe {
        libc::sched_getaffinity(thread, size_of_val(&set), set.0.as_mut_ptr().cast())
    })?;
    Ok(set)
}

pub(super) fn set_affinity(thread: i32, set: &CoreSet) -> io::Result<()> {
    // SAFETY: the call reads at most the given number of bytes.
    check(unsafe { libc::sched_setaffinity(thread, size_of_val(set), set.0.as_ptr().cast()) })
}

/// Whether a sandbox lets affinity be set. The kernel itself refuses an empty set, so nothing changes.
pub(super) fn check_permission(thread: i32) -> io::Result<()> {
    match set_affinity(thread, &CoreSet::EMPTY) {
        Err(error) if error.kind() != io::ErrorKind::InvalidInput => Err(error),
        _ => Ok(()),
    }
}

pub(super) fn is_real_time(thread: i32) -> bool {
    const RESET_ON_FORK: libc::c_long = 0x4000_0000;
    const FIFO: libc::c_long = 1;
    const ROUND_ROBIN: libc::c_long = 2;
    const DEADLINE: libc::c_long = 6;
    // SAFETY: the call takes no pointer. It is made directly because musl's wrapper always fails.
    let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, thread) };
    matches!(policy & !RESET_ON_FORK, FIFO | ROUND_ROBIN | DEADLINE)
}

pub(in crate::cores) fn current_thread() -> i32 {
    // SAFETY: the call takes no argument. It is made directly because glibc's wrapper is new in 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
