//! How values and objects join a daemon's backlog.

use super::current_space;
use super::shared::Shared;
use crate::base::pacing;
use crate::gc::handover::Handover;
use crate::gc::{PendingDrop, destroy};

/// Has this thread's daemon drop `values`. Gives them back if it has stopped.
#[track_caller]
pub(crate) fn submit<C>(name: &'static str, values: C, count: fn()) -> Result<(), C>
where
    C: IntoIterator + Send + 'static,
{
    match Shared::of(current_space()) {
        Some(shared) => shared.add_to_backlog(name, values, count),
        None => Err(values),
    }
}

/// The daemons' side of the collector's seam.
pub(super) struct ToDaemon;

impl Handover for ToDaemon {
    /// A thread with no frames to keep destroys the objects itself, rather than outrun the daemon.
    fn destroy_later(&self, drops: Vec<PendingDrop>) {
        let space = current_space();
        let is_behind = || Shared::of(space).is_some_and(|shared| shared.is_behind());
        let refused = if !mainspring_scene::is_loop_thread() && is_behind() {
            Err(drops)
        } else {
            submit("destroy objects", drops, pacing::count_free)
        };
        if let Err(drops) = refused {
            destroy::unpaced(space, drops);
        }
    }
}
