//! A set of cores.

use std::array;

const WORD: usize = usize::BITS as usize;
const MAX_CORES: usize = 1024;

/// An affinity mask, laid out as the kernel's. Bionic's own type has only 32 bits on a 32-bit system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CoreSet(pub(super) [usize; MAX_CORES / WORD]);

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
