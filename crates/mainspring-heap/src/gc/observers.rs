//! Who is to be told when an object has been destroyed.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Gc;
use super::object::Object;
use super::state::{DEAD, OBSERVED};
use crate::base::space::NoPause;
use crate::base::sync::unpoisoned;

/// An object's address, and a number that is never reused, though the address may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObserverId(usize, u64);

struct Observers {
    by_object: BTreeMap<ObserverId, Box<dyn FnOnce() + Send>>,
    issued: u64,
}

static OBSERVERS: Mutex<Observers> =
    Mutex::new(Observers { by_object: BTreeMap::new(), issued: 0 });

/// Calls `on_death`, which must not panic, after the object's destructor. If the object is dead
/// already, that is now.
pub(crate) fn add<T: ?Sized>(gc: &Gc<T>, on_death: Box<dyn FnOnce() + Send>) -> Option<ObserverId> {
    let _no_pause = NoPause::begin();
    // While there is a handle, only `DEAD` makes a pending drop.
    // Either that sees the flag, and then waits for this lock, or this step sees `DEAD`.
    let mut observers = unpoisoned(OBSERVERS.lock());
    if gc.object().state().update(|state| state.with(OBSERVED)).old.has(DEAD) {
        drop(observers);
        on_death();
        return None;
    }
    observers.issued += 1;
    let id = ObserverId(gc.object().address(), observers.issued);
    observers.by_object.insert(id, on_death);
    Some(id)
}

/// Says whether the observer was still there.
pub(crate) fn remove(id: ObserverId) -> bool {
    let _no_pause = NoPause::begin();
    let removed = unpoisoned(OBSERVERS.lock()).by_object.remove(&id);
    removed.is_some()
}

#[cold]
pub(super) fn notify(object: Object) {
    let _no_pause = NoPause::begin();
    let ids = ObserverId(object.address(), 0)..=ObserverId(object.address(), u64::MAX);
    let told: Vec<_> =
        unpoisoned(OBSERVERS.lock()).by_object.extract_if(ids, |_, _| true).collect();
    told.into_iter().for_each(|(_, on_death)| on_death());
}
