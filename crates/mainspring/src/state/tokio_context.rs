//! Making tokio's futures behave on the loop as they do on tokio's own executor.
//!
//! tokio's channels and sockets yield once a thread-local *budget* of operations is spent, and its
//! executors refill that budget for each poll. It has no call that does so. But dropping the token
//! from `poll_proceed` puts the budget back to what it was when the token was made, and a
//! `LocalSet` gives a first token.
//!
//! Inside a current-thread runtime or a worker, tokio also *defers* the wake of a future that
//! yields, until the thread returns to the runtime. During a run that never happens, so the loop
//! wakes such a task itself.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime::Handle;
use tokio::task::LocalSet;
use tokio::task::coop::{RestoreOnPending, has_budget_remaining, poll_proceed, unconstrained};

/// How many of tokio's 128 operations a poll goes without. Shorter polls keep frames on time.
const UNUSED_BUDGET: usize = 64;

#[derive(Default)]
pub(crate) struct TokioContext {
    /// The runtime that runs are to enter.
    pub(crate) runtime: RefCell<Option<Rc<Handle>>>,
    refill: RefCell<Option<RestoreOnPending>>,
    has_asked_for_refill: Cell<bool>,
    defers_wakes: Cell<bool>,
    /// Whether a budget has ever run out. Until then the polls of one scope share theirs, since a
    /// refill is a fifth of a poll, and many programs have no use for it.
    is_budget_used: Cell<bool>,
    /// Whether the current scope has budgets.
    is_limited: Cell<bool>,
    probe: Arc<Probe>,
}

impl TokioContext {
    /// Call when a run begins. Returns what an outer run knew, for [`TokioContext::end_run`].
    pub(crate) fn begin_run(&self) -> bool {
        self.probe.is_woken.store(false, Ordering::Relaxed);
        let is_in_runtime = Handle::try_current().is_ok();
        if is_in_runtime {
            self.probe.defer();
        }
        self.defers_wakes.replace(is_in_runtime && !self.probe.is_woken.load(Ordering::Relaxed))
    }

    pub(crate) fn end_run(&self, outer: bool) {
        self.defers_wakes.set(outer);
    }

    /// Runs `polls`, and then restores the budget of whoever runs the loop.
    ///
    /// A deferred wake may be that of a combinator's inner waker, which the loop cannot make up for.
    /// So where wakes are deferred, the budget is unlimited unless `must_yield`.
    #[inline(always)]
    pub(crate) fn scope(&self, must_yield: bool, mut polls: impl FnMut()) {
        let polls = poll_fn(|_| {
            self.is_limited.set(must_yield || !self.defers_wakes.get());
            if self.is_limited.get() {
                self.refill_budget();
            }
            polls();
            Poll::Ready(())
        });
        _ = pin!(unconstrained(polls)).poll(&mut Context::from_waker(Waker::noop()));
    }

    /// Polls a task inside [`TokioContext::scope`], and leaves a budget for the next.
    #[inline(always)]
    pub(crate) fn poll(
        &self,
        future: Pin<&mut dyn Future<Output = ()>>,
        context: &mut Context<'_>,
    ) -> Poll<()> {
        let poll = future.poll(context);
        if self.is_budget_used.get() || self.defers_wakes.get() || !has_budget_remaining() {
            self.finish_poll(poll, context.waker());
        }
        poll
    }

    #[inline(never)]
    fn finish_poll(&self, poll: Poll<()>, waker: &Waker) {
        let is_spent = !has_budget_remaining();
        if self.defers_wakes.get() && poll.is_pending() && (is_spent || self.probe.defer()) {
            waker.wake_by_ref();
        }
        self.is_budget_used.update(|is_used| is_used || is_spent);
        if self.is_limited.get() {
            self.refill_budget();
        }
    }

    fn refill_budget(&self) {
        let refill = &mut *self.refill.borrow_mut();
        if refill.is_none() && !self.has_asked_for_refill.replace(true) {
            *refill = first_token();
        }
        // Dropped in place: moving what was just written byte by byte would stall the processor.
        *refill = None;
        *refill = token();
    }
}

impl Drop for TokioContext {
    fn drop(&mut self) {
        self.refill.take().inspect(RestoreOnPending::made_progress);
    }
}

#[inline]
fn token() -> Option<RestoreOnPending> {
    match poll_proceed(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(token) => Some(token),
        Poll::Pending => None,
    }
}

/// None in a thread's last destructors, where tokio's thread-locals may be gone.
#[cold]
fn first_token() -> Option<RestoreOnPending> {
    if Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed()) {
        return None;
    }
    let (set, result) = (LocalSet::new(), Rc::new(Cell::new(None)));
    let slot = result.clone();
    set.spawn_local(async move {
        (0..UNUSED_BUDGET).filter_map(|_| token()).for_each(|spent| spent.made_progress());
        slot.set(token());
    });
    let run = || pin!(set).poll(&mut Context::from_waker(Waker::noop()));
    // A `LocalSet` has a thread-local of its own, and no way to ask whether that is gone.
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
    result.take()
}

/// A waker that shows what tokio does with it.
#[derive(Default)]
struct Probe {
    is_woken: AtomicBool,
}

impl Probe {
    /// Has tokio defer this waker, and says whether another was deferred since the last call: tokio
    /// keeps no second clone of the waker that it deferred last.
    fn defer(self: &Arc<Self>) -> bool {
        let waker = Waker::from(self.clone());
        let clones = Arc::strong_count(self);
        _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&waker));
        Arc::strong_count(self) > clones
    }
}

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Relaxed);
    }
}
