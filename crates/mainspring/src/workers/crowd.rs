//! Keeps the loop a core when more offloads compute than there are cores.
//!
//! An offload that waits lets another start, and nothing can hold it back when its wait is over. So a
//! hundred that read and then compute can all want a core at once. All but one of such a *crowd* keep
//! off the loop's core. The loop then has at least half of that core, and no core is left idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mainspring_resources::MakingWay;

use super::schedule::{Activity, Running, Schedule};

/// How long a loop counts as drawing after a frame.
const DRAWING: Duration = Duration::from_millis(500);
/// How long a crowd stays confined after it was last seen, since each change reads much of `/proc`.
const LINGER: Duration = Duration::from_millis(200);

/// Whether the supervisor has to watch for a crowd. The end of a declared wait tells it anyway.
pub(super) fn is_possible(schedule: &Schedule) -> bool {
    let may_compute =
        |it: &Running| it.activity == Activity::Computing && it.making_way().is_some();
    schedule.running.len() > schedule.cores && schedule.running.iter().any(may_compute)
}

#[derive(Default)]
pub(super) struct Crowd {
    seen_at: Option<Instant>,
    confined: Vec<Arc<MakingWay>>,
}

impl Crowd {
    pub(super) fn is_confined(&self) -> bool {
        !self.confined.is_empty()
    }

    /// The threads that are to keep off the loop's core.
    pub(super) fn surplus(
        &mut self,
        schedule: &Schedule,
        last_frame: Option<Instant>,
        now: Instant,
    ) -> Vec<Arc<MakingWay>> {
        let (running, cores) = (&schedule.running, schedule.cores);
        let computing = running.iter().filter(|it| it.takes_core());
        // Finding that the blocked have woken takes several frames, so frames do not wait for that.
        let is_drawing = last_frame.is_some_and(|time| now < time + DRAWING);
        if is_drawing && running.len() > cores || computing.clone().count() > 2 * cores {
            self.seen_at = Some(now);
        } else if self.seen_at.is_none_or(|time| time + LINGER <= now) {
            return Vec::new();
        }
        // By thread and not by age, so that the choice outlasts short offloads.
        let rank = |it: &&Running| (!it.is_awaited(), it.seat.as_ref().map(|seat| seat.number));
        let chosen = computing.min_by_key(rank).map(|it| it.header.id);
        let are_few_awaited = running.iter().filter(|it| it.is_awaited()).count() <= cores;
        let is_spared =
            |it: &Running| Some(it.header.id) == chosen || are_few_awaited && it.is_awaited();
        running
            .iter()
            .filter(|it| !is_spared(it))
            .filter_map(Running::making_way)
            .cloned()
            .collect()
    }

    /// It may drop the claim of a thread that has ended, so the schedule's lock is not to be held.
    pub(super) fn confine(&mut self, mut surplus: Vec<Arc<MakingWay>>) {
        surplus.sort_unstable_by_key(Arc::as_ptr);
        surplus.iter().for_each(|thread| thread.set_always(true));
        for thread in &self.confined {
            if surplus.binary_search_by_key(&Arc::as_ptr(thread), Arc::as_ptr).is_err() {
                thread.set_always(false);
            }
        }
        self.confined = surplus;
    }
}
