//! The tiers of an accessor, and when it moves from one to the next.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many calls an accessor serves before it inflates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Threshold {
    /// This many calls are generic, and the next one inflates. The default is 15.
    After(u32),
    /// Every call is generic.
    Never,
}

impl Threshold {
    /// Whether a call inflates that has `earlier_calls` before it.
    pub(crate) fn is_passed_by(self, earlier_calls: u32) -> bool {
        matches!(self, Self::After(calls) if earlier_calls >= calls)
    }
}

impl Default for Threshold {
    fn default() -> Self {
        Self::After(15)
    }
}

/// A [`Threshold`] that threads share. It guards no other memory, so nothing is ordered.
pub(crate) struct AtomicThreshold(AtomicU64);

impl AtomicThreshold {
    pub fn new(threshold: Threshold) -> Self {
        Self(Self::encode(threshold).into())
    }

    pub fn get(&self) -> Threshold {
        u32::try_from(self.calls()).map_or(Threshold::Never, Threshold::After)
    }

    pub fn set(&self, threshold: Threshold) {
        self.0.store(Self::encode(threshold), Relaxed);
    }

    /// How many calls are generic. For [`Threshold::Never`], no count is as large.
    #[inline]
    pub fn calls(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn encode(threshold: Threshold) -> u64 {
        match threshold {
            Threshold::After(calls) => calls.into(),
            Threshold::Never => u64::MAX,
        }
    }
}

/// The state of an accessor, which makes the calls for all copies of a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// There is no accessor yet. The first call makes it.
    Uncalled,
    /// The accessor was cheap to make, and works out at each call how to make it.
    Generic,
    /// The accessor has worked that out once and for all.
    Inflated,
}
