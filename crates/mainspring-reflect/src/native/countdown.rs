//! Counting a function's calls until it is time to inflate.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::tier::{AtomicThreshold, Threshold};

/// It takes no lock, so a call never waits here. It guards no other memory, so nothing is ordered.
pub(super) struct Countdown {
    calls: AtomicU64,
    threshold: AtomicThreshold,
    has_given_up: AtomicBool,
}

impl Countdown {
    pub fn new(threshold: Threshold) -> Self {
        Self {
            calls: 0.into(),
            threshold: AtomicThreshold::new(threshold),
            has_given_up: false.into(),
        }
    }

    pub fn threshold(&self) -> Threshold {
        self.threshold.get()
    }

    pub fn set_threshold(&self, threshold: Threshold) {
        self.threshold.set(threshold);
    }

    pub fn has_started(&self) -> bool {
        self.calls.load(Relaxed) > 0
    }

    /// Returns whether this call should inflate.
    pub fn count_call(&self) -> bool {
        !self.has_given_up.load(Relaxed)
            && self.calls.fetch_add(1, Relaxed) >= self.threshold.calls()
    }

    /// Inflating has failed. Later calls neither try again nor pay for counting.
    pub fn give_up(&self) {
        self.has_given_up.store(true, Relaxed);
    }
}
