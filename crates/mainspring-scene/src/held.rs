//! The counters of a kind of work.

use std::time::Duration;

use crate::Release;

/// How long scenes have held one kind of work, on the stage's clock.
///
/// A wait is counted when it ends. One that passes at once is not counted.
///
/// ```
/// use mainspring_scene::Stage;
/// use std::time::Duration;
///
/// let stage = Stage::real();
/// let _launch = stage.scene("launch", Duration::from_secs(60));
/// stage.gate("indexing").wait(Duration::from_millis(20));
///
/// for (kind, held) in stage.held() {
///     println!("{kind}: held {} times, {:?} in all", held.count(), held.total());
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    count: u64,
    ended_by_budget: u64,
    total: Duration,
    longest: Duration,
    waiting: usize,
}

impl Held {
    /// How many waits have ended.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many of those waits the [memory budget](crate::Stage::set_memory_budget) ended.
    pub fn ended_by_budget(&self) -> u64 {
        self.ended_by_budget
    }

    /// The sum of the lengths of all waits that have ended.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// The longest of them.
    pub fn longest(&self) -> Duration {
        self.longest
    }

    /// How many waiters are held now, and so not counted yet.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub(crate) fn begin(&mut self) {
        self.waiting += 1;
    }

    pub(crate) fn end(&mut self, length: Duration, release: Option<Release>) {
        self.waiting -= 1;
        self.count += 1;
        self.ended_by_budget += u64::from(release == Some(Release::MemoryBudget));
        self.total = self.total.saturating_add(length);
        self.longest = self.longest.max(length);
    }
}
