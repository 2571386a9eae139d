//! What a stage tells its listeners.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use crate::{OpenHold, OpenScene, Release, Stage};

/// Something that has happened on a stage, for [`Stage::listen`]. Times are on the stage's clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A scene was opened, or was renewed after it had expired.
    #[non_exhaustive]
    SceneOpened {
        /// The scene.
        scene: OpenScene,
    },
    /// A scene has ended. An expiry is reported only at the next use of the stage.
    #[non_exhaustive]
    SceneEnded {
        /// The scene as it last stood.
        scene: OpenScene,
        /// When its guard was dropped or its limit passed.
        end: Instant,
    },
    /// A waiter that the gate had turned away has passed, or has given up.
    #[non_exhaustive]
    HoldEnded {
        /// The waiter.
        hold: OpenHold,
        /// When it stopped waiting.
        end: Instant,
        /// Why it passed, unless it gave up.
        release: Option<Release>,
    },
    /// Work has run in [`Gate::record_work`](crate::Gate::record_work).
    #[non_exhaustive]
    WorkEnded {
        /// Its kind of work.
        kind: &'static str,
        /// Which work of that kind it was.
        name: &'static str,
        /// The line that scheduled it.
        origin: &'static Location<'static>,
        /// When it was due.
        due: Instant,
        /// When it began.
        start: Instant,
        /// When it returned or panicked.
        end: Instant,
    },
}

pub(crate) type Callback = Arc<dyn Fn(&Event) + Send + Sync>;

/// The guard of a callback from [`Stage::listen`]. A call that has begun may outlast it.
#[derive(Debug)]
#[must_use = "the listener is removed when this is dropped; `detach` keeps it"]
pub struct Listener {
    stage: Stage,
    id: Option<u64>,
}

impl Listener {
    pub(crate) fn add(stage: &Stage, callback: Callback) -> Self {
        let id = stage.with_state(|state, _| state.listeners.add(callback));
        Self { stage: stage.clone(), id: Some(id) }
    }

    /// Gives up the guard, and keeps the listener for as long as the stage lives.
    pub fn detach(mut self) {
        self.id = None;
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            drop(self.stage.with_state(|state, _| state.listeners.remove(id)));
        }
    }
}

/// The listeners, and the events that they have yet to receive.
#[derive(Default)]
pub(crate) struct Listeners {
    callbacks: BTreeMap<u64, Callback>,
    pending: Vec<Event>,
    last_id: u64,
}

impl Listeners {
    fn add(&mut self, callback: Callback) -> u64 {
        self.last_id += 1;
        self.callbacks.insert(self.last_id, callback);
        self.last_id
    }

    fn remove(&mut self, id: u64) -> Option<Callback> {
        self.callbacks.remove(&id)
    }

    pub(crate) fn emit(&mut self, event: impl FnOnce() -> Event) {
        if !self.callbacks.is_empty() {
            self.pending.push(event());
        }
    }

    /// Takes the events out, to be delivered once the lock is released.
    pub(crate) fn take_pending(&mut self) -> Option<PendingEvents> {
        (!self.pending.is_empty()).then(|| PendingEvents {
            events: std::mem::take(&mut self.pending),
            callbacks: self.callbacks.values().cloned().collect(),
        })
    }
}

pub(crate) struct PendingEvents {
    events: Vec<Event>,
    callbacks: Vec<Callback>,
}

impl PendingEvents {
    pub(crate) fn deliver(self) {
        for event in &self.events {
            for callback in &self.callbacks {
                // The thread may be in a destructor, or belong to a VM.
                _ = catch_unwind(AssertUnwindSafe(|| callback(event)));
            }
        }
    }
}
