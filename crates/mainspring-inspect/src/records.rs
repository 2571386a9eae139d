//! The part of a recording that traces and `top` may use.

use std::time::Instant;

use mainspring::record::{Kind, Record, Recording};

/// The callbacks and runs from the time since which the ring has lost none.
///
/// Before that time a callback may have lost the record of its nested run, and would be blamed for
/// the whole of that run.
pub(crate) struct CompleteRecords<'a> {
    /// That time, if the ring has been overwritten.
    pub(crate) horizon: Option<Instant>,
    /// Ended or still running, in the order of their starts.
    pub(crate) records: Vec<&'a Record>,
}

impl<'a> CompleteRecords<'a> {
    pub(crate) fn of(recording: &'a Recording) -> Self {
        let (horizon, ended) = match recording.records() {
            all if recording.lost() == 0 => (None, all),
            [oldest, rest @ ..] => (oldest.end(), rest),
            [] => (Some(recording.time()), &[][..]),
        };
        let mut records: Vec<_> = ended.iter().chain(recording.running()).collect();
        records.retain(|record| record.kind() != Kind::Barrier);
        records.sort_by_key(|record| record.id());
        Self { horizon, records }
    }
}
