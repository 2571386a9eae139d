//! How far the heap may grow before something is done about it. This is arithmetic only.

const MB: usize = 1 << 20;

/// The room above the live bytes is two thirds of them, within these bounds...
const MIN_ROOM: usize = 8 * MB;
const MAX_ROOM: usize = 32 * MB;
/// ...times this in the foreground.
const FOREGROUND_FACTOR: usize = 3;

/// A collection starts at least this far short of the target.
const MIN_LEAD: usize = 128 * 1024;

/// Whether the user can see the program, for [`Daemon::set_visibility`](crate::Daemon::set_visibility).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Visibility {
    /// Frames matter more than memory. A daemon starts like this.
    Foreground,
    /// Memory matters more than frames.
    Background,
}

#[derive(Debug)]
pub(super) struct Footprint {
    /// What the last collection left, of the bytes that were there when it began.
    pub(super) live: usize,
    /// What was allocated during the last collection: the rate of allocation times its length.
    growth_during_round: usize,
    pub(super) limit: Option<usize>,
    pub(super) visibility: Visibility,
    /// The process's memory, which also holds what objects own.
    resident: Option<Resident>,
}

#[derive(Clone, Copy, Debug)]
struct Resident {
    /// When it was last known to hold no garbage.
    live: usize,
    /// After the last collection. An allocator keeps what is freed, so this is no measure of `live`.
    after_collection: usize,
}

impl Footprint {
    pub(super) fn new(resident: Option<usize>) -> Self {
        Self {
            live: 0,
            growth_during_round: 0,
            limit: None,
            visibility: Visibility::Foreground,
            resident: resident.map(|live| Resident { live, after_collection: live }),
        }
    }

    pub(super) fn after_collection(&mut self, live: usize, bytes: usize) {
        self.live = live.min(bytes);
        self.growth_during_round = bytes - self.live;
    }

    /// Notes the process's memory after a collection, and whether its growth was of live data.
    pub(super) fn note_resident(&mut self, resident: usize, is_live: bool) {
        let earlier = self.resident.filter(|_| !is_live);
        let live = earlier.map_or(resident, |earlier| earlier.live.min(resident));
        self.resident = Some(Resident { live, after_collection: resident });
    }

    /// Whether the process has grown enough for a collection, whatever the size of the objects.
    pub(super) fn has_process_grown(&self, resident: usize) -> bool {
        let room = self.room();
        self.resident.is_some_and(|it| {
            resident
                >= it.live.saturating_add(room).max(it.after_collection.saturating_add(room / 8))
        })
    }

    fn room(&self) -> usize {
        let factor = match self.visibility {
            Visibility::Foreground => FOREGROUND_FACTOR,
            Visibility::Background => 1,
        };
        (self.live / 3 * 2).clamp(MIN_ROOM, MAX_ROOM) * factor
    }

    /// The size by which a collection should have finished.
    pub(super) fn target(&self) -> usize {
        self.live.saturating_add(self.room()).min(self.ceiling())
    }

    /// The size at which a collection is requested. A quarter of the room is always used first.
    pub(super) fn threshold(&self) -> usize {
        let room = self.target() - self.live;
        self.target() - self.growth_during_round.max(MIN_LEAD).min(room / 4 * 3)
    }

    /// The size at which the gate opens: the limit, unless the live bytes leave no room below that.
    pub(super) fn ceiling(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit.max(self.live.saturating_add(self.margin())))
    }

    /// The size at which threads other than loops' help the daemon.
    pub(super) fn assist_at(&self) -> usize {
        self.ceiling().saturating_add(self.margin())
    }

    fn margin(&self) -> usize {
        (self.limit.unwrap_or(0) / 8).max(MIN_LEAD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(live: usize, bytes: usize) -> Footprint {
        let mut footprint = Footprint::new(None);
        footprint.after_collection(live, bytes);
        footprint
    }

    #[test]
    fn the_room_is_two_thirds_of_the_live_bytes_within_bounds_and_triple_in_the_foreground() {
        for (live, room) in [(3, 8), (30, 20), (300, 32)] {
            let mut footprint = after(live * MB, live * MB);
            assert_eq!(footprint.target(), (live + 3 * room) * MB);
            footprint.visibility = Visibility::Background;
            assert_eq!(footprint.target(), (live + room) * MB);
        }
    }

    #[test]
    fn a_collection_starts_early_by_what_was_allocated_during_the_last() {
        assert_eq!(after(300 * MB, 300 * MB).threshold(), 396 * MB - MIN_LEAD);
        assert_eq!(after(300 * MB, 320 * MB).threshold(), 376 * MB);
        assert_eq!(after(300 * MB, 900 * MB).threshold(), 324 * MB);
    }

    #[test]
    fn memory_that_the_allocator_keeps_is_not_taken_for_live_data() {
        let mut footprint = Footprint::new(Some(100 * MB));
        let first_due = |it: &Footprint| (0..).find(|size| it.has_process_grown(size * MB));
        assert_eq!(first_due(&footprint), Some(124));
        footprint.note_resident(130 * MB, false);
        assert_eq!(first_due(&footprint), Some(133));
        footprint.note_resident(133 * MB, true);
        assert_eq!(first_due(&footprint), Some(157));
    }

    #[test]
    fn live_bytes_above_the_limit_do_not_cause_endless_collections() {
        let footprint = Footprint { limit: Some(80 * MB), ..after(100 * MB, 100 * MB) };
        assert_eq!((footprint.ceiling(), footprint.assist_at()), (110 * MB, 120 * MB));
        assert!(footprint.threshold() > 100 * MB);
    }

    #[test]
    fn extreme_limits_keep_the_levels_in_order() {
        for limit in [0, 1, usize::MAX] {
            for footprint in [Footprint::new(None), after(0, 0), after(500 * MB, 900 * MB)] {
                let it = Footprint { limit: Some(limit), ..footprint };
                assert!(it.live < it.threshold());
                assert!([it.threshold(), it.target(), it.ceiling(), it.assist_at()].is_sorted());
            }
        }
    }
}
