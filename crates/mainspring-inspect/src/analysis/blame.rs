//! Which lines had a loop's thread in a window of time.
//!
//! Only self time counts: a callback that nests a run is not blamed for what happens in that run.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use super::self_time::{Stretch, stretches};
use super::timeline::{Epoch, Nanos, Site, Slice, Timeline, Track, millis};

/// Where the time of a window went.
#[derive(Debug, Serialize)]
pub struct Blame<'a> {
    pub time_ms: f64,
    /// Worst first.
    pub lines: Vec<Share<'a>>,
    /// The time in which no recorded run was in progress.
    pub outside_ms: f64,
    /// The time whose records the ring had overwritten.
    pub overwritten_ms: f64,
}

/// One line's part of a window.
#[derive(Debug, Serialize)]
pub struct Share<'a> {
    #[serde(flatten)]
    pub site: &'a Site,
    pub self_ms: f64,
    pub calls: usize,
    /// The whole length of its longest stall that reaches into the window.
    pub stall_ms: Option<f64>,
    /// The longest that one of its calls had waited in the queue.
    pub waited_ms: f64,
}

impl<'a> Blame<'a> {
    /// Adds several windows together.
    pub fn sum<'b>(parts: impl IntoIterator<Item = &'b Self>) -> Self
    where
        'a: 'b,
    {
        let mut sum =
            Self { time_ms: 0.0, lines: Vec::new(), outside_ms: 0.0, overwritten_ms: 0.0 };
        let mut rows = HashMap::new();
        for blame in parts {
            sum.time_ms += blame.time_ms;
            sum.outside_ms += blame.outside_ms;
            sum.overwritten_ms += blame.overwritten_ms;
            for &Share { site, self_ms, calls, stall_ms, waited_ms } in &blame.lines {
                let row = *rows.entry(site).or_insert_with(|| {
                    sum.lines.push(Share {
                        site,
                        self_ms: 0.0,
                        calls: 0,
                        stall_ms: None,
                        waited_ms,
                    });
                    sum.lines.len() - 1
                });
                let total = &mut sum.lines[row];
                total.self_ms += self_ms;
                total.calls += calls;
                total.waited_ms = total.waited_ms.max(waited_ms);
                total.stall_ms = total.stall_ms.into_iter().chain(stall_ms).reduce(f64::max);
            }
        }
        sum.lines.sort_by(|a, b| b.self_ms.total_cmp(&a.self_ms));
        sum
    }
}

/// One loop's time, cut into stretches of self time.
pub(super) struct Profile<'a> {
    pub(super) sites: &'a [Site],
    pub(super) slices: &'a [Slice],
    pub(super) track: &'a Track,
    pub(super) epoch: Epoch,
    /// In order, and never overlapping.
    pub(super) stretches: Vec<Stretch<Nanos>>,
    pub(super) stall_ms: f64,
}

#[derive(Default)]
struct Totals {
    self_time: Nanos,
    slices: Vec<usize>,
    longest_stall: Option<Nanos>,
}

impl<'a> Profile<'a> {
    /// `slices` are the track's own, or its spans.
    pub(super) fn new(
        timeline: &'a Timeline,
        track: &'a Track,
        slices: &'a [Slice],
        stall_ms: f64,
    ) -> Self {
        let stretches = stretches(slices.iter().map(|slice| slice.time.clone()));
        Self { sites: &timeline.sites, slices, track, epoch: timeline.epoch, stretches, stall_ms }
    }

    pub(super) fn site_of(&self, stretch: &Stretch<Nanos>) -> &'a Site {
        &self.sites[self.slices[stretch.slice].site]
    }

    /// A stall is a callback that keeps the thread for `stall_ms` without a break, while the
    /// process is not stopped.
    pub(super) fn is_stall(&self, stretch @ Stretch { time, .. }: &Stretch<Nanos>) -> bool {
        let is_long = |length| millis(length) >= self.stall_ms;
        is_long(time.end - time.start)
            && self.site_of(stretch).is_callback()
            && is_long(time.end - time.start - self.stopped(time))
    }

    pub(super) fn stopped(&self, window: &Range<Nanos>) -> Nanos {
        let seen = self.track.observations.as_ref();
        seen.map_or(0, |seen| seen.stopped(&self.epoch.window(window)).as_nanos() as Nanos)
    }

    /// The time of a window that went to sites of some sort.
    pub(super) fn time_of(&self, window: Range<Nanos>, is_wanted: fn(&Site) -> bool) -> Nanos {
        let wanted = self.overlapping(window).filter(|(it, _)| is_wanted(self.site_of(it)));
        wanted.map(|(_, inside)| inside).sum()
    }

    /// The stretches that reach into `window`, each with its time inside.
    pub(super) fn overlapping(
        &self,
        window: Range<Nanos>,
    ) -> impl Iterator<Item = (&Stretch<Nanos>, Nanos)> {
        let Range { start, end } = window;
        let first = self.stretches.partition_point(|stretch| stretch.time.end <= start);
        let stretches = self.stretches[first..].iter().take_while(move |it| it.time.start < end);
        stretches.map(move |it| (it, it.time.end.min(end) - it.time.start.max(start)))
    }

    /// The time of a window whose records the ring has lost.
    pub(super) fn overwritten(&self, window: &Range<Nanos>) -> Nanos {
        let ring_from = self.track.ring_from.unwrap_or(Nanos::MIN);
        let before = window.start..ring_from.clamp(window.start, window.end.max(window.start));
        before.end - before.start - self.time_of(before, |_| true)
    }

    pub(super) fn blame(&self, window: Range<Nanos>) -> Blame<'a> {
        let length = window.end - window.start;
        let overwritten = self.overwritten(&window);
        let mut by_site = HashMap::<usize, Totals>::new();
        for (stretch, inside) in self.overlapping(window) {
            let totals = by_site.entry(self.slices[stretch.slice].site).or_default();
            totals.self_time += inside;
            totals.slices.push(stretch.slice);
            if self.is_stall(stretch) {
                let stall = stretch.time.end - stretch.time.start;
                totals.longest_stall = totals.longest_stall.max(Some(stall));
            }
        }

        let mut by_site: Vec<_> = by_site.into_iter().collect();
        by_site.sort_by_key(|(site, totals)| (Reverse(totals.self_time), *site));
        let accounted: Nanos = by_site.iter().map(|(_, totals)| totals.self_time).sum();
        let share = |(site, mut totals): (usize, Totals)| {
            totals.slices.sort_unstable();
            totals.slices.dedup();
            Share {
                site: &self.sites[site],
                self_ms: millis(totals.self_time),
                calls: totals.slices.len(),
                stall_ms: totals.longest_stall.map(millis),
                waited_ms: millis(
                    totals.slices.iter().map(|&it| self.slices[it].waited).max().unwrap_or(0),
                ),
            }
        };
        Blame {
            time_ms: millis(length),
            lines: by_site.into_iter().map(share).filter(|share| share.self_ms > 0.0).collect(),
            outside_ms: millis(length - accounted - overwritten),
            overwritten_ms: millis(overwritten),
        }
    }
}
