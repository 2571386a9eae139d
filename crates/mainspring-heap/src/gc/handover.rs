//! The one seam by which the collector's work reaches a daemon.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use super::object::PendingDrop;
use crate::base::local;
use crate::base::space::GLOBAL;

/// What the daemons do for the threads that use objects.
pub(crate) trait Handover: Sync {
    /// Sees to it that the objects which one drop had no time for are destroyed.
    fn destroy_later(&self, drops: Vec<PendingDrop>);

    /// Hears that a handle has gone which was not its object's last (rule 6).
    fn after_release(&self, address: usize, is_private: bool);

    /// Has this thread help its daemon, if that is still being outrun.
    fn assist(&self);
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

/// Once the daemon knows of a change, and while it keeps up, this only reads.
#[inline]
pub(super) fn after_release(address: usize, is_private: bool) {
    #[cold]
    fn call(address: usize, is_private: bool) {
        HANDOVER.get().expect("a daemon has started").after_release(address, is_private);
    }

    if is_private || GLOBAL.get().is_some_and(|space| space.has(u8::MAX)) {
        call(address, is_private);
    }
}

/// Called where a thread may have become free to give the help that it had to put off.
#[inline]
pub(super) fn assist_if_owed() {
    #[cold]
    fn call() {
        HANDOVER.get().expect("a daemon has started").assist();
    }

    if local::try_with(|local| local.owes_assist.get()) == Some(true) {
        call();
    }
}
