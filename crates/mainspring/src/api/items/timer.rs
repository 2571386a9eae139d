//! One-shot and repeating timers.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use super::registration::{Registration, exclusive, guard_methods, mode_methods};
use crate::api::run_loop::RunLoop;
use crate::base::{Error, nanos};
use crate::engine::Engine;
use crate::state::{ItemKind, Slack, TimerState};

impl<S: 'static> RunLoop<S> {
    /// Calls `callback` once, after `delay`.
    ///
    /// Unlike a [delayed message](Self::post_after), which is cheaper, a timer has modes, a date
    /// that can be moved and a tolerance, and neither a barrier nor a flood of messages holds it.
    #[track_caller]
    pub fn timer(
        &self,
        delay: Duration,
        callback: impl FnMut(&mut S, &Self, &Timer) + 'static,
    ) -> Timer {
        self.add_timer(delay, None, callback)
    }

    /// Calls `callback` every `interval`, starting one interval from now.
    ///
    /// It does not drift: each date is a whole number of intervals after the first. Beats that pass
    /// while the loop is busy are skipped, not made up.
    ///
    /// # Errors
    /// [`Error::ZeroInterval`].
    #[track_caller]
    pub fn repeating_timer(
        &self,
        interval: Duration,
        callback: impl FnMut(&mut S, &Self, &Timer) + 'static,
    ) -> Result<Timer, Error> {
        let repeat = NonZeroU64::new(nanos(interval)).ok_or(Error::ZeroInterval)?;
        Ok(self.add_timer(interval, Some(repeat), callback))
    }

    #[track_caller]
    fn add_timer(
        &self,
        delay: Duration,
        interval: Option<NonZeroU64>,
        mut callback: impl FnMut(&mut S, &Self, &Timer) + 'static,
    ) -> Timer {
        let timer = TimerState {
            callback: exclusive(move |state, main, item, ()| callback(state, main, &Timer(item))),
            date: self.engine.shared.clock.now().plus(delay),
            interval,
            slack: Slack::Tolerance(Duration::ZERO),
            date_was_set: false,
        };
        Timer(Registration::new(self, ItemKind::Timer(timer)))
    }
}

/// The guard of a timer, from [`RunLoop::timer`] or [`RunLoop::repeating_timer`].
///
/// A timer never fires early, and is never re-entered.
///
/// ```
/// # use mainspring::{Mode, RunLoop};
/// # use std::time::Duration;
/// let (main, _clock) = RunLoop::<u32>::simulated()?;
/// let _retry = main.repeating_timer(Duration::from_secs(5), |attempts, _, timer| {
///     *attempts += 1;
///     if *attempts == 3 {
///         timer.cancel();
///     }
/// })?;
///
/// let mut attempts = 0;
/// main.run_in(&mut attempts, Mode::DEFAULT)?;
/// assert_eq!(attempts, 3);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard cancels the timer; keep it or detach it"]
pub struct Timer(Registration);

impl Timer {
    /// Lets the timer fire up to this much late, where that shares a wake-up with other work.
    /// It undoes [`Timer::precise`].
    pub fn with_tolerance(self, tolerance: Duration) -> Self {
        self.update(|timer, _| timer.slack = Slack::Tolerance(tolerance));
        self
    }

    /// Makes the timer punctual to about a microsecond, where the kernel alone manages tens. The
    /// loop spins for at most the last 150 µs. It undoes [`Timer::with_tolerance`].
    pub fn precise(self) -> Self {
        self.update(|timer, engine| timer.slack = Slack::Lead(engine.poller.backend.spin_lead()));
        self
    }

    /// When it fires next, or inside its callback the date that it fires for. `None` once ended.
    pub fn date(&self) -> Option<Instant> {
        let engine = self.0.engine()?;
        let registry = engine.registry();
        let ItemKind::Timer(timer) = &registry.item(self.0.key)?.kind else { return None };
        Some(engine.shared.clock.instant_of(timer.date))
    }

    /// Moves the next firing, and with it a repeating timer's phase. A one-shot timer ends after
    /// its callback even if that sets a new date.
    pub fn set_date(&self, date: Instant) {
        self.0.update(|item, engine| {
            if let ItemKind::Timer(timer) = &mut item.kind {
                (timer.date, timer.date_was_set) = (engine.shared.clock.time_of(date), true);
                item.cause = engine.monitor.cause();
            }
        });
    }

    mode_methods!();
    guard_methods!();

    fn update(&self, change: impl FnOnce(&mut TimerState, &Engine)) {
        self.0.update(|item, engine| {
            if let ItemKind::Timer(timer) = &mut item.kind {
                change(timer, engine);
            }
        });
    }
}
