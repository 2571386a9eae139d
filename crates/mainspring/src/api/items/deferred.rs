//! Deferred work.

use std::fmt;
use std::ops::ControlFlow;
use std::time::Duration;

use mainspring_scene::Release;

use super::registration::{Registration, exclusive, guard_methods, mode_methods};
use crate::api::run_loop::RunLoop;
use crate::base::Clock;
use crate::state::{ItemKind, JobState, SliceTiming};

impl<S: 'static> RunLoop<S> {
    /// Calls `job` in slices, whenever nothing is due and no scene is open, until it breaks.
    ///
    /// It is put off for `at_most`. Past that deadline it also runs during scenes and floods, where
    /// all overdue jobs together take up to half of the time.
    #[track_caller]
    pub fn defer(
        &self,
        at_most: Duration,
        mut job: impl FnMut(&mut S, &Self, &Slice<'_>) -> ControlFlow<()> + 'static,
    ) -> Deferred {
        let callback = exclusive(move |state, main: &Self, item, timing| {
            if job(state, main, &Slice { timing, clock: &main.engine.shared.clock }).is_break() {
                item.cancel();
            }
        });
        let forced_at = self.engine.shared.clock.now().plus(at_most);
        let job = JobState { callback, forced_at, put_offs: 0 };
        Deferred(Registration::new(self, ItemKind::Job(job)))
    }
}

/// The guard of a deferred job, from [`RunLoop::defer`].
///
/// Jobs take turns, one slice a pass. At the gate they are the kind `"deferred"`. A job that panics
/// is removed.
///
/// ```
/// # use mainspring::{Mode, RunLoop};
/// # use std::{ops::ControlFlow, time::Duration};
/// let (main, clock) = RunLoop::<Vec<&str>>::simulated()?;
/// main.stage().scene("launch", Duration::from_secs(2)).detach();
/// let _decode = main.defer(Duration::from_secs(10), |images, _, slice| {
///     while let Some(_image) = images.pop() {
///         // Decode it here.
///         if !slice.has_time() {
///             return ControlFlow::Continue(());
///         }
///     }
///     ControlFlow::Break(())
/// });
///
/// let start = clock.now();
/// main.run_in(&mut vec!["a.png", "b.png"], Mode::DEFAULT)?;
/// assert_eq!(clock.now() - start, Duration::from_secs(2));
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard cancels the job; keep it or detach it"]
pub struct Deferred(Registration);

impl Deferred {
    mode_methods!();
    guard_methods!();
}

/// One slice of a deferred job, as the job is told of it.
pub struct Slice<'a> {
    timing: SliceTiming,
    clock: &'a Clock,
}

impl Slice<'_> {
    /// How long the slice may take, from its start: at most 4 ms, and ending before the next frame.
    /// Unless the job is overdue, it also ends by the next timer or message.
    ///
    /// It can be zero, so do one step before looking.
    pub fn budget(&self) -> Duration {
        Duration::from_nanos(self.timing.end.0 - self.timing.start.0)
    }

    /// Whether any of the budget is left. On the simulated clock only
    /// [`advance`](crate::SimClock::advance) uses it up.
    pub fn has_time(&self) -> bool {
        self.clock.now() < self.timing.end
    }

    /// Why the slice was let through. [`Release::Deadline`] means that the loop is not really free.
    pub fn release(&self) -> Release {
        self.timing.release
    }
}

impl fmt::Debug for Slice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slice")
            .field("budget", &self.budget())
            .field("release", &self.release())
            .finish()
    }
}
