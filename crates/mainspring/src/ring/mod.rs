//! What a loop says about itself: records, the ring that other threads read them from, the
//! history that outlasts the ring, and snapshots.

mod buffer;
mod contexts;
mod history;
mod offloads;
mod origin_cell;
mod record;
mod seqlock;
mod snapshot;
mod tracker;

pub(crate) use buffer::{MAX_NESTING, Ring, RingWriter};
pub(crate) use history::History;
pub(crate) use offloads::{OffloadJournal, OffloadLog};
pub use offloads::{OffloadRecord, OffloadState, WaitingSender};
pub(crate) use record::Detail;
pub use record::{Cause, Kind, Record, Via};
pub use snapshot::{Pending, Reason, Snapshot};
pub(crate) use tracker::Tracker;
