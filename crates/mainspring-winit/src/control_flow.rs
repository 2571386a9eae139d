//! Adding the loop's deadline to winit's control flow, without the app seeing it.

use std::time::Instant;

use winit::event::StartCause;
use winit::event_loop::ControlFlow;

/// A control flow that ends the sleep by `due`, unless `flow` does so already.
pub(crate) fn shortened(flow: ControlFlow, due: Instant) -> Option<ControlFlow> {
    match flow {
        ControlFlow::Poll => None,
        ControlFlow::WaitUntil(time) if time <= due => None,
        ControlFlow::Wait | ControlFlow::WaitUntil(_) => Some(ControlFlow::WaitUntil(due)),
    }
}

/// What winit would give for `cause` at `now`, had it slept with the app's `flow`.
pub(crate) fn cause_for(flow: ControlFlow, cause: StartCause, now: Instant) -> StartCause {
    let (StartCause::ResumeTimeReached { start, .. } | StartCause::WaitCancelled { start, .. }) =
        cause
    else {
        return cause;
    };
    match flow {
        ControlFlow::Poll => StartCause::Poll,
        ControlFlow::Wait => StartCause::WaitCancelled { start, requested_resume: None },
        ControlFlow::WaitUntil(time) if now < time => {
            StartCause::WaitCancelled { start, requested_resume: Some(time) }
        }
        ControlFlow::WaitUntil(time) => {
            StartCause::ResumeTimeReached { start, requested_resume: time }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::ControlFlow::{Poll, Wait, WaitUntil};
    use super::StartCause::{ResumeTimeReached, WaitCancelled};
    use super::*;

    fn times() -> [Instant; 3] {
        let start = Instant::now();
        [0, 1, 2].map(|seconds| start + Duration::from_secs(seconds))
    }

    #[test]
    fn the_earlier_deadline_wins() {
        let [_, early, late] = times();
        assert_eq!(shortened(Wait, late), Some(WaitUntil(late)));
        assert_eq!(shortened(WaitUntil(late), early), Some(WaitUntil(early)));
        assert_eq!(shortened(WaitUntil(early), late), None);
        assert_eq!(shortened(Poll, early), None);
    }

    #[test]
    fn only_the_apps_own_deadline_is_reported_as_reached() {
        let [start, loops, apps] = times();
        let cause = ResumeTimeReached { start, requested_resume: loops };
        assert_eq!(cause_for(Wait, cause, loops), WaitCancelled { start, requested_resume: None });
        assert_eq!(
            cause_for(WaitUntil(apps), cause, loops),
            WaitCancelled { start, requested_resume: Some(apps) }
        );
        assert_eq!(
            cause_for(WaitUntil(apps), cause, apps),
            ResumeTimeReached { start, requested_resume: apps }
        );
    }
}
