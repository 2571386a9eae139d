//! Long work that can be put down between two steps, and taken up by any thread.
//!
//! It is written as an `async` function, so that the compiler keeps its place. It waits for nothing:
//! each poll takes one step.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// How many objects a step looks at, if it destroys none.
const OBJECTS_PER_STEP: u32 = 16;

pub(crate) struct Steps<T>(Pin<Box<dyn Future<Output = T> + Send>>);

impl<T> Steps<T> {
    pub(crate) fn new(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Box::pin(work))
    }

    /// Takes a step, and another each time that `go_on` says so. Returns the result at the end.
    pub(crate) fn advance(&mut self, mut go_on: impl FnMut() -> bool) -> Option<T> {
        let mut context = Context::from_waker(Waker::noop());
        loop {
            match self.0.as_mut().poll(&mut context) {
                Poll::Ready(result) => return Some(result),
                Poll::Pending if go_on() => {}
                Poll::Pending => return None,
            }
        }
    }

    pub(crate) fn finish(mut self) -> T {
        self.advance(|| true).expect("it never stopped early")
    }
}

/// Ends the step when it is awaited, if it holds `true`.
#[must_use]
pub(crate) struct EndOfStep(bool);

#[inline]
pub(crate) fn end_step() -> EndOfStep {
    EndOfStep(true)
}

impl Future for EndOfStep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if std::mem::take(&mut self.0) { Poll::Pending } else { Poll::Ready(()) }
    }
}

/// Groups cheap operations into steps.
#[derive(Default)]
pub(crate) struct Ticker(u32);

impl Ticker {
    #[inline]
    pub(crate) fn tick(&mut self) -> EndOfStep {
        self.0 = self.0.wrapping_add(1);
        EndOfStep(self.0.is_multiple_of(OBJECTS_PER_STEP))
    }
}
