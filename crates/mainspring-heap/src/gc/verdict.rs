//! Where a weak pointer and a round agree on whether a doomed object lives (rule 10).
//!
//! An upgrade could revive one member of a component just as another is found to be beyond reach.
//! So the upgrade and the round's commit take one lock, and whichever comes first decides for the
//! whole component. A pinned object does not say which space it is of, so the lock is the process's.

#![forbid(unsafe_code)]

use std::ptr;
use std::sync::atomic::AtomicUsize;

use super::object::Object;
use super::state::DOOM;
use crate::base::pacing::NoPause;
use crate::base::sync::{Mutex, MutexGuard, Ordering, per_process, unpoisoned};

/// What a round writes in the links of the component that it is judging. No two rounds have the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(usize);

impl Tag {
    pub(super) fn new() -> Self {
        // The low bits, 10, tell it from a pointer and from an index.
        static NEXT: AtomicUsize = AtomicUsize::new(2);
        Self(NEXT.fetch_add(4, Ordering::Relaxed))
    }

    #[inline]
    pub(super) fn link(self) -> *mut () {
        ptr::without_provenance_mut(self.0)
    }

    #[inline]
    pub(super) fn is_on(self, object: Object) -> bool {
        object.link().load(Ordering::Relaxed).addr() == self.0
    }
}

pub(super) struct OpenTrial {
    tag: Tag,
    is_vetoed: bool,
}

// A doom is final unless its trial is here. A round has at most one.
per_process!(OPEN: Mutex<Vec<OpenTrial>> = Mutex::new(Vec::new()));

pub(super) fn lock() -> (MutexGuard<'static, Vec<OpenTrial>>, NoPause) {
    (unpoisoned(OPEN.lock()), NoPause::begin())
}

/// Upgrades a weak pointer to an object that was seen doomed, unless it is too late.
#[cold]
pub(super) fn upgrade_doomed(object: Object) -> bool {
    let (mut open, _no_pause) = lock();
    let Some(trial) = open.iter_mut().find(|trial| trial.tag.is_on(object)) else {
        return object.upgrade_unless(DOOM).is_ok();
    };
    let Ok(old) = object.upgrade_unless(0) else { return false };
    trial.is_vetoed |= old.has(DOOM);
    true
}

/// The time in which an upgrade can still save a component. Open it before the first doom.
#[must_use]
pub(super) struct Trial(Tag);

impl Trial {
    pub(super) fn open(tag: Tag) -> Self {
        lock().0.push(OpenTrial { tag, is_vetoed: false });
        Self(tag)
    }

    /// Makes the dooms final, unless there has been a veto.
    pub(super) fn commit(self) -> Result<(), Self> {
        let (mut open, _no_pause) = lock();
        let closed = open.extract_if(.., |trial| trial.tag == self.0 && !trial.is_vetoed).count();
        if closed > 0 { Ok(()) } else { Err(self) }
    }

    /// Ends a trial whose dooms have all been lifted.
    pub(super) fn dismiss(self) {
        lock().0.retain(|trial| trial.tag != self.0);
    }
}
