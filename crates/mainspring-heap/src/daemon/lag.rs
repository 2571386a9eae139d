//! How far the daemon has fallen behind: the growth of memory while it has had something to free.

use std::time::{Duration, Instant};

/// How long the lag in resident memory is kept after a thread has helped. An allocator keeps what
/// is freed, so a new count would start from the old peak, and each would add to it.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub(super) heap: usize,
    pub(super) resident: usize,
}

#[derive(Default)]
pub(super) struct Lag {
    /// The sizes at the last update, if there was something to free then.
    busy: Option<Sizes>,
    growth: Sizes,
    pub(super) assisted_at: Option<Instant>,
}

impl Lag {
    pub(super) fn update(&mut self, now: Instant, sizes: Sizes, is_busy: bool) {
        if let Some(before) = self.busy {
            let grown = |growth: usize, from, to| growth.saturating_add(to).saturating_sub(from);
            self.growth.heap = grown(self.growth.heap, before.heap, sizes.heap);
            self.growth.resident = grown(self.growth.resident, before.resident, sizes.resident);
        }
        if !is_busy || self.busy.is_none() {
            self.growth.heap = 0;
            if self.assisted_at.is_none_or(|time| now.saturating_duration_since(time) >= LINGER) {
                self.growth.resident = 0;
            }
        }
        self.busy = is_busy.then_some(sizes);
    }

    pub(super) fn bytes(&self) -> usize {
        self.growth.heap.max(self.growth.resident)
    }

    /// Writes off the `share` of the growth, from 0 to 1, that seems to be of live data.
    pub(super) fn forgive(&mut self, share: f64) {
        for growth in [&mut self.growth.heap, &mut self.growth.resident] {
            *growth = (*growth as f64 * (1.0 - share)) as usize;
        }
    }
}
