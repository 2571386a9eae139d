//! Where a weak pointer and a round agree on whether a doomed object lives (rule 9).
//!
//! A pinned object does not say which space it is of, so there is one verdict for the process, and
//! the rounds of different daemons take turns at it.

use std::mem;

use super::object::Object;
use super::pin::Pin;
use super::state::DOOM;
use crate::base::space::NoPause;
use crate::base::sync::{Mutex, per_process, unpoisoned};

struct Verdict {
    /// The indices of the doomed objects that have been upgraded.
    vetoes: Vec<usize>,
    is_final: bool,
}

// Held for a constant time, by anyone.
per_process!(VERDICT: Mutex<Verdict> = Mutex::new(Verdict { vetoes: Vec::new(), is_final: false }));
// Held by a round for as long as any object is doomed.
per_process!(TRIAL: Mutex<()> = Mutex::new(()));

/// Upgrades a weak pointer to an object that was seen doomed, unless it is too late.
#[cold]
pub(super) fn upgrade_doomed(object: Object) -> bool {
    let _no_pause = NoPause::begin();
    let mut verdict = unpoisoned(VERDICT.lock());
    let barred = if verdict.is_final { DOOM } else { 0 };
    let Ok(old) = object.upgrade_unless(barred) else { return false };
    if old.has(DOOM) {
        // It is still pinned, since its round cannot end without this lock.
        verdict.vetoes.extend(Pin::index_of(object));
    }
    true
}

/// A round's turn at the verdict.
pub(super) struct Trial(());

impl Trial {
    /// Runs `judge`, which must leave no object doomed, and must run no user code.
    pub(super) fn hold<R>(judge: impl FnOnce(&Self) -> R) -> R {
        let _trial = unpoisoned(TRIAL.lock());
        let result = judge(&Self(()));
        unpoisoned(VERDICT.lock()).is_final = false;
        result
    }

    /// Makes the verdict final, or else returns the vetoes that have come in.
    pub(super) fn commit(&self) -> Result<(), Vec<usize>> {
        let mut verdict = unpoisoned(VERDICT.lock());
        verdict.is_final = verdict.vetoes.is_empty();
        if verdict.is_final { Ok(()) } else { Err(mem::take(&mut verdict.vetoes)) }
    }
}
