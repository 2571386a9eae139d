//! Spawning, waking, polling and cancelling tasks.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::Engine;
use crate::base::sync::Ordering;
use crate::base::{ModeId, Origin, TaskKey, Time};
use crate::ring::Kind;
use crate::shared::{Command, Wakeup};
use crate::state::{LocalFuture, Role, Schedule, TaskQueue, TaskWaker, WakerState};

/// Waking alarms and setting aside the tasks of other modes stop after this many, to be continued.
const AT_A_TIME: usize = 256;

impl Wake for WakerState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let is_queued = Engine::local(&self.shared).is_some_and(|it| it.wake_task_now(self.task()));
        if !is_queued && !self.is_sent.swap(true, Ordering::AcqRel) {
            self.shared.command(Wakeup::Waking, Command::Wake(self.task()));
        }
    }
}

impl Engine {
    pub(crate) fn spawn(&self, future: LocalFuture, origin: Origin) -> TaskKey {
        let key = self.add_task(future, origin);
        let turn = self.queue.borrow_mut().turn_after_all_sent();
        match turn {
            Some(turn) => self.wake_task(key, TaskQueue::Ordinary, turn),
            None => self.shared.command(Wakeup::Waking, Command::Wake(key)),
        }
        key
    }

    #[inline]
    pub(super) fn add_task(&self, future: LocalFuture, origin: Origin) -> TaskKey {
        self.tasks.insert(future, origin, || {
            let state = Arc::new(WakerState::new(self.shared.clone()));
            TaskWaker { waker: state.clone().into(), state }
        })
    }

    /// Returns false if the wake has to go through the inbox, to follow what is still there.
    #[inline]
    fn wake_task_now(&self, key: TaskKey) -> bool {
        let turn = self.queue.borrow_mut().turn_after_all_sent();
        match (self.runs.role(), turn) {
            (Role::Event(queue), turn) => self.wake_task(key, queue, turn.unwrap_or(0)),
            (_, Some(turn)) => self.wake_task(key, TaskQueue::Ordinary, turn),
            (_, None) => return false,
        }
        true
    }

    #[inline]
    pub(super) fn wake_task(&self, key: TaskKey, queue: TaskQueue, turn: u64) {
        self.tasks.wake(key, queue, turn, || self.monitor.cause());
    }

    #[inline]
    pub(crate) fn first_woken_task(
        &self,
        mode: ModeId,
        queue: TaskQueue,
    ) -> Option<(u64, TaskKey)> {
        self.tasks.first_woken(&self.registry, mode, queue, |held| {
            let must_stop = held == AT_A_TIME && self.queue.borrow().is_sliced;
            self.housekeeping.is_late.update(|is_late| is_late || must_stop);
            !must_stop
        })
    }

    pub(crate) fn has_woken_task(&self, mode: ModeId) -> bool {
        let has = |queue| {
            self.tasks.woken_count(queue) > 0 && self.first_woken_task(mode, queue).is_some()
        };
        TaskQueue::ALL.into_iter().any(has)
    }

    /// Whether the thread is in the poll of an urgent task.
    pub(crate) fn is_in_urgent_task(&self) -> bool {
        self.runs.role() == Role::Future && self.tasks.is_urgent.get()
    }

    /// Counts an operation that may always be ready. Returns false if the task must yield instead.
    pub(crate) fn spend_budget(&self) -> bool {
        self.runs.role() != Role::Future || self.tasks.spend_budget(&self.shared.clock)
    }

    /// Polls the task that [`Engine::first_woken_task`] has just named.
    #[inline(never)]
    pub(crate) fn poll_task(&self, key: TaskKey) {
        self.poll_tasks(key, || None);
    }

    /// Polls that task, and then each that `next` names. `next` must run no user code.
    #[inline(always)]
    pub(crate) fn poll_tasks(&self, first: TaskKey, mut next: impl FnMut() -> Option<TaskKey>) {
        let mut polls = || {
            let mut task = Some(first);
            while let Some(key) = task {
                self.poll_one_task(key);
                task = next();
            }
        };
        #[cfg(feature = "tokio")]
        crate::state::TokioContext::scope(&mut polls);
        #[cfg(not(feature = "tokio"))]
        polls();
    }

    #[inline(always)]
    fn poll_one_task(&self, key: TaskKey) {
        let (mut future, waker, origin) = self.tasks.begin_poll(&self.registry, key);
        // The task ends here unless its poll returns pending, so a panic ends it too.
        let end = scopeguard::guard((), |()| _ = self.cancel_task(key));
        let mut context = Context::from_waker(&waker.waker);
        let schedule = || Schedule {
            is_urgent: self.tasks.is_urgent.get(),
            detail: self.monitor.details.begin_poll(key),
            ..Schedule::at_once(Kind::Task, self.tasks.read(|all| all[key].cause))
        };
        #[cfg(feature = "tokio")]
        let poll = || {
            self.tasks.tokio.poll(future.as_mut(), &mut context, || self.queue.borrow().is_sliced)
        };
        #[cfg(not(feature = "tokio"))]
        let poll = || future.as_mut().poll(&mut context);
        let poll = self.call_out(origin, Role::Future, schedule, poll);
        drop(waker);
        let ended = if poll.is_pending() { self.tasks.end_poll(key, future) } else { Some(future) };
        match ended {
            Some(future) => self.monitor.drop_value(origin, future),
            None => scopeguard::ScopeGuard::into_inner(end),
        }
    }

    /// Drops a task's future, at once unless that is being polled. Says whether it was still there.
    pub(crate) fn cancel_task(&self, key: TaskKey) -> bool {
        self.tasks.remove(key, |item| _ = self.cancel_item(item))
    }

    pub(crate) fn drop_tasks(&self) {
        let keys: Vec<_> = self.tasks.read(|all| all.keys().collect());
        keys.into_iter().for_each(|key| _ = self.cancel_task(key));
    }

    /// Wakes the futures whose time has come, as far as their queue has room.
    pub(crate) fn wake_due_alarms(&self, now: Time) {
        for _ in self.tasks.woken_count(TaskQueue::Timer)..AT_A_TIME {
            let first = self.registry().first_alarm();
            if first.0 > now {
                return;
            }
            let waker = self.registry.borrow_mut().remove_alarm(first);
            // The task has been due since the alarm's date, however late the loop is.
            self.monitor.acting_on(self.monitor.cause_at(first.0), || {
                self.runs.waking_into(TaskQueue::Timer, || waker.into_iter().for_each(Waker::wake))
            });
        }
    }
}
