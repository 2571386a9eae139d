//! What the guards ask for, and so which threads belong behind the fence.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::procfs;
use crate::cores::{Role, Tid};

#[derive(Default)]
pub(super) struct Claims {
    by_id: BTreeMap<u64, (i32, Role)>,
    last_id: u64,
}

impl Claims {
    pub(super) fn add(&mut self, thread: i32, role: Role) -> u64 {
        self.last_id += 1;
        self.by_id.insert(self.last_id, (thread, role));
        self.last_id
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<(i32, Role)> {
        self.by_id.remove(&id)
    }

    /// A detached claim ends with its thread.
    pub(super) fn forget_ended_threads(&mut self) {
        self.by_id.retain(|_, (thread, role)| {
            matches!(role, Role::MakesWayFor(..)) || procfs::is_own_thread(*thread)
        });
    }

    /// The thread of the oldest reservation.
    pub(super) fn owner(&self) -> Option<i32> {
        self.by_id.values().find(|(_, role)| matches!(role, Role::Owner)).map(|(thread, _)| *thread)
    }

    /// The threads that a core is kept for, with an owner first.
    pub(super) fn beneficiaries(&self) -> impl Iterator<Item = i32> {
        let others = self.by_id.values().filter_map(|(_, role)| match role {
            Role::MakesWayFor(Tid(thread), _) => Some(*thread),
            Role::Owner | Role::Exempt => None,
        });
        self.owner().into_iter().chain(others)
    }

    /// Whether any thread is to keep off the core even outside scenes.
    pub(super) fn fences_always(&self) -> bool {
        let is_always =
            |role: &Role| matches!(role, Role::MakesWayFor(_, times) if times.always.load(Relaxed));
        self.by_id.values().any(|(_, role)| is_always(role))
    }

    /// Whether `thread` is to keep off the core.
    pub(super) fn fences(&self, thread: i32, is_in_scene: bool) -> bool {
        let mut is_fenced = false;
        for &(claimant, ref role) in self.by_id.values() {
            match role {
                Role::Owner | Role::Exempt if claimant == thread => return false,
                Role::Owner => is_fenced |= is_in_scene,
                Role::MakesWayFor(_, times) if claimant == thread => {
                    is_fenced |=
                        times.always.load(Relaxed) || is_in_scene && times.in_scenes.load(Relaxed);
                }
                Role::MakesWayFor(..) | Role::Exempt => {}
            }
        }
        is_fenced
    }
}
