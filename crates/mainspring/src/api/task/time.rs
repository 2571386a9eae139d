//! Waiting for a time, or for the scenes to end.

use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use mainspring_scene::{Gate, HoldState, Release};

use super::{current_engine, naming_wait};
use crate::base::{AlarmKey, Error, Origin, Refusal, Time};
use crate::engine::Engine;
use crate::shared::{Command, Shared, Wakeup};

/// Resolves once `span` has passed since this call.
#[track_caller]
pub fn sleep(span: Duration) -> Sleep {
    let engine = current_engine();
    Sleep::new(&engine, engine.shared.clock.now().plus(span))
}

/// Resolves at `time` on the loop's clock.
#[track_caller]
pub fn sleep_until(time: Instant) -> Sleep {
    let engine = current_engine();
    Sleep::new(&engine, engine.shared.clock.time_of(time))
}

/// Resolves to the output of `future`, unless `limit` passes first. A future that is ready wins.
///
/// # Errors
/// [`Error::TimedOut`]. The future has been dropped by then.
#[track_caller]
pub fn timeout<F: IntoFuture>(
    limit: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, Error>> {
    let mut limit = sleep(limit);
    limit.name = "timeout";
    async move {
        let mut future = pin!(future.into_future());
        poll_fn(|context| match future.as_mut().poll(context) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => Pin::new(&mut limit).poll(context).map(|()| Err(Error::TimedOut)),
        })
        .await
    }
}

/// Resolves once `gate` lets this future pass: when no scene is open, or after `at_most`. It is
/// [`Gate::wait`] for a future.
///
/// # Panics
/// If the gate is not of the loop's own [stage](crate::RunLoop::stage).
#[track_caller]
pub fn pass(gate: &Gate, at_most: Duration) -> impl Future<Output = Release> + use<> {
    let (mut hold, mut alarm) = (gate.hold(at_most), sleep(Duration::MAX));
    alarm.name = "gate";
    assert!(gate.stage() == alarm.shared.clock.stage(), "the gate is not of `RunLoop::stage`");
    poll_fn(move |context| {
        if Engine::local(&alarm.shared).is_some_and(|engine| !engine.spend_budget()) {
            // With no scene open, a loop around this would never yield.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        loop {
            match hold.poll(context.waker()) {
                HoldState::Released(release) => return Poll::Ready(release),
                HoldState::Until(time) => alarm.reset(time),
            }
            if Pin::new(&mut alarm).poll(context).is_pending() {
                Engine::local(&alarm.shared).inspect(|engine| engine.tasks.is_at_gate.set(true));
                return Poll::Pending;
            }
        }
    })
}

/// The future of [`sleep`] and [`sleep_until`]. It is never early, and if its loop is gone it never
/// resolves. One that is due already still yields once, so a loop around it starves nothing.
///
/// It is `Send`, so that a future from [`Handle::spawn`](crate::Handle::spawn) can sleep. Polling it
/// on another thread than its loop's panics.
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    shared: Arc<Shared>,
    date: Time,
    alarm: Option<AlarmKey>,
    has_yielded: bool,
    /// What reports call it, and the line that made it.
    name: &'static str,
    origin: Origin,
}

impl Sleep {
    #[track_caller]
    fn new(engine: &Engine, date: Time) -> Self {
        Self {
            shared: engine.shared.clone(),
            date,
            alarm: None,
            has_yielded: false,
            name: "sleep",
            origin: Location::caller(),
        }
    }

    /// Takes effect at the next poll.
    fn reset(&mut self, time: Instant) {
        self.date = self.shared.clock.time_of(time);
    }

    fn remove_alarm(&mut self) {
        let Some(alarm) = self.alarm.take() else { return };
        match Engine::local(&self.shared) {
            Some(engine) => _ = engine.change_registry(|registry| registry.remove_alarm(alarm)),
            None => self.shared.command(Wakeup::Waking, Command::RemoveAlarm(alarm)),
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.remove_alarm();
        let Some(engine) = Engine::local(&self.shared) else {
            let is_gone = self.shared.check_open() == Err(Refusal::LoopGone);
            assert!(is_gone, "a sleep has to be polled on its loop's thread");
            return Poll::Pending;
        };
        let has_yielded = std::mem::replace(&mut self.has_yielded, true);
        if has_yielded && self.shared.clock.has_reached(self.date) {
            return Poll::Ready(());
        }
        let (date, waker) = (self.date, context.waker().clone());
        self.alarm = Some(engine.change_registry(|registry| registry.add_alarm(date, waker)));
        naming_wait(self.name, self.origin, Poll::Pending)
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.remove_alarm();
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").finish_non_exhaustive()
    }
}
