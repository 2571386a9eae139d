//! Sending winit a user event when the loop has work, or at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use mainspring::pool::exempt_from_reservation;
use mainspring::{Error, HostWaker, RunLoop};

pub(crate) struct Waker {
    /// Whether an event is on its way. No other is sent meanwhile, so they never pile up.
    is_sent: Arc<AtomicBool>,
    alarm: Arc<Alarm>,
    alarm_thread: Option<JoinHandle<()>>,
    _on_work: HostWaker,
}

impl Waker {
    /// `sender` makes a closure that sends the event, once for each thread.
    pub(crate) fn start<S: 'static, F: Fn() + Send + 'static>(
        main: &RunLoop<S>,
        sender: impl Fn() -> F,
    ) -> Result<Self, Error> {
        let is_sent = Arc::new(AtomicBool::new(false));
        let wake = || {
            let (is_sent, send) = (is_sent.clone(), sender());
            move || {
                if !is_sent.swap(true, Ordering::AcqRel) {
                    send();
                }
            }
        };
        let _on_work = main.on_wake(wake())?;
        let alarm = Arc::new(Alarm::default());
        let alarm_thread = thread::Builder::new().name("mainspring-winit".to_owned()).spawn({
            let (alarm, wake) = (alarm.clone(), wake());
            move || {
                // The loop's work waits for this thread, so it must not queue on the busy cores.
                let _exemption = exempt_from_reservation();
                while alarm.wait() {
                    wake();
                }
            }
        })?;
        Ok(Self { is_sent, alarm, alarm_thread: Some(alarm_thread), _on_work })
    }

    /// Call at each user event. Says whether the loop was woken since the last call.
    pub(crate) fn take_wake(&self) -> bool {
        self.is_sent.swap(false, Ordering::AcqRel)
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.is_sent.load(Ordering::Acquire)
    }

    /// Has the loop woken at this time, in place of any that was set before.
    pub(crate) fn set_alarm(&self, time: Option<Instant>) {
        let mut state = self.alarm.state();
        let before = std::mem::replace(&mut state.time, time);
        // The thread finds a later time when it wakes for the earlier one.
        if time.is_some_and(|time| before.is_none_or(|before| time < before)) {
            self.alarm.changed.notify_one();
        }
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        self.alarm.state().is_ended = true;
        self.alarm.changed.notify_one();
        if let Some(thread) = self.alarm_thread.take() {
            // The panic hook has reported a panic already.
            _ = thread.join();
        }
    }
}

#[derive(Default)]
struct Alarm {
    state: Mutex<AlarmState>,
    changed: Condvar,
}

#[derive(Default)]
struct AlarmState {
    time: Option<Instant>,
    is_ended: bool,
}

impl Alarm {
    /// Blocks until the time that is set, and clears it. Returns false once the alarm has ended.
    fn wait(&self) -> bool {
        let mut state = self.state();
        while !state.is_ended {
            state = match state.time.map(|time| time.saturating_duration_since(Instant::now())) {
                None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
                Some(left) if left.is_zero() => {
                    state.time = None;
                    return true;
                }
                Some(left) => {
                    self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        false
    }

    fn state(&self) -> MutexGuard<'_, AlarmState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
