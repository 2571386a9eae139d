//! How long each line's work waited in the queue.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::timeline::{Nanos, Site, Slice, millis};

const LISTED: usize = 16;

#[derive(Debug, Serialize)]
pub struct QueueWait<'a> {
    #[serde(flatten)]
    pub site: &'a Site,
    pub calls: usize,
    pub median_ms: f64,
    pub longest_ms: f64,
}

/// The lines with the longest waits, worst first. Frames have their own figures.
pub(super) fn longest<'a>(sites: &'a [Site], slices: &[Slice]) -> Vec<QueueWait<'a>> {
    let mut by_site = BTreeMap::<_, Vec<Nanos>>::new();
    for slice in slices.iter().filter(|slice| slice.frame.is_none()) {
        by_site.entry(slice.site).or_default().push(slice.waited);
    }
    by_site.values_mut().for_each(|waits| waits.sort_unstable());
    let mut by_site: Vec<_> = by_site.into_iter().collect();
    by_site.sort_by_key(|(_, waits)| Reverse(waits.last().copied()));
    let summary = |(site, waits): (usize, Vec<Nanos>)| QueueWait {
        site: &sites[site],
        calls: waits.len(),
        median_ms: millis(waits[(waits.len() - 1) / 2]),
        longest_ms: millis(waits[waits.len() - 1]),
    };
    by_site.into_iter().take(LISTED).map(summary).filter(|it| it.longest_ms > 0.0).collect()
}
