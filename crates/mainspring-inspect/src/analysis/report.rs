//! A timeline's late frames and stalls. These types are the JSON of `mainspring report`.

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

use super::blame::{Blame, Profile};
use super::frames::Frame;
use super::self_time::Stretch;
use super::timeline::{FrameTiming, Nanos, Site, Slice, Timeline, Track, millis};

#[derive(Debug, Serialize)]
pub struct Report<'a> {
    pub pid: u32,
    pub name: &'a str,
    pub loops: Vec<LoopReport<'a>>,
}

#[derive(Debug, Serialize)]
pub struct LoopReport<'a> {
    pub thread: u32,
    pub name: &'a str,
    pub lost: u64,
    pub start_ms: f64,
    pub end_ms: f64,
    /// All of them, also those that are reported as part of a late frame.
    pub stalls: usize,
    pub frames: Vec<Frame>,
    /// Worst first.
    pub incidents: Vec<Incident<'a>>,
}

/// A late frame or a stall.
#[derive(Debug, Serialize)]
pub struct Incident<'a> {
    #[serde(flatten)]
    pub kind: IncidentKind<'a>,
    pub at_ms: f64,
    /// Whether it was still going on when the trace was taken.
    pub open: bool,
    #[serde(flatten)]
    pub blame: Blame<'a>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum IncidentKind<'a> {
    LateFrame { requested_at: &'a str, late_by_ms: f64 },
    Stall,
}

impl<'a> Report<'a> {
    /// Counts a callback that keeps the thread for `stall_ms` without a break as a stall.
    pub fn new(timeline: &'a Timeline, stall_ms: u64) -> Self {
        let Timeline { program, pid, tracks, sites } = timeline;
        let loops = tracks.iter().map(|track| LoopReport::new(track, sites, stall_ms)).collect();
        Self { pid: *pid, name: program, loops }
    }
}

impl<'a> LoopReport<'a> {
    fn new(track: &'a Track, sites: &'a [Site], stall_ms: u64) -> Self {
        let profile = Profile::new(sites, &track.slices, stall_ms as f64);
        Self {
            thread: track.thread,
            name: &track.name,
            lost: track.lost,
            start_ms: millis(profile.stretches.first().map_or(0, |first| first.time.start)),
            end_ms: millis(profile.stretches.last().map_or(0, |last| last.time.end)),
            stalls: profile.stretches.iter().filter(|stretch| profile.is_stall(stretch)).count(),
            frames: track.slices.iter().filter_map(frame).collect(),
            incidents: incidents(&profile),
        }
    }
}

/// A frame in progress counts once it is late.
fn frame(slice: &Slice) -> Option<Frame> {
    let FrameTiming { target, spare } = slice.frame?;
    let (time, late) = (slice.time.end - target, spare < 0);
    (late || !slice.is_open).then(|| Frame {
        at_ms: millis(target),
        time_ms: millis(time),
        budget_ms: millis(time + spare),
        late,
    })
}

fn incidents<'a>(profile: &Profile<'a>) -> Vec<Incident<'a>> {
    let incident = |kind, window: Range<Nanos>, open| Incident {
        kind,
        at_ms: millis(window.start),
        open,
        blame: profile.blame(window),
    };
    let mut incidents = Vec::new();
    // The starts of the stalls that lie mostly within a late frame, and are reported only there.
    let mut in_late_frame = HashSet::new();

    for slice in profile.slices {
        let Some(FrameTiming { target, spare: spare @ ..0 }) = slice.frame else { continue };
        let window = target..slice.time.end;
        for (stretch @ Stretch { time, .. }, inside) in profile.overlapping(window.clone()) {
            if profile.is_stall(stretch) && inside >= (time.end - time.start) / 2 {
                in_late_frame.insert(time.start);
            }
        }
        let requested_at = &profile.sites[slice.site].origin;
        let kind = IncidentKind::LateFrame { requested_at, late_by_ms: millis(-spare) };
        incidents.push(incident(kind, window, slice.is_open));
    }

    for stretch @ Stretch { slice, time } in &profile.stretches {
        if profile.is_stall(stretch) && !in_late_frame.contains(&time.start) {
            let slice = &profile.slices[*slice];
            let is_open = slice.is_open && slice.time.end == time.end;
            incidents.push(incident(IncidentKind::Stall, time.clone(), is_open));
        }
    }
    incidents.sort_by(|a, b| b.blame.time_ms.total_cmp(&a.blame.time_ms));
    incidents
}
