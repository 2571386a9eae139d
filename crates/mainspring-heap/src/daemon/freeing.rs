//! The work that frees memory. It runs in steps, so a thread can do a part and pass on the rest.

use std::time::{Duration, Instant};

use crate::base::accounting;
use crate::base::space::{Space, Usage};
use crate::base::steps::Steps;
use crate::gc::round::{self, Outcome};
use crate::gc::suspects::Generation;
use crate::gc::{PendingDrop, Tick, destroy};

/// What an object costs a round on a simulated stage, where real time means nothing.
const SIMULATED_COST: Duration = Duration::from_nanos(200);

pub(crate) enum Freeing {
    /// A step may free any number of blocks.
    Values(Steps<()>),
    /// What a drop had no time for.
    Objects(Steps<()>),
    Collection(Box<Collection>),
}

impl Freeing {
    /// Drops `values` one by one, and calls `count` after each.
    pub(super) fn values<C>(space: &'static Space, values: C, count: fn()) -> Self
    where
        C: IntoIterator<IntoIter: Send> + Send + 'static,
    {
        Self::Values(Steps::new(destroy::all(space, values, count)))
    }

    pub(super) fn objects(space: &'static Space, drops: Vec<PendingDrop>) -> Self {
        Self::Objects(Steps::new(destroy::objects(space, drops)))
    }

    /// Takes steps for as long as `go_on` says. Says whether it has finished.
    pub(super) fn advance(&mut self, go_on: impl FnMut() -> bool) -> bool {
        match self {
            Self::Values(steps) | Self::Objects(steps) => steps.advance(go_on).is_some(),
            Self::Collection(collection) => collection.advance(go_on),
        }
    }
}

/// A round, and its measurements.
pub(crate) struct Collection {
    steps: Steps<Outcome>,
    pub(super) oldest: Generation,
    /// No other round had objects pinned when it began, so it sees all that it is meant to.
    pub(super) is_alone: bool,
    /// On the stage's clock.
    pub(super) start: Instant,
    /// The counts when it began, less what it has freed. What others allocate meanwhile is not
    /// looked at, so it does not count as live.
    pub(super) live: Usage,
    pub(super) outcome: Outcome,
    running_time: Duration,
}

impl Collection {
    pub(super) fn new(
        space: &'static Space,
        oldest: Generation,
        tick: Option<Tick>,
        is_alone: bool,
        start: Instant,
    ) -> Self {
        let (live, (outcome, running_time)) = (space.usage(), Default::default());
        let steps = round::collect(space, oldest, tick);
        Self { steps, oldest, is_alone, start, live, outcome, running_time }
    }

    fn advance(&mut self, go_on: impl FnMut() -> bool) -> bool {
        let (start, before) = (Instant::now(), accounting::own_usage());
        let outcome = self.steps.advance(go_on);
        self.live.add_change(before, accounting::own_usage());
        self.running_time += start.elapsed();
        outcome.map(|outcome| self.outcome = outcome).is_some()
    }

    pub(super) fn survivors(&self) -> usize {
        self.outcome.traced - self.outcome.dead
    }

    /// The time that went to live objects. The rest had to be spent sooner or later.
    pub(super) fn cost(&self, space: &Space) -> Duration {
        if space.is_simulated {
            return SIMULATED_COST.saturating_mul(self.survivors() as u32);
        }
        self.running_time.mul_f64(self.survivors() as f64 / self.outcome.traced.max(1) as f64)
    }
}
