//! How far the process has grown during the present run of scenes.

const DEFAULT_LIMIT: u64 = 64 << 20;

/// The memory budget's account. All amounts are bytes.
pub(crate) struct Budget {
    pub(crate) limit: u64,
    /// What a simulated stage says that the process uses.
    pub(crate) simulated_memory: u64,
    /// The memory in use at the run's first hold.
    baseline: Option<u64>,
    /// Stays set when memory falls again. Otherwise each hold could add one more budget.
    is_spent: bool,
}

impl Budget {
    pub(super) fn is_spent(&self) -> bool {
        self.is_spent
    }

    pub(super) fn end_run(&mut self) {
        (self.baseline, self.is_spent) = (None, false);
    }

    pub(crate) fn baseline(&self) -> Option<u64> {
        self.baseline
    }

    /// Counts from a waiter's own baseline, if that is lower.
    ///
    /// The last scene may end, and another open, before the waiter wakes. It has then freed nothing,
    /// so for that waiter the run was never broken.
    pub(crate) fn resume(&mut self, baseline: Option<u64>) {
        self.baseline = self.baseline.into_iter().chain(baseline).min();
    }

    /// Takes in a held waiter's reading. One that failed spends the budget, to be safe.
    pub(crate) fn record(&mut self, memory: Option<u64>) {
        self.is_spent |= memory.is_none_or(|memory| {
            memory.saturating_sub(*self.baseline.get_or_insert(memory)) >= self.limit
        });
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { limit: DEFAULT_LIMIT, simulated_memory: 0, baseline: None, is_spent: false }
    }
}
