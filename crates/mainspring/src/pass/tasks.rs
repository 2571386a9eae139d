//! Polling the tasks that descriptors, timers and frames have woken.

use super::batch::POLL_PERIOD;
use super::pace::Progress;
use super::run::Running;
use crate::base::TaskKey;
use crate::state::{Step, TaskQueue};

impl Running<'_> {
    /// Polls the tasks that are in the queue now, and says whether there were any.
    #[inline]
    pub(super) fn poll_tasks(&mut self, queue: TaskQueue, step: Step) -> bool {
        self.engine.tasks.woken_count(queue) > 0 && self.poll_woken_tasks(queue, step)
    }

    fn poll_woken_tasks(&mut self, queue: TaskQueue, step: Step) -> bool {
        let (engine, mut progress, mut any) = (self.engine, Progress::of(step), false);
        // Tasks do not hold up descriptors even in a run that is not paced.
        let end = engine.shared.clock.now().plus(POLL_PERIOD);
        for _ in 0..engine.tasks.woken_count(queue) {
            if self.first_task(queue).is_none() || !self.may_call(&mut progress) {
                break;
            }
            let Some((_, task)) = self.first_task(queue) else { break };
            engine.poll_task(task);
            any = true;
            if !self.pace.is_on && (self.is_stopped() || engine.shared.clock.has_reached(end)) {
                break;
            }
        }
        any
    }

    /// The turn and key of the queue's first task, unless a quit has ended all polling.
    #[inline]
    pub(super) fn first_task(&self, queue: TaskQueue) -> Option<(u64, TaskKey)> {
        let engine = self.engine;
        if engine.has_quit_outright() {
            return None;
        }
        engine.first_woken_task(self.mode, queue)
    }
}
