//! The child of a `fork` has the daemons' memory, but not their threads.
//!
//! A lock that one of them held would stay locked for good, so the forking thread takes them all
//! first. Each is held only briefly, and never while user code runs.

use std::any::Any;
use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::atomic::Ordering;

use crate::base::local;
use crate::base::space::{ASSIST, INHERITED, UNCHANGED};
use crate::base::sync::unpoisoned;
use crate::base::system::EagerMerging;
use crate::daemon::registry;
use crate::daemon::shared::{Locked, Shared};
use crate::daemon::state::{Exit, Phase, State};
use crate::gc;

struct Locks {
    daemons: Vec<(&'static Shared, Locked<'static>)>,
    others: Vec<Box<dyn Any>>,
}

thread_local! {
    /// It has no destructor, so a thread may fork even as it ends.
    static LOCKS: ManuallyDrop<RefCell<Option<Locks>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

pub(super) extern "C" fn before() {
    let registry = registry::lock();
    let daemons = registry.iter().map(|&shared| (shared, shared.lock())).collect();
    let mut others: Vec<Box<dyn Any>> = vec![Box::new(gc::lock_for_fork())];
    for (index, &shared) in registry.iter().enumerate() {
        others.push(Box::new(unpoisoned(shared.pressure.lock())));
        let stage = shared.gate.stage();
        if registry[..index].iter().all(|earlier| earlier.gate.stage() != stage) {
            others.push(Box::new(stage.lock_for_fork()));
        }
    }
    others.push(Box::new(registry));
    LOCKS.with(|locks| locks.replace(Some(Locks { daemons, others })));
}

pub(super) extern "C" fn in_parent() {
    drop(LOCKS.with(|locks| locks.take()));
}

pub(super) extern "C" fn in_child() {
    let Some(Locks { daemons, others }) = LOCKS.with(|locks| locks.take()) else { return };
    drop(others);
    gc::after_fork();
    EagerMerging::end_all();
    // A task or a destructor that forks carries its daemon's work on in the child.
    let carried_on = local::with(|local| local.space.get().filter(|_| local.is_worker.get()));
    for (shared, mut state) in daemons {
        if !carried_on.is_some_and(|space| ptr::eq(space, shared.space)) {
            start_afresh(shared, &mut state);
            drop(state);
            let pressure = unpoisoned(shared.pressure.lock()).take();
            drop(pressure);
        }
    }
}

/// What was waiting is the parent's to destroy, so here it is forgotten.
fn start_afresh(shared: &Shared, state: &mut State) {
    let space = shared.space;
    if !space.has(UNCHANGED) || state.builtin.full_collection.is_some() {
        space.raise(INHERITED);
    }
    space.raise(UNCHANGED);
    space.lower(ASSIST);
    mem::forget((state.queue.take_all(), mem::take(&mut state.builtin), state.thread.take()));
    state.exit = Exit::NotBegun;
    if state.phase != Phase::Stopped {
        state.activity = Default::default();
        shared.needs_thread.store(true, Ordering::Relaxed);
    } else {
        state.activity.answered = u64::MAX;
    }
}
