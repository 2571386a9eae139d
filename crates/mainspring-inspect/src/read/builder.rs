//! Turns a trace's events into a timeline.

use std::cmp::Reverse;
use std::collections::HashMap;

use mainspring::record::Kind;

use crate::analysis::timeline::{FrameTiming, Nanos, Site, Slice, Timeline, Track};
use crate::format::{Event, Micros, Phase, category, metadata};

/// About thirty years, so that sums of a few times cannot overflow.
const LONGEST_MICROS: f64 = 1e15;

#[derive(Default)]
pub(super) struct TimelineBuilder {
    program: String,
    pid: u32,
    tracks: Vec<Track>,
    /// By thread.
    slices: HashMap<u32, Vec<Slice>>,
    /// Each with its index in the timeline.
    sites: HashMap<Site, usize>,
}

impl TimelineBuilder {
    /// Passes over an event that the analysis has no use for. An error says what is wrong with it.
    pub(super) fn add(&mut self, event: Event<'_>) -> Result<(), &'static str> {
        match event.ph {
            Phase::Metadata => self.add_metadata(event),
            Phase::Complete if event.cat != category::POST => self.add_slice(event)?,
            _ => {}
        }
        Ok(())
    }

    fn add_metadata(&mut self, event: Event<'_>) {
        let args = event.args.unwrap_or_default();
        let (name, lost) = (args.name.unwrap_or_default().into_owned(), args.lost.unwrap_or(0));
        match &*event.name {
            metadata::PROCESS_NAME => (self.program, self.pid) = (name, event.pid),
            metadata::LOOP => {
                self.tracks.push(Track { thread: event.tid, name, lost, slices: Vec::new() });
            }
            _ => {}
        }
    }

    fn add_slice(&mut self, event: Event<'_>) -> Result<(), &'static str> {
        let (start, length) = (nanos(event.ts)?, nanos(event.dur)?);
        if length < 0 {
            return Err("a slice ends before it begins");
        }
        let (kind, args) = (event.cat.into_owned(), event.args.unwrap_or_default());
        let frame = if kind == Kind::Frame.name() {
            Some(FrameTiming {
                target: start - nanos(args.waited_us)?,
                spare: nanos(args.spare_us)?,
            })
        } else {
            None
        };
        let origin = args.origin.ok_or("a slice has no origin")?;
        let mode = args.mode.filter(|_| kind == Kind::Run.name()).map(String::from);
        let next = self.sites.len();
        let site = *self.sites.entry(Site { kind, origin, mode }).or_insert(next);
        let slice = Slice { site, time: start..start + length, frame, is_open: args.open };
        self.slices.entry(event.tid).or_default().push(slice);
        Ok(())
    }

    pub(super) fn finish(self) -> Timeline {
        let Self { program, pid, mut tracks, mut slices, sites } = self;
        for track in &mut tracks {
            track.slices = slices.remove(&track.thread).unwrap_or_default();
            track.slices.sort_by_key(|slice| (slice.time.start, Reverse(slice.time.end)));
        }
        let mut sites: Vec<_> = sites.into_iter().collect();
        sites.sort_by_key(|&(_, index)| index);
        Timeline { program, pid, tracks, sites: sites.into_iter().map(|(site, _)| site).collect() }
    }
}

fn nanos(micros: Option<Micros>) -> Result<Nanos, &'static str> {
    match micros {
        Some(Micros(micros)) if micros.abs() <= LONGEST_MICROS => {
            Ok((micros * 1e3).round() as Nanos)
        }
        _ => Err("a slice's time is missing or out of range"),
    }
}
