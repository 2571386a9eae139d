//! Asking a loop for a snapshot.

use crate::api::handle::Handle;
use crate::api::run_loop::RunLoop;
use crate::base::SendError;
use crate::ring::Snapshot;
use crate::shared::{Command, Wakeup};

impl<S: 'static> RunLoop<S> {
    /// What is pending now, and why. It needs no recorder.
    pub fn snapshot(&self) -> Snapshot {
        self.engine.prepare_for_query();
        self.engine.snapshot(self.current_origin())
    }
}

impl Handle {
    /// Has the loop call `deliver` with a [`Snapshot`] as soon as it is between callbacks, in any
    /// mode and past any barrier. A loop that is stuck or not running does so only once it goes on.
    ///
    /// # Errors
    /// Gives it back if the loop is quitting or gone.
    #[track_caller]
    pub fn snapshot<F>(&self, deliver: F) -> Result<(), SendError<F>>
    where
        F: FnOnce(Snapshot) + Send + 'static,
    {
        self.0.submit(Wakeup::Waking, deliver, |deliver| Command::Snapshot(Box::new(deliver)))
    }
}
