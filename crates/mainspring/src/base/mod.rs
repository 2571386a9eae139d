//! Small types that every layer uses: times, ids, errors and settings.

mod activity;
mod allowance;
mod cause;
mod clock;
mod coarse_clock;
mod context;
mod cycle_counter;
mod error;
mod interest;
mod keys;
mod label;
mod limits;
mod mode;
mod process;
mod run;
pub(crate) mod sync;
mod when;

pub use activity::Activity;
pub(crate) use allowance::{Allowance, SLICE};
pub(crate) use cause::{CauseInfo, replace_running_record, running_record, thread_number};
pub(crate) use clock::{Clock, Epoch, Stopwatch, Time, nanos};
pub(crate) use context::Context;
pub use error::{DescriptorError, Error, Refusal, SendError};
pub use interest::Interest;
pub(crate) use keys::{AlarmKey, HandlerId, ItemKey, ModeId, Origin, SinkId, TaskKey};
pub(crate) use label::{Label, Lane, Place};
pub use limits::MAX_NESTED_RUNS;
pub(crate) use limits::MAX_RECORDS;
pub use mode::{Mode, Modes};
pub(crate) use process::Process;
pub(crate) use run::Until;
pub use run::{Outcome, Run, Turn};
pub use when::When;
