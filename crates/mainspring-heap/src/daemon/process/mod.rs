//! What the daemons do when the process exits or forks.

mod exit;
#[cfg(unix)]
mod fork;

use std::sync::Once;

use crate::base::system;

pub(super) fn install_handlers() {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        system::on_exit(exit::flush_all);
        // A daemon's lock comes before the stage's, so the stage installs its handlers first.
        drop(mainspring_scene::Stage::real());
        #[cfg(unix)]
        system::on_fork(fork::before, fork::in_parent, fork::in_child);
    });
}
