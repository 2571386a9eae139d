//! The one seam by which the collector's work reaches a daemon.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use super::object::PendingDrop;

/// What the daemons do for the threads that use objects.
pub(crate) trait Handover: Sync {
    /// Sees to it that the objects which one drop had no time for are destroyed.
    fn destroy_later(&self, drops: Vec<PendingDrop>);
}

static HANDOVER: OnceLock<&dyn Handover> = OnceLock::new();

/// Each daemon calls this as it starts, and so before there is any object.
pub(crate) fn install(handover: &'static dyn Handover) {
    HANDOVER.get_or_init(|| handover);
}

#[cold]
pub(super) fn destroy_later(drops: Vec<PendingDrop>) {
    HANDOVER.get().expect("a daemon has started").destroy_later(drops);
}
