//! loom's check of the keeper, over stand-ins for a kernel with two cores and for the keeper's sleep.
//!
//! No time passes unless a test says so. So a lost wake-up is a deadlock, which loom reports.

mod kernel;
mod tests;
pub(super) mod thread;

pub(super) use kernel::{procfs, sched};
pub(super) use loom::sync::Mutex;
pub(super) use loom::sync::atomic::AtomicI32;

use super::Shared;

pub(super) fn shared() -> &'static Shared {
    loom::lazy_static!(static ref SHARED: Shared = Shared::default(););
    &SHARED
}
