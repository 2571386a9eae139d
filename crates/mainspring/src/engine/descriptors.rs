//! Keeping the backend in step with what descriptors are watched for.

use super::Engine;
use crate::backend::Readiness;
use crate::base::{Error, Interest, ItemKey};
use crate::state::{Item, ItemKind, TaskQueue, WatchState};

impl Engine {
    pub(crate) fn set_muted(&self, key: ItemKey, muted: bool) -> Result<(), Error> {
        let changed = self.registry.borrow_mut().update(key, |item| match &mut item.kind {
            ItemKind::Descriptor(descriptor) if descriptor.muted != muted => {
                descriptor.muted = muted;
                Some((descriptor.io.clone(), descriptor.interest))
            }
            _ => None,
        });
        if let Some((io, interest)) = changed.flatten() {
            self.poller.backend.modify(
                &io,
                key.token(),
                if muted { Interest::None } else { interest },
            )?;
        }
        Ok(())
    }

    pub(crate) fn wake_waiters(&self, key: ItemKey, readiness: Readiness) -> Result<(), Error> {
        let is_over = readiness.hung_up || readiness.error;
        let woken = self.update_watch(key, |watch| {
            watch.served_at = self.poller.count_served();
            let readers = (readiness.readable || is_over).then(|| watch.readers.release());
            (readers, (readiness.writable || is_over).then(|| watch.writers.release()))
        });
        self.runs.waking_into(TaskQueue::Descriptor, || woken.map(drop))
    }

    /// Changes who waits for a watched descriptor, and has the backend watch it for just those.
    pub(crate) fn update_watch<R>(
        &self,
        key: ItemKey,
        change: impl FnOnce(&mut WatchState) -> R,
    ) -> Result<R, Error> {
        let mut registry = self.registry.borrow_mut();
        let Some(Item { kind: ItemKind::Watch(watch), .. }) = registry.item_mut(key) else {
            return Err(Error::Cancelled);
        };
        let result = change(watch);
        let interest = match (watch.readers.is_empty(), watch.writers.is_empty()) {
            (true, true) => Interest::None,
            (false, true) => Interest::Readable,
            (true, false) => Interest::Writable,
            (false, false) => Interest::Both,
        };
        let is_changed = std::mem::replace(&mut watch.interest, interest) != interest;
        let io = is_changed.then(|| watch.io.clone());
        drop(registry);
        if let Some(io) = io {
            self.poller.backend.modify(&io, key.token(), interest)?;
        }
        Ok(result)
    }
}
