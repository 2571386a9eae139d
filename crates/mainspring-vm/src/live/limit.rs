//! Makes tasks that run one after another share one limit.
//!
//! One thread runs all of ART's heap tasks, and G1 rebuilds only after it has marked. If each had a
//! limit of its own, the last of them would be delayed by the sum of them.

use std::time::{Duration, Instant};

use crate::Task;

/// Tasks that can keep one another waiting.
#[derive(Default)]
pub(super) struct SharedLimit {
    /// When the first of the present run of tasks arrived, if scenes have been open ever since.
    held_since: Option<Instant>,
    /// The tasks that are held or running.
    active: usize,
    last_end: Option<Instant>,
}

impl SharedLimit {
    /// Notes that `task` has arrived, and returns how much of the limit it has spent already.
    pub(super) fn arrive(&mut self, task: Task, now: Instant) -> Duration {
        let follows_closely = |end| now.saturating_duration_since(end) < widest_gap(task);
        if self.active == 0 && !self.last_end.is_some_and(follows_closely) {
            self.held_since = None;
        }
        self.active += 1;
        now.saturating_duration_since(*self.held_since.get_or_insert(now))
    }

    /// Notes that a task has found no scene open.
    pub(super) fn scenes_ended(&mut self) {
        self.held_since = None;
    }

    pub(super) fn leave(&mut self, now: Instant) {
        self.active -= 1;
        self.last_end = Some(now);
    }
}

/// How soon after one task's end this one must arrive, to count as having waited behind it.
fn widest_gap(task: Task) -> Duration {
    match task {
        Task::Marking => Duration::ZERO,
        Task::Rebuilding => Duration::MAX,
        // The runtime's queue cannot be seen, and tasks that are not hooked may run in between.
        _ => Duration::from_millis(250),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds that each task has spent on arrival. Each comes at one time and ends at another.
    fn spent(tasks: &[(Task, u64, u64)]) -> Vec<u128> {
        let (start, mut limit) = (Instant::now(), SharedLimit::default());
        let at = |millis| start + Duration::from_millis(millis);
        let visit = |&(task, arrival, end)| {
            let spent = limit.arrive(task, at(arrival));
            limit.leave(at(end));
            spent.as_millis()
        };
        tasks.iter().map(visit).collect()
    }

    #[test]
    fn a_heap_task_counts_its_wait_behind_another_unless_the_daemon_rested() {
        let tasks =
            [(Task::Trim, 0, 5000), (Task::Collection, 5001, 5100), (Task::Trim, 6000, 6001)];
        assert_eq!(spent(&tasks), [0, 5001, 0]);
    }

    #[test]
    fn each_cycle_of_g1_has_one_limit() {
        let tasks =
            [(Task::Marking, 0, 3000), (Task::Rebuilding, 4000, 6000), (Task::Marking, 6000, 7000)];
        assert_eq!(spent(&tasks), [0, 4000, 0]);
    }

    #[test]
    fn workers_of_one_marking_share_its_limit_until_the_scenes_end() {
        let (start, mut limit) = (Instant::now(), SharedLimit::default());
        let second = Duration::from_secs(1);
        limit.arrive(Task::Marking, start);
        assert_eq!(limit.arrive(Task::Marking, start + second), second);
        limit.scenes_ended();
        assert_eq!(limit.arrive(Task::Marking, start + 2 * second), Duration::ZERO);
    }
}
