//! What a loop says about itself: records, the ring that other threads read them from, and
//! snapshots.

mod buffer;
mod origin_cell;
mod record;
mod seqlock;
mod snapshot;

pub(crate) use buffer::{Ring, RingWriter};
pub use record::{Cause, Kind, Record};
pub use snapshot::{Pending, Reason, Snapshot};
