//! What happens at each of winit's events.
//!
//! The loop normally turns in `about_to_wait`, and winit's control flow carries its deadline. But
//! while a window is dragged or resized on Windows, the system runs a *modal loop* of its own. winit
//! then sends no `about_to_wait` and ignores the control flow, though user events still come. So the
//! loop also turns when it is woken, and an alarm wakes it if winit misses a deadline.

use std::fmt;
use std::panic::Location;
use std::time::{Duration, Instant};

use mainspring::{RunLoop, Turn};
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow};
use winit::window::WindowId;

use crate::error::Error;
use crate::frame_clock::FrameClock;
use crate::scenes::Scenes;
use crate::state::State;
use crate::waker::Waker;
use crate::{control_flow, labels};

/// How long one turn may keep winit from its events.
const BUDGET: Duration = Duration::from_millis(2);

/// The least time from one turn to the next that a user event starts. Windows and X11 deliver user
/// events for as long as there are any, so without a pause they would starve input and redraws.
const PAUSE: Duration = Duration::from_millis(1);

/// How long the loop waits for `about_to_wait`, before it turns at a wake or between two events.
const GRACE: Duration = Duration::from_millis(8);

/// An [`ApplicationHandler`] that passes each event to the app, and turns the loop in between. It
/// comes from [`Adapter::into_handler`](crate::Adapter::into_handler).
#[must_use = "give the handler to winit, and then call `finish`"]
pub struct Handler<'a, S, A> {
    main: &'a RunLoop<S>,
    app: &'a mut A,
    state: State<'a, S, A>,
    origin: &'static Location<'static>,
    waker: Waker,
    scenes: Scenes,
    frames: FrameClock,
    /// The app's own control flow, while winit has one that covers the loop too.
    app_flow: Option<ControlFlow>,
    /// When the last turn ended, and when it said that the loop needs the next.
    turned_at: Instant,
    due: Option<Instant>,
    failure: Option<mainspring::Error>,
}

impl<'a, S: 'static, A> Handler<'a, S, A> {
    pub(crate) fn new(
        main: &'a RunLoop<S>,
        app: &'a mut A,
        state: State<'a, S, A>,
        waker: Waker,
        origin: &'static Location<'static>,
    ) -> Self {
        main.take_stop();
        let now = Instant::now();
        Self {
            main,
            app,
            state,
            origin,
            waker,
            scenes: Scenes::launch(main.stage()),
            frames: FrameClock::new(now),
            app_flow: None,
            turned_at: now,
            due: None,
            failure: None,
        }
    }

    /// Ends the handler, once winit has exited.
    ///
    /// # Errors
    /// [`Error::Loop`], if a [turn](RunLoop::turn) failed. That also made winit exit.
    pub fn finish(self) -> Result<(), Error> {
        self.failure.map_or(Ok(()), |error| Err(error.into()))
    }

    fn call_app(&mut self, label: &'static str, call: impl FnOnce(&mut A)) {
        self.frames.begin_work(Instant::now());
        self.main.record_host_at(self.origin, label, || call(self.app));
        self.frames.end_work(Instant::now());
    }

    fn redraw(&mut self, window: WindowId, draw: impl FnOnce(&mut A)) {
        let allowed = self.frames.begin_frame(window, Instant::now());
        self.main.record_host_frame(self.origin, allowed, || draw(self.app));
        self.frames.end_frame(window, Instant::now());
        self.scenes.end_launch();
    }

    /// Turns the loop, unless winit is exiting. Then `exiting` will see to the rest.
    fn turn(&mut self, event_loop: &ActiveEventLoop) {
        if event_loop.exiting() {
            self.due = None;
            return;
        }
        self.frames.begin_work(Instant::now());
        let turn = self.state.lend(self.app, |state| self.main.turn(state, BUDGET));
        self.turned_at = Instant::now();
        self.frames.end_work(self.turned_at);
        match turn {
            Ok(Turn::Busy) if !self.main.take_stop() => self.due = Some(self.turned_at),
            Ok(Turn::Idle { deadline }) if !self.main.take_stop() => self.due = deadline,
            end => {
                (self.due, self.failure) = (None, end.err());
                event_loop.exit();
            }
        }
    }

    /// Turns outside `about_to_wait`, so the alarm has to bring the next turn.
    fn turn_between_events(&mut self, event_loop: &ActiveEventLoop) {
        let now = Instant::now();
        if now < self.turned_at + PAUSE {
            self.due = Some(now);
        } else {
            self.turn(event_loop);
        }
        self.waker.set_alarm(self.due.map(|due| due.max(self.turned_at + PAUSE)));
    }

    /// winit delivers all pending input before anything else, however long the app takes over it.
    fn turn_if_starved(&mut self, event_loop: &ActiveEventLoop) {
        let now = Instant::now();
        let has_work = self.waker.is_woken() || self.due.is_some_and(|due| due <= now);
        if has_work && now >= self.turned_at + GRACE {
            self.turn_between_events(event_loop);
        }
    }

    /// Runs the messages that are due, even if some of them fail.
    fn drain(&mut self) {
        self.main.quit_safely();
        loop {
            let turn = self.state.lend(self.app, |state| self.main.turn(state, BUDGET));
            let is_work_left = matches!(turn, Ok(Turn::Busy) | Err(mainspring::Error::Failed(_)));
            self.failure = self.failure.take().or(turn.err());
            if !is_work_left || !self.main.is_quitting() {
                return;
            }
        }
    }

    /// Gives winit the app's own control flow back, and returns it if winit had another.
    fn restore_app_flow(&mut self, event_loop: &ActiveEventLoop) -> Option<ControlFlow> {
        self.app_flow.take().inspect(|&flow| event_loop.set_control_flow(flow))
    }
}

impl<S: 'static, A: ApplicationHandler<T>, T: 'static> ApplicationHandler<T> for Handler<'_, S, A> {
    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        let cause = match self.restore_app_flow(event_loop) {
            Some(flow) => control_flow::cause_for(flow, cause, Instant::now()),
            None => cause,
        };
        self.call_app("new_events", |app| app.new_events(event_loop, cause));
    }

    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let rates = event_loop.available_monitors().filter_map(|it| it.refresh_rate_millihertz());
        self.frames.set_refresh_rates(rates);
        self.call_app("resumed", |app| app.resumed(event_loop));
        // Setting up windows and graphics is the launch, and makes no frame late.
        self.frames.restart(Instant::now());
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, event: T) {
        let is_woken = self.waker.take_wake();
        // Values with no size are all alike, so any one of them can stand for the waker's.
        if !(is_woken && size_of::<T>() == 0) {
            self.call_app("user_event", |app| app.user_event(event_loop, event));
        }
        if is_woken {
            self.turn_between_events(event_loop);
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, window: WindowId, event: WindowEvent) {
        if let WindowEvent::RedrawRequested = event {
            self.redraw(window, |app| app.window_event(event_loop, window, event));
        } else {
            self.scenes.observe(&event);
            self.call_app(labels::of(&event), |app| app.window_event(event_loop, window, event));
        }
        self.turn_if_starved(event_loop);
    }

    fn device_event(&mut self, event_loop: &ActiveEventLoop, device: DeviceId, event: DeviceEvent) {
        self.call_app("device_event", |app| app.device_event(event_loop, device, event));
        self.turn_if_starved(event_loop);
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        self.restore_app_flow(event_loop);
        // Any redraw that was requested before now has been delivered.
        self.frames.begin_round(Instant::now());
        // The loop goes first, so that the app can act on what its callbacks have changed.
        self.turn(event_loop);
        self.waker.set_alarm(self.due.and_then(|due| due.checked_add(GRACE)));
        self.call_app("about_to_wait", |app| app.about_to_wait(event_loop));

        // On Windows, winit goes to sleep before it looks for an exit.
        let due = if event_loop.exiting() { Some(Instant::now()) } else { self.due };
        let app_flow = event_loop.control_flow();
        if let Some(flow) = due.and_then(|due| control_flow::shortened(app_flow, due)) {
            event_loop.set_control_flow(flow);
            self.app_flow = Some(app_flow);
        }
    }

    fn suspended(&mut self, event_loop: &ActiveEventLoop) {
        self.call_app("suspended", |app| app.suspended(event_loop));
    }

    fn memory_warning(&mut self, event_loop: &ActiveEventLoop) {
        self.call_app("memory_warning", |app| app.memory_warning(event_loop));
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.restore_app_flow(event_loop);
        self.call_app("exiting", |app| app.exiting(event_loop));
        // Here and not in `finish`, since on macOS the process may end without returning from winit.
        self.drain();
    }
}

impl<S, A> fmt::Debug for Handler<'_, S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").field("origin", self.origin).finish_non_exhaustive()
    }
}
