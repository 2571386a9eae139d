//! How a loop and its watchdog agree.
//!
//! One word holds the time since which the loop's thread has been in one callback without a break, or
//! that it is in none. The watchdog may add a flag, which the loop's next change takes away.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::Time;

/// With a time: that stall has been reported. With none: the watchdog sleeps until it is told.
const FLAG: u64 = 1;

#[derive(Default)]
pub(super) struct Heartbeat {
    word: AtomicU64,
    /// When the last stall ended. The change that ends it publishes this.
    recovered_at: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Beat {
    pub(super) busy_since: Option<Time>,
    pub(super) is_flagged: bool,
}

impl Beat {
    fn of(word: u64) -> Self {
        let busy_since = Some(Time(word & !FLAG)).filter(|&time| time != Time::MIN);
        Self { busy_since, is_flagged: word & FLAG != 0 }
    }
}

fn word(busy_since: Option<Time>) -> u64 {
    busy_since.map_or(0, |time| time.0 & !FLAG)
}

impl Heartbeat {
    /// For the loop. Returns the beat before.
    #[inline]
    pub(super) fn change(&self, busy_since: Option<Time>) -> Beat {
        Beat::of(self.word.swap(word(busy_since), Ordering::AcqRel))
    }

    pub(super) fn set_recovered_at(&self, time: Time) {
        self.recovered_at.store(time.0, Ordering::Relaxed);
    }

    pub(super) fn recovered_at(&self) -> Time {
        Time(self.recovered_at.load(Ordering::Relaxed))
    }

    pub(super) fn read(&self) -> Beat {
        Beat::of(self.word.load(Ordering::Acquire))
    }

    /// For the watchdog: asks to be told of the next change. Fails if that has come already.
    pub(super) fn flag(&self, beat: Beat) -> bool {
        let word = word(beat.busy_since);
        beat.is_flagged
            || self
                .word
                .compare_exchange(word, word | FLAG, Ordering::AcqRel, Ordering::Acquire)
                .is_ok()
    }
}
