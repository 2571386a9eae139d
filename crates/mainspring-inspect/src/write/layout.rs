//! Where each callback, run and post is drawn.
//!
//! Viewers sort events by time, and only then nest the slices and attach the arrows. Equal times
//! are common: one message begins as the last ends, and simulated work takes no time. So all edges
//! are put in their true order first, and each is then drawn at least a [`STEP`] after the last.

use std::collections::HashSet;
use std::time::Instant;

use mainspring::record::{Cause, Kind, OffloadRecord, Record, Recording};

use crate::format::Micros;
use crate::records::CompleteRecords;

/// In nanoseconds. It outlasts the rounding of a start and a duration to fractional microseconds.
pub(super) const STEP: u64 = 4;

/// Above every thread's id. A further recording of one thread gets a track from here on.
const SPARE_TIDS: u32 = 1 << 30;

/// One loop's row.
pub(super) struct Track<'a> {
    pub(super) tid: u32,
    pub(super) recording: &'a Recording,
    /// The time before which the ring has been overwritten, and nothing is drawn.
    pub(super) horizon: Option<Instant>,
    /// In the order of their starts, and so first those that were kept from before the horizon.
    pub(super) slices: Vec<Slice<'a>>,
    /// Those that had begun, and that reach past the horizon.
    pub(super) offloads: Vec<OffloadSlice<'a>>,
}

/// An offload on its worker's thread.
pub(super) struct OffloadSlice<'a> {
    pub(super) record: &'a OffloadRecord,
    pub(super) tid: u32,
    pub(super) extent: (Instant, Instant),
    /// The tail of its arrow, on the loop's track.
    pub(super) queued: u64,
    pub(super) begin: u64,
    pub(super) end: u64,
}

/// A callback or a run. [`place`] fills in its position.
pub(super) struct Slice<'a> {
    pub(super) record: &'a Record,
    /// What is drawn of its time.
    pub(super) extent: (Instant, Instant),
    pub(super) begin: u64,
    pub(super) end: u64,
    pub(super) post: Option<Post>,
}

/// The tail of a slice's arrow.
#[derive(Clone, Copy)]
pub(super) struct Post {
    pub(super) tid: u32,
    pub(super) time: Instant,
    pub(super) at: u64,
}

/// The start of the trace, from which its times are counted.
#[derive(Clone, Copy)]
pub(super) struct TimeBase(Instant);

impl TimeBase {
    pub(super) fn from_earliest(times: impl Iterator<Item = Instant>) -> Self {
        Self(times.min().unwrap_or_else(Instant::now))
    }

    /// Negative before the start.
    pub(super) fn micros_at(self, time: Instant) -> Micros {
        Micros::between(self.0, time)
    }

    pub(super) fn instant(self) -> Instant {
        self.0
    }

    pub(super) fn nanos_at(self, time: Instant) -> u64 {
        (time - self.0).as_nanos() as u64
    }
}

pub(super) fn tracks(recordings: &[Recording]) -> Vec<Track<'_>> {
    let mut taken = HashSet::new();
    let track = |(recording, spare): (_, u32)| {
        let thread = Recording::thread(recording);
        Track::new(if taken.insert(thread) { thread } else { spare }, recording)
    };
    recordings.iter().zip(SPARE_TIDS..).map(track).collect()
}

impl<'a> Track<'a> {
    fn new(tid: u32, recording: &'a Recording) -> Self {
        let CompleteRecords { horizon, records } = CompleteRecords::of(recording);

        let mut track = Self { tid, recording, horizon, slices: Vec::new(), offloads: Vec::new() };
        let mut registrations = HashSet::new();
        let slice = |record: &'a Record| {
            let is_new = |cause: &Cause| {
                is_posted_anew(record.kind())
                    || registrations.insert((record.origin(), cause.thread(), cause.time()))
            };
            let post = record.cause().filter(is_new).map(|cause| {
                let tid = if cause.thread() == recording.thread() { tid } else { cause.thread() };
                Post { tid, time: cause.time(), at: 0 }
            });
            Slice { record, extent: track.extent(record), begin: 0, end: 0, post }
        };
        let kept = |record: &'a Record| {
            let (start, end, horizon) = (record.start(), record.end()?, horizon?);
            // The ring has the rest. A frame is drawn only once, or it would be counted twice.
            let is_drawn = start < horizon && (end <= horizon || record.kind() != Kind::Frame);
            let extent = (start, end.min(horizon));
            is_drawn.then_some(Slice { record, extent, begin: 0, end: 0, post: None })
        };
        let kept = recording.worst().iter().filter_map(kept);
        track.slices = kept.chain(records.into_iter().map(slice)).collect();
        let offload = |record: &'a OffloadRecord| {
            let extent = (track.clip(record.start()?), record.end().unwrap_or(recording.time()));
            let tid = record.thread().filter(|_| extent.0 <= extent.1)?;
            Some(OffloadSlice { record, tid, extent, queued: 0, begin: 0, end: 0 })
        };
        track.offloads = recording.offloads().iter().filter_map(offload).collect();
        track
    }

    pub(super) fn clip(&self, time: Instant) -> Instant {
        self.horizon.map_or(time, |horizon| time.max(horizon))
    }

    /// As it is drawn: from the horizon at the earliest, and until the reading if it had not ended.
    pub(super) fn extent(&self, record: &Record) -> (Instant, Instant) {
        (self.clip(record.start()), record.end().unwrap_or(self.recording.time()))
    }

    /// The earliest time that it draws.
    pub(super) fn start(&self) -> Instant {
        let starts = self.slices.iter().map(|slice| slice.extent.0);
        let posts = self.slices.iter().filter_map(|slice| Some(self.clip(slice.post?.time)));
        let offloads = self.offloads.iter().map(|it| self.clip(it.record.queued_at()));
        starts.chain(posts).chain(offloads).min().unwrap_or(self.recording.time())
    }

    fn add_edges(&self, track: usize, base: TimeBase, edges: &mut Vec<Edge>) {
        let (mut time, mut rank) = (0, 0);
        let mut add = |slice, side, instant| {
            (time, rank) = (base.nanos_at(instant).max(time), rank + 2);
            edges.push(Edge { time, rank, track, slice, side });
            (time, rank)
        };
        let end_of = |slice: usize| self.slices[slice].extent.1;

        let (mut open, mut begins) = (Vec::<usize>::new(), Vec::with_capacity(self.slices.len()));
        for (index, &Slice { record, extent: (start, _), .. }) in self.slices.iter().enumerate() {
            while let Some(last) = open.pop_if(|&mut last| {
                self.slices[last].record.nesting() >= record.nesting() || end_of(last) < start
            }) {
                add(last, Side::End, end_of(last).min(start));
            }
            begins.push(add(index, Side::Begin, start));
            open.push(index);
        }
        open.into_iter().rev().for_each(|last| _ = add(last, Side::End, end_of(last)));

        for (slice, post) in
            self.slices.iter().enumerate().filter_map(|(n, it)| Some((n, it.post?)))
        {
            // A message is taken to begin when the last one ended, which may be just before its post.
            let time = base.nanos_at(self.clip(post.time)).min(begins[slice].0);
            let rank = self.poster_of(slice).map_or(0, |poster| begins[poster].1 + 1);
            edges.push(Edge { time, rank, track, slice, side: Side::Post });
        }
        for (slice, OffloadSlice { record, .. }) in self.offloads.iter().enumerate() {
            let time = base.nanos_at(self.clip(record.queued_at()));
            let caller = record
                .queued_in()
                .and_then(|id| self.slices.binary_search_by_key(&id, |it| it.record.id()).ok());
            let rank = caller.map_or(0, |caller| begins[caller].1 + 1);
            edges.push(Edge { time, rank, track, slice, side: Side::Offload });
        }
    }

    /// The callback of this track that posted a slice.
    fn poster_of(&self, slice: usize) -> Option<usize> {
        let cause = self.slices[slice].record.cause()?;
        let id = cause.record().filter(|_| cause.thread() == self.recording.thread())?;
        self.slices[..slice].binary_search_by_key(&id, |earlier| earlier.record.id()).ok()
    }
}

/// The other kinds keep the cause of their registration, which gets one arrow, to the first call.
fn is_posted_anew(kind: Kind) -> bool {
    matches!(kind, Kind::Message | Kind::Block | Kind::Task | Kind::Source | Kind::Frame)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    time: u64,
    /// Orders a track's edges of equal time. A post is right after the beginning of its callback, or
    /// if it has none here, before everything.
    rank: usize,
    track: usize,
    slice: usize,
    side: Side,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    /// An offload is queued. The edge's `slice` counts the track's offloads.
    Offload,
    Post,
    Begin,
    End,
}

pub(super) fn place(tracks: &mut [Track<'_>], base: TimeBase) {
    let mut edges = Vec::new();
    tracks.iter().enumerate().for_each(|(index, track)| track.add_edges(index, base, &mut edges));
    edges.sort();

    let mut free = 0;
    for Edge { time, track, slice, side, .. } in edges {
        let (Track { slices, offloads, .. }, at) = (&mut tracks[track], time.max(free));
        free = at + STEP;
        match side {
            // Its beginning, its result's post and its end follow, even if it took no time.
            Side::Offload => (offloads[slice].queued, free) = (at, at + 4 * STEP),
            Side::Post => slices[slice].post.iter_mut().for_each(|post| post.at = at),
            Side::Begin => slices[slice].begin = at,
            Side::End => slices[slice].end = at,
        }
    }
    tracks.iter_mut().for_each(|track| place_offloads(track, base));
}

/// Draws each offload after its queueing, and around the posts that it made.
fn place_offloads(track: &mut Track<'_>, base: TimeBase) {
    let mut posts: Vec<_> = track.slices.iter_mut().filter_map(|it| it.post.as_mut()).collect();
    posts.sort_by_key(|post| (post.tid, post.time));
    track.offloads.sort_by_key(|it| (it.tid, it.extent));
    let mut free = (0, 0);
    for offload in &mut track.offloads {
        let (tid, (start, end)) = (offload.tid, offload.extent);
        let after_last = if free.0 == tid { free.1 } else { 0 };
        offload.begin = base.nanos_at(start).max(offload.queued + STEP).max(after_last);
        offload.end = base.nanos_at(end).max(offload.begin + STEP);
        let first = posts.partition_point(|post| (post.tid, post.time) < (tid, start));
        for post in posts[first..].iter_mut().take_while(|it| (it.tid, it.time) <= (tid, end)) {
            post.at = post.at.max(offload.begin + STEP);
            offload.end = offload.end.max(post.at + STEP);
        }
        free = (tid, offload.end + STEP);
    }
}
