//! Simulated time, for tests.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run_loop::RunLoop;
use crate::backend::{Simulated, Timeline};
use crate::base::{Error, nanos};
use crate::engine::Engine;
use crate::workers::{Pool, Simulation};

impl<S: 'static> RunLoop<S> {
    /// Makes this thread's loop on a simulated clock, with a stage of its own.
    ///
    /// It is the same engine. Where it would sleep, it polls its real descriptors without blocking,
    /// and then the clock jumps. It waits for no thread but those of its [pool](crate::pool), which
    /// is simulated too.
    ///
    /// # Errors
    /// As for [`RunLoop::new`].
    pub fn simulated() -> Result<(Self, SimClock<S>), Error> {
        let timeline = Rc::new(Timeline::new());
        let backend = Simulated::new(timeline.clone())?;
        let engine = Engine::install(timeline.stage().clone(), Box::new(backend))?;
        let journal = engine.shared.journal.clone();
        let pool = timeline.add_threads(|stage, clock| Simulation::new(stage, clock, journal));
        _ = engine.shared.pool.set(Pool::simulated(pool.clone()));
        let clock = SimClock { timeline, pool, engine: Rc::downgrade(&engine), state: PhantomData };
        Ok((Self::over(engine), clock))
    }
}

/// The clock of a loop from [`RunLoop::simulated`], with which an hour is tested in milliseconds.
///
/// ```
/// # use mainspring::RunLoop;
/// # use std::time::Duration;
/// let (main, clock) = RunLoop::<u32>::simulated()?;
/// let _autosave = main.repeating_timer(Duration::from_secs(60), |saves, _, _| *saves += 1)?;
/// clock.at(clock.now() + Duration::from_secs(3601), |main| main.quit());
///
/// let mut saves = 0;
/// main.run(&mut saves)?;
/// assert_eq!(saves, 60);
/// # Ok::<(), mainspring::Error>(())
/// ```
pub struct SimClock<S> {
    timeline: Rc<Timeline>,
    pool: Arc<Simulation>,
    engine: Weak<Engine>,
    state: PhantomData<fn(&mut S)>,
}

impl<S: 'static> SimClock<S> {
    /// The simulated time.
    pub fn now(&self) -> Instant {
        self.timeline.stage().now()
    }

    /// Moves the clock on, and performs the actions on the way. The loop does not run meanwhile, so
    /// inside a callback this stands for work.
    pub fn advance(&self, span: Duration) {
        self.timeline.advance_to(self.now() + Duration::from_nanos(nanos(span)));
    }

    /// Sets how many bytes the simulated process uses, at first none. It is for testing what the
    /// stage's [memory budget](crate::Stage::set_memory_budget) releases.
    pub fn set_memory(&self, bytes: u64) {
        self.timeline.set_memory(bytes);
    }

    /// Chooses the order in which [offloads](crate::pool) and the loop take turns from now on. One
    /// seed always gives one order. The default is 0.
    pub fn set_seed(&self, seed: u64) {
        self.pool.set_seed(seed);
    }

    /// Performs `action` when the clock reaches `time`, in a sleep or in [`SimClock::advance`], and
    /// before any deadline of that same time.
    ///
    /// An action stands for another thread, but runs on the loop's own. It may use all of the API
    /// except running. If the loop is gone by then, it is dropped. Neither an action nor a handler
    /// keeps a mode from being empty, so wait for actions with [`RunLoop::run`].
    #[track_caller]
    pub fn at(&self, time: Instant, action: impl FnOnce(&RunLoop<S>) + 'static) {
        let (engine, origin) = (self.engine.clone(), Location::caller());
        let action = move || {
            if let Some(run_loop) = engine.upgrade().map(RunLoop::over) {
                run_loop.engine.runs.as_other_thread(origin, || action(&run_loop));
            }
        };
        self.timeline.schedule(time, Box::new(action));
    }
}

impl<S> Clone for SimClock<S> {
    fn clone(&self) -> Self {
        Self {
            timeline: self.timeline.clone(),
            pool: self.pool.clone(),
            engine: self.engine.clone(),
            state: PhantomData,
        }
    }
}

impl<S> fmt::Debug for SimClock<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let now = self.timeline.stage().now();
        f.debug_struct("SimClock").field("now", &now).finish_non_exhaustive()
    }
}
