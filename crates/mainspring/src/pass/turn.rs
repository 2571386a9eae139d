//! Turns: running inside a host's loop, which does the sleeping.

use std::rc::Rc;
use std::time::Duration;

use super::run::Running;
use super::sleep::SleepPlan;
use crate::backend::Timeout;
use crate::base::{Context, Error, Mode, Outcome, Run, Time, Turn, Until};
use crate::engine::Engine;
use crate::shared::Wakeup;

#[track_caller]
pub(crate) fn turn_engine<'a>(
    engine: &'a Rc<Engine>,
    context: Context<'a>,
    budget: Duration,
) -> Result<Turn, Error> {
    let on_failure = scopeguard::guard((), |()| engine.host.recall());
    let settings = Run { until: Until::Drained, ..Run::new(Mode::DEFAULT).limit(budget) };
    let turn = Running::new(engine, context, settings)?.expect("the default mode exists").turn()?;
    scopeguard::ScopeGuard::into_inner(on_failure);
    Ok(turn)
}

impl Running<'_> {
    fn turn(&mut self) -> Result<Turn, Error> {
        let outcome = self.run()?;
        self.engine.take_failure()?;
        if outcome == Outcome::Quit && self.is_drained {
            return Ok(Turn::Quit);
        } else if outcome == Outcome::Quit {
            self.engine.host.ask_for_turn();
            return Ok(Turn::Busy);
        }
        // A wake has to reach the host from now on.
        self.engine.shared.control.start_listening();
        // Parking fails once if anything notified the loop during the turn.
        for _ in 0..2 {
            match self.hand_back()? {
                Some(SleepPlan::Sleep(end)) => return self.sleep_in_host(self.timeout_at(end)),
                Some(SleepPlan::Spin) => {}
                _ => break,
            }
        }
        self.engine.host.ask_for_turn();
        Ok(Turn::Busy)
    }

    fn sleep_in_host(&self, timeout: Timeout) -> Result<Turn, Error> {
        self.engine.poller.backend.arm(timeout)?;
        self.engine.host.resume_wake_thread();
        let deadline = if let Timeout::Until(deadline) = timeout { Some(deadline) } else { None };
        Ok(Turn::Idle { deadline })
    }

    /// Prepares for the host's sleep, unless work is left.
    fn hand_back(&self) -> Result<Option<SleepPlan>, Error> {
        // Even with no descriptors, since this is what makes the host's own unreadable again.
        let mut descriptors = self.engine.poller.take_events();
        self.poll(&mut descriptors)?;
        let has_input = !descriptors.is_empty();
        self.engine.poller.recycle_events(descriptors);

        let now = self.refresh();
        let registry = self.engine.registry();
        let mode = registry.mode(self.mode);
        let is_due = mode.timers.first().min(mode.frames.first()) <= now
            || registry.has_pending(self.mode, Wakeup::Quiet);
        let has_idle_handler = registry.has_free_idle_handler(self.mode);
        drop(registry);
        let is_busy = has_input
            || is_due
            || self.has_work(now)
            || has_idle_handler && self.is_idle_pass_due();
        Ok((!is_busy).then(|| self.plan_sleep(now, Time::NEVER)))
    }
}
