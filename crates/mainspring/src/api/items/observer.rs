//! Observers of a run's activities.

use super::registration::{Registration, exclusive, guard_methods, mode_methods};
use crate::api::run_loop::RunLoop;
use crate::base::Activity;
use crate::state::{ItemKind, ObserverState};

impl<S: 'static> RunLoop<S> {
    /// Calls `callback` at each of these activities.
    #[track_caller]
    pub fn observer(
        &self,
        activities: impl IntoIterator<Item = Activity>,
        mut callback: impl FnMut(&mut S, &Self, Activity) + 'static,
    ) -> Observer {
        let observer = ObserverState {
            callback: exclusive(move |state, main, _, activity| callback(state, main, activity)),
            activities: activities.into_iter().fold(0, |bits, activity| bits | activity.bit()),
            once: false,
        };
        Observer(Registration::new(self, ItemKind::Observer(observer)))
    }
}

/// The guard of an observer, from [`RunLoop::observer`].
///
/// An observer is never re-entered, and does not keep a mode from being empty.
///
/// ```
/// # use mainspring::{Activity, Mode, RunLoop};
/// # use std::time::Duration;
/// let (main, _clock) = RunLoop::<Vec<&str>>::simulated()?;
/// let _flush = main.observer([Activity::BeforeWaiting], |log, _, _| log.push("flush"));
/// let _timer = main.timer(Duration::from_secs(1), |log, _, _| log.push("timer"));
///
/// let mut log = Vec::new();
/// main.run_in(&mut log, Mode::DEFAULT)?;
/// assert_eq!(log, ["flush", "timer"]);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard removes the observer; keep it or detach it"]
pub struct Observer(Registration);

impl Observer {
    /// Sets its place among the observers of an activity, lowest first. The default is 0, and
    /// equal ones go by age.
    pub fn with_order(self, order: i64) -> Self {
        self.0.update(|item, _| item.order = order);
        self
    }

    /// Makes it end after its first call.
    pub fn once(self) -> Self {
        self.0.update(|item, _| {
            if let ItemKind::Observer(observer) = &mut item.kind {
                observer.once = true;
            }
        });
        self
    }

    mode_methods!();
    guard_methods!();
}
