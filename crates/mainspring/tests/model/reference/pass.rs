//! A run and its passes.

use mainspring::{Activity, Mode, Outcome};

use super::items::Item;
use super::pace::{Pace, Step};
use super::{Model, Panic, Run};
use crate::coverage::Case;
use crate::program::RunSpec;
use crate::trace::Failure;

/// Far more passes than any program has work for.
const SPIN: usize = 100_000;

impl From<Panic> for Failure {
    fn from(_: Panic) -> Self {
        Self::Panic
    }
}

impl Model<'_> {
    pub fn run_loop(&mut self, spec: RunSpec) -> Result<Outcome, Failure> {
        let (mode, limit, once, finishes_when_empty) = match spec {
            RunSpec::UntilQuit => (Mode::DEFAULT, None, false, false),
            RunSpec::In { mode, limit, once } => (mode, limit, once, true),
        };
        if self.has_quit(mode) {
            self.reach(Case::QuitOnEntry);
            return Ok(Outcome::Quit);
        }
        if finishes_when_empty && self.is_empty(mode) {
            return Ok(Outcome::Finished);
        }

        self.runs.push(Run {
            mode,
            finishes_when_empty,
            once,
            limit,
            deadline: None,
            stopped: false,
            listening: true,
            polled_at: Some(self.now),
            pace: Pace::default(),
            messages_since_poll: 0,
            lost_barrier: false,
            lost_work: false,
        });
        let result = self.entry_to_exit();
        self.runs.pop();
        result
    }

    fn entry_to_exit(&mut self) -> Result<Outcome, Failure> {
        self.notify(Activity::Entry)?;
        self.run_mut().polled_at = Some(self.now);
        self.run_mut().deadline = self.run().limit.map(|limit| self.now + limit);
        let result = if self.run().stopped { Ok(Outcome::Stopped) } else { self.repeat_pass() };
        if result != Err(Failure::Panic) {
            self.notify(Activity::Exit)?;
        }
        result
    }

    fn repeat_pass(&mut self) -> Result<Outcome, Failure> {
        self.resume();
        let outcome = (0..SPIN).find_map(|_| self.pass().transpose());
        outcome.expect("the rules never make a run spin").inspect(|_| self.end_pacing())
    }

    fn pass(&mut self) -> Result<Option<Outcome>, Failure> {
        // Step 1.
        self.run_mut().listening = true;
        self.pace().is_on = self.has(Item::is_frames);
        self.notify(Activity::BeforeTimers)?;
        self.notify(Activity::BeforeSources)?;

        // Step 2.
        self.do_blocks(Step::Blocks)?;

        // Step 3, then the queue's turn.
        let mut handled = self.serve_sources()?;
        if handled {
            self.do_blocks(Step::BlocksAfterSources)?;
        }
        handled |= self.dispatch_batch()?;
        let idled = !handled && self.idle_pass()?;

        // Step 4.
        let polls =
            handled || idled || self.pace().was_cut || self.pace().handled || self.has_expired();
        let mut has_slept = false;
        if !polls {
            self.notify(Activity::BeforeWaiting)?;
            has_slept = self.sleep()?;
        }

        // Step 5.
        self.wake_flag = false;
        let descriptors = self.ready_descriptors();
        let (timers, frames) = (self.has_due(Item::is_timer), self.has_due(Item::is_frames));
        self.reach_if(!descriptors.is_empty() && timers, Case::DescriptorAndTimerReady);
        self.reach_if(timers && frames, Case::TimerAndFrameReady);
        if self.pace().resumes.is_none() {
            self.note_poll(has_slept);
        }

        // Step 6.
        self.run_mut().listening = false;
        if !polls {
            self.notify(Activity::AfterWaiting)?;
        }

        // Step 7.
        handled |= self.serve_descriptors(descriptors)?;
        if timers {
            self.fire_timers()?;
        }
        if frames && !self.is_over() {
            self.draw_frames()?;
        }

        // Steps 8 and 9.
        self.do_blocks(Step::LastBlocks)?;
        let run = self.run_mut();
        (run.lost_barrier, run.lost_work) = (false, false);
        handled |= run.pace.handled;
        (run.pace.was_cut, run.pace.handled, run.pace.resumes) = (false, false, None);
        Ok(self.outcome(handled))
    }

    fn outcome(&mut self, handled: bool) -> Option<Outcome> {
        let run = *self.run();
        if self.has_quit(run.mode) {
            self.reach(Case::QuitAfterPass);
            Some(Outcome::Quit)
        } else if run.once && handled {
            Some(Outcome::HandledSource)
        } else if self.has_expired() {
            Some(Outcome::TimedOut)
        } else if run.stopped {
            self.reach_if(self.runs.len() > 1, Case::StopEndsNestedRun);
            Some(Outcome::Stopped)
        } else if !self.is_empty(run.mode) {
            None
        } else if run.finishes_when_empty {
            self.reach(Case::RunInFinishes);
            Some(Outcome::Finished)
        } else {
            self.reach(Case::RunOutlastsEmptyMode);
            None
        }
    }

    fn has_quit(&self, mode: Mode) -> bool {
        self.quitting && self.due_message(mode).is_none()
    }
}
