//! The recorder, hooks, snapshots and the watchdog, on the simulated clock wherever that can do the
//! job.

#[path = "../support/mod.rs"]
mod support;

mod causes;
mod hooks;
mod housekeeping;
mod marks;
#[cfg(all(feature = "stacks", not(target_os = "linux")))]
mod no_stacks;
mod ring;
mod snapshots;
#[cfg(feature = "tracing")]
mod spans;
mod timeline;
mod watchdog;

use mainspring::record::{
    Cause, Hook, Kind, Pending, Record, Recorder, Recording, Report, Snapshot, Watchdog,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_impl_all!(Recorder: Send, Sync, Clone);
assert_impl_all!(Recording: Send, Sync);
assert_impl_all!(Record: Send, Sync, Copy);
assert_impl_all!(Cause: Send, Sync, Copy);
assert_impl_all!(Snapshot: Send, Sync);
assert_impl_all!(Pending: Send, Sync);
assert_impl_all!(Report: Send, Sync);
assert_not_impl_any!(Hook: Send, Sync);
assert_not_impl_any!(Watchdog: Send, Sync);

fn all_of(recorder: &Recorder, kind: Kind) -> Vec<Record> {
    recorder.read().records().iter().copied().filter(|record| record.kind() == kind).collect()
}

#[track_caller]
fn the(recorder: &Recorder, kind: Kind) -> Record {
    let all = all_of(recorder, kind);
    assert_eq!(all.len(), 1, "{all:#?}");
    all[0]
}
