//! What ends a sleep, and how simulated time passes.

use mainspring::{Mode, Modes};

use super::items::Item;
use super::queue::Place;
use super::{Caller, Model};
use crate::coverage::Case;
use crate::program::{Form, Kind, Micros};
use crate::trace::Failure;

impl Model<'_> {
    /// Says whether it slept.
    pub fn sleep(&mut self) -> Result<bool, Failure> {
        let mut has_slept = false;
        while !self.must_be_awake() {
            has_slept = true;
            self.note_ignored_work();
            let deadline = self.end_of_sleep();
            self.sleeping = true;
            let acted = self.perform_next_external(deadline.unwrap_or(Micros::MAX));
            self.sleeping = false;
            if acted {
                self.reach(Case::ActionDuringSleep);
                self.reach_if(deadline == Some(self.now), Case::ActionTiesWithDeadline);
            } else if let Some(deadline) = deadline {
                self.now = deadline;
            } else {
                self.reach(Case::SleepHasNoEnd);
                return Err(Failure::EndlessSleep);
            }
        }
        Ok(has_slept)
    }

    fn must_be_awake(&mut self) -> bool {
        let run = *self.run();
        let emptied = run.lost_work && run.finishes_when_empty && self.is_empty(run.mode);
        let block = self.pending_blocks().any(|block| block.form == Form::Waking);
        self.any_of([
            (self.wake_flag, Case::WokenByFlag),
            (self.has_expired(), Case::WokenByLimit),
            (self.has(|item| item.unread_bytes > 0), Case::WokenByDescriptor),
            (self.has_due(Item::is_timer), Case::WokenByTimer),
            (self.has_due(Item::is_frames), Case::WokenByFrame),
            (self.due_message(run.mode).is_some(), Case::WokenByMessage),
            (run.lost_barrier && self.idle_pass_may_run(run.mode), Case::WokenByBarrierRemoval),
            (emptied, Case::WokenByEmptiness),
            (self.quitting, Case::WokenByQuit),
            (run.stopped, Case::StoppedRunStaysAwake),
            (self.has(|item| self.signalled(item) == Some(Form::Waking)), Case::WokenBySource),
            (block, Case::WokenByBlock),
        ])
    }

    fn note_ignored_work(&mut self) {
        let quiet = self.has(|item| self.signalled(item).is_some())
            || self.pending_blocks().next().is_some();
        self.reach_if(quiet, Case::SleepsOverQuietWork);

        let mode = Modes::Only(self.run().mode);
        let mut elsewhere = self.items.iter().filter(|item| item.active && !item.is_in(mode));
        let ready = elsewhere.any(|item| item.is_due(self.now) || item.unread_bytes > 0);
        self.reach_if(ready, Case::SleepsOverOtherMode);
    }

    /// When the sleep ends if nothing interrupts it.
    fn end_of_sleep(&mut self) -> Option<Micros> {
        let mut exact = Vec::from_iter(self.run().deadline);
        if let Some(Place::At(time)) = self.candidate(self.run().mode).map(|next| next.place) {
            exact.push(time);
        }
        // Each timer's earliest and latest time.
        let mut windows = Vec::new();
        for id in self.list(|_| true) {
            match (self.items[id].deadline(), self.items[id].kind) {
                (Some(date), Kind::Timer { tolerance, .. }) => {
                    windows.push((date, date + tolerance));
                }
                (deadline, _) => exact.extend(deadline),
            }
        }

        let suits_every_timer = |time: &Micros| windows.iter().all(|(_, latest)| time <= latest);
        let dates = || windows.iter().map(|&(date, _)| date);
        let exact = exact.into_iter().min().filter(suits_every_timer);
        let end = exact.or(dates().filter(suits_every_timer).max());
        self.reach_if(dates().any(|date| Some(date) < end), Case::ToleranceMergesWakeUps);
        end
    }

    /// Tells each run in a mode that had this work that it may have been left empty.
    pub fn note_lost_work(&mut self, had_it: impl Fn(&Self, Mode) -> bool) {
        for depth in 0..self.runs.len() {
            self.runs[depth].lost_work |= had_it(self, self.runs[depth].mode);
        }
    }

    pub fn work(&mut self, duration: Micros) {
        let end = self.now + duration;
        while self.perform_next_external(end) {
            self.reach(Case::ActionDuringWork);
        }
        self.now = end;
    }

    /// Moves to the next simulated action and performs it, unless it is later than `end`.
    fn perform_next_external(&mut self, end: Micros) -> bool {
        let [(at, actions), later @ ..] = self.external else { return false };
        if *at > end {
            return false;
        }
        (self.now, self.external) = (*at, later);
        self.callers.push(Caller::SimulatedAction);
        self.perform_all(actions).expect("simulated actions do not panic");
        self.callers.pop();
        true
    }
}
