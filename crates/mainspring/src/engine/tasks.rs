//! Spawning, waking, polling and cancelling tasks.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::Engine;
use crate::base::sync::Ordering;
use crate::base::{ModeId, Origin, TaskKey, Time};
use crate::ring::Kind;
use crate::shared::{Command, Wakeup};
use crate::state::{LocalFuture, Role, Schedule, TaskWaker, WakerState};

impl Wake for WakerState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let Some(engine) = Engine::local(&self.shared) {
            let turn = engine.queue.borrow_mut().turn_after_all_sent();
            engine.wake_task(self.task(), turn);
        } else if !self.is_sent.swap(true, Ordering::AcqRel) {
            self.shared.command(Wakeup::Waking, Command::Wake(self.task()));
        }
    }
}

impl Engine {
    pub(crate) fn spawn(&self, future: LocalFuture, origin: Origin) -> TaskKey {
        let turn = self.queue.borrow_mut().turn_after_all_sent();
        self.spawn_in_turn(future, origin, turn)
    }

    #[inline]
    pub(super) fn spawn_in_turn(&self, future: LocalFuture, origin: Origin, turn: u64) -> TaskKey {
        let key = self.tasks.insert(future, origin, || {
            let state = Arc::new(WakerState::new(self.shared.clone()));
            TaskWaker { waker: state.clone().into(), state }
        });
        self.wake_task(key, turn);
        key
    }

    #[inline]
    pub(super) fn wake_task(&self, key: TaskKey, turn: u64) {
        self.tasks.wake(key, turn, || self.monitor.cause());
    }

    #[inline]
    pub(crate) fn first_woken_task(&self, mode: ModeId) -> Option<(u64, TaskKey)> {
        self.tasks.first_woken(&self.registry, mode)
    }

    /// Polls the task that [`Engine::first_woken_task`] has just named.
    pub(crate) fn poll_task(&self, key: TaskKey) {
        let (mut future, waker, origin) = self.tasks.begin_poll(&self.registry, key);
        // The task ends here unless its poll returns pending, so a panic ends it too.
        let end = scopeguard::guard((), |()| _ = self.cancel_task(key));
        let mut context = Context::from_waker(&waker.waker);
        let schedule = || Schedule::at_once(Kind::Task, self.tasks.read(|all| all[key].cause));
        let polled = future.as_mut();
        // Inside tokio's `block_on`, only a return to it would refill its budget of operations.
        #[cfg(feature = "tokio")]
        let polled = tokio::task::coop::unconstrained(polled);
        let poll = || std::pin::pin!(polled).poll(&mut context);
        self.tasks.is_at_gate.set(false);
        let poll = self.call_out(origin, Role::Future, schedule, poll);
        drop(waker);
        let ended = if poll.is_pending() { self.tasks.end_poll(key, future) } else { Some(future) };
        match ended {
            Some(future) => drop(future),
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

    pub(crate) fn wake_due_alarms(&self, now: Time) {
        loop {
            let first = self.registry().first_alarm();
            if first.0 > now {
                return;
            }
            let waker = self.registry.borrow_mut().remove_alarm(first);
            // The task has been due since the alarm's date, however late the loop is.
            self.monitor.acting_on(self.monitor.cause_at(first.0), || {
                waker.into_iter().for_each(Waker::wake)
            });
        }
    }
}
