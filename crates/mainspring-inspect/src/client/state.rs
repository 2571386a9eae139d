//! What a loop is doing, judged from its reply.

use mainspring::record::Kind;

use crate::protocol::{Loop, Running};

/// A callback that has run this long counts as stuck.
const STUCK_MS: f64 = 100.0;

#[derive(Debug)]
pub enum LoopState<'a> {
    /// In this callback.
    Stuck(&'a Running),
    /// In a wait that the program has marked.
    ExpectedWait(&'a Running),
    /// In a run or a turn in this mode, asleep or at work.
    InMode(&'a str),
    /// Idle inside a host's loop.
    BetweenTurns,
    OutsideRun,
}

impl<T> Loop<T> {
    pub fn state(&self) -> LoopState<'_> {
        match self.running.iter().rfind(|it| it.kind != Kind::Span.name()) {
            Some(last) if last.kind == Kind::ExpectedWait.name() => LoopState::ExpectedWait(last),
            Some(last) if !last.is_run() && last.age_ms >= STUCK_MS => LoopState::Stuck(last),
            Some(last) => LoopState::InMode(&last.mode),
            None if self.between_turns => LoopState::BetweenTurns,
            None => LoopState::OutsideRun,
        }
    }
}

impl Running {
    pub fn is_run(&self) -> bool {
        self.kind == Kind::Run.name()
    }
}
