//! The open scenes, by age and by expiry.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::OpenScene;

/// Never reused, so the guard of an expired scene cannot end another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SceneId(u64);

#[derive(Default)]
pub(crate) struct Scenes {
    by_id: BTreeMap<SceneId, OpenScene>,
    by_expiry: BTreeSet<(Instant, SceneId)>,
    last_id: u64,
}

impl Scenes {
    pub(crate) fn new_id(&mut self) -> SceneId {
        self.last_id += 1;
        SceneId(self.last_id)
    }

    /// Keeps a scene open until `expiry`. If it is not open now, `describe` says what it is.
    pub(crate) fn keep_open(
        &mut self,
        id: SceneId,
        expiry: Instant,
        describe: impl FnOnce() -> OpenScene,
    ) {
        let scene = self.by_id.entry(id).or_insert_with(describe);
        self.by_expiry.remove(&(scene.expiry, id));
        scene.expiry = expiry;
        self.by_expiry.insert((expiry, id));
    }

    pub(super) fn remove(&mut self, id: SceneId) -> Option<OpenScene> {
        self.by_id.remove(&id).inspect(|scene| _ = self.by_expiry.remove(&(scene.expiry, id)))
    }

    pub(super) fn pop_expired(&mut self, now: Instant) -> Option<OpenScene> {
        let &(_, id) = self.by_expiry.first().filter(|(expiry, _)| *expiry <= now)?;
        self.remove(id)
    }

    pub(super) fn last_expiry(&self) -> Option<Instant> {
        self.by_expiry.last().map(|&(expiry, _)| expiry)
    }

    pub(crate) fn contains(&self, id: SceneId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &OpenScene> {
        self.by_id.values()
    }
}
