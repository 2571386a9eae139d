//! Asking the backend for ready descriptors.
//!
//! The backend watches those of every mode. One that is ready out of turn is muted until a run of
//! its own mode waits, so a change of mode costs nothing for those that are quiet.

use super::run::Running;
use crate::backend::{Event, Timeout};
use crate::base::{Error, Interest, ItemKey};
use crate::state::{Item, ItemKind};

impl Running<'_> {
    /// Finds the ready descriptors of the mode, without blocking.
    pub(super) fn poll(&self, events: &mut Vec<Event>) -> Result<(), Error> {
        self.ask_backend(Timeout::Zero, events)?;
        self.filter_events(events)
    }

    pub(super) fn ask_backend(
        &self,
        timeout: Timeout,
        events: &mut Vec<Event>,
    ) -> Result<(), Error> {
        loop {
            let muted = self.engine.registry().mode(self.mode).muted_descriptors.keys().next();
            let Some(key) = muted else { return self.engine.poller.backend.wait(timeout, events) };
            self.engine.set_muted(key, false)?;
        }
    }

    /// Keeps the events that this run is to serve, and deals with the rest.
    pub(super) fn filter_events(&self, events: &mut Vec<Event>) -> Result<(), Error> {
        let engine = self.engine;
        let mut result = Ok(());
        events.retain(|event| {
            let key = ItemKey::from_token(event.token);
            let registry = engine.registry();
            let is_watch = match registry.item(key) {
                Some(Item { kind: ItemKind::Descriptor(descriptor), modes, .. })
                    if modes.contains(&self.mode) =>
                {
                    return descriptor.interest != Interest::None;
                }
                item => matches!(item, Some(Item { kind: ItemKind::Watch(_), .. })),
            };
            drop(registry);
            if result.is_ok() {
                result = if is_watch {
                    engine.wake_waiters(key, event.readiness)
                } else {
                    engine.set_muted(key, true)
                };
            }
            false
        });
        result
    }
}
