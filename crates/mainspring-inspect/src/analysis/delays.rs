//! Urgent work that waited as long as a stall lasts, behind callbacks that were each shorter.

use std::ops::Range;

use super::blame::Profile;
use super::self_time::Stretch;
use super::timeline::{Nanos, Slice, millis};

/// Takes a loop's slices in the order of their starts.
pub(super) struct Delays<'p, 'a> {
    profile: &'p Profile<'a>,
    /// The time that short callbacks had taken before each stretch, and then in all.
    short_before: Vec<Nanos>,
    /// The time before this belongs to a late frame, and has been told.
    told_until: Nanos,
    /// Each with its whole wait.
    pub(super) found: Vec<(&'a Slice, Range<Nanos>)>,
}

impl<'p, 'a> Delays<'p, 'a> {
    pub(super) fn new(profile: &'p Profile<'a>) -> Self {
        Self { profile, short_before: Vec::new(), told_until: Nanos::MIN, found: Vec::new() }
    }

    pub(super) fn note_late_frame(&mut self, end: Nanos) {
        self.told_until = end;
    }

    pub(super) fn consider(&mut self, slice: &'a Slice) {
        let wait = slice.time.start - slice.waited..slice.time.start;
        let untold = wait.start.max(self.told_until).min(wait.end)..wait.end;
        let stall_ms = self.profile.stall_ms;
        let is_long = |length| millis(length) >= stall_ms;
        if !slice.is_urgent || !is_long(untold.end - untold.start) {
            return;
        }
        // Of an old incident only the longest callbacks are kept, so the lost ones were short.
        let short = self.short_until(untold.end) - self.short_until(untold.start);
        if !is_long(short + self.profile.overwritten(&untold)) {
            return;
        }
        // Work that waits mostly behind the same callbacks is one incident, with the longest wait.
        match self.found.last_mut() {
            Some((first, known))
                if (known.end - known.start.max(wait.start)) * 2
                    >= first.waited.min(slice.waited) =>
            {
                if slice.waited > first.waited {
                    (*first, *known) = (slice, wait);
                }
            }
            _ => self.found.push((slice, wait)),
        }
    }

    /// The time that short callbacks had taken by then.
    fn short_until(&mut self, time: Nanos) -> Nanos {
        let profile = self.profile;
        let short = |it: &Stretch<Nanos>| {
            let length = it.time.end - it.time.start;
            let is_short = profile.site_of(it).is_callback() && millis(length) < profile.stall_ms;
            if is_short { length } else { 0 }
        };
        // Most traces never need the sums.
        if self.short_before.is_empty() {
            let sums = profile.stretches.iter().scan(0, |sum, it| {
                *sum += short(it);
                Some(*sum)
            });
            self.short_before = [0].into_iter().chain(sums).collect();
        }
        let ended = profile.stretches.partition_point(|it| it.time.end <= time);
        let begun =
            profile.stretches.get(ended).map(|it| (time - it.time.start).clamp(0, short(it)));
        self.short_before[ended] + begun.unwrap_or(0)
    }
}
