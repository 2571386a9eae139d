//! Who is to be told before an object is destroyed, and who after.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard};

use super::object::Object;
use super::pointer::Gc;
use super::state::{DEAD, OBSERVED};
use crate::base::pacing::NoPause;
use crate::base::sync::unpoisoned;

type Callback = Box<dyn FnOnce() + Send>;

/// An object's address, and a number that is never reused, though the address may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObserverId(usize, u64);

pub(super) struct Observers {
    /// Each reads its object's value, so it may be called only while that is whole.
    finalizers: BTreeMap<ObserverId, Callback>,
    on_death: BTreeMap<ObserverId, Callback>,
    issued: u64,
}

pub(super) fn lock() -> (MutexGuard<'static, Observers>, NoPause) {
    static OBSERVERS: Mutex<Observers> =
        Mutex::new(Observers { finalizers: BTreeMap::new(), on_death: BTreeMap::new(), issued: 0 });
    (unpoisoned(OBSERVERS.lock()), NoPause::begin())
}

/// Gives the callback back if the object is dead.
fn insert(
    object: Object,
    callback: Callback,
    table: fn(&mut Observers) -> &mut BTreeMap<ObserverId, Callback>,
) -> Result<ObserverId, Callback> {
    // While there is a handle, only `DEAD` starts a destructor.
    // Either that sees the flag, and then waits for this lock, or this step sees `DEAD`.
    let (mut observers, _no_pause) = lock();
    if object.state().update(|state| state.with(OBSERVED)).old.has(DEAD) {
        return Err(callback);
    }
    observers.issued += 1;
    let id = ObserverId(object.address(), observers.issued);
    table(&mut observers).insert(id, callback);
    Ok(id)
}

fn ids_of(object: Object) -> RangeInclusive<ObserverId> {
    ObserverId(object.address(), 0)..=ObserverId(object.address(), u64::MAX)
}

/// Calls `on_death`, which must not panic, after the object's destructor. If the object is dead
/// already, that is now.
pub(crate) fn add<T: ?Sized>(gc: &Gc<T>, on_death: Callback) -> Option<ObserverId> {
    insert(gc.object(), on_death, |it| &mut it.on_death).map_err(|on_death| on_death()).ok()
}

/// Says whether the observer was still there.
pub(crate) fn remove(id: ObserverId) -> bool {
    let removed = lock().0.on_death.remove(&id);
    removed.is_some()
}

#[cold]
pub(super) fn notify(object: Object) {
    let told: Vec<_> = lock().0.on_death.extract_if(ids_of(object), |_, _| true).collect();
    let _no_pause = NoPause::begin();
    told.into_iter().for_each(|(_, on_death)| on_death());
}

/// Where a finalizer finds its value.
struct ValuePointer<T: ?Sized>(NonNull<T>);

// SAFETY: it is used only as a `&T`.
unsafe impl<T: ?Sized + Sync> Send for ValuePointer<T> {}

/// # Safety
///
/// `value` is the value of `object`, to which the caller has a handle.
pub(super) unsafe fn add_finalizer<T: ?Sized + Sync + 'static>(
    object: Object,
    value: NonNull<T>,
    finalizer: impl FnOnce(&T) + Send + 'static,
) {
    let value = ValuePointer(value);
    let call = move || {
        let value = value;
        // SAFETY: only `finalize` calls this, for this object: its destructor is preceded by a
        // `finalize`, so the entry cannot pass to a later object at the same address.
        finalizer(unsafe { value.0.as_ref() });
    };
    drop(insert(object, Box::new(call), |it| &mut it.finalizers));
}

/// Takes out the object's finalizers, oldest first, and has `run` call each.
///
/// # Safety
///
/// The object's value stays whole and shareable meanwhile, and `run` keeps no finalizer.
#[cold]
pub(super) unsafe fn finalize(object: Object, run: impl FnMut(Callback)) {
    let taken: Vec<_> = lock().0.finalizers.extract_if(ids_of(object), |_, _| true).collect();
    taken.into_iter().map(|(_, finalizer)| finalizer).for_each(run);
}
