//! Joining a loop and an app.

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;

use mainspring::RunLoop;
use winit::application::ApplicationHandler;
use winit::event_loop::EventLoop;

use crate::error::Error;
use crate::handler::Handler;
use crate::state::State;
use crate::waker::Waker;

/// A loop with the state `S`, and an app `A` with the user events `T`, ready to run together.
///
/// Reports name the line that made it as the origin of the app's events and frames.
#[must_use = "an adapter does nothing until it is run"]
pub struct Adapter<'a, S, A, T = ()> {
    main: &'a RunLoop<S>,
    app: &'a mut A,
    state: State<'a, S, A>,
    wake_event: fn() -> T,
    origin: &'static Location<'static>,
}

impl<'a, A> Adapter<'a, A, A> {
    /// Makes the app the loop's state: callbacks get `&mut A`, as winit's events do.
    #[track_caller]
    pub fn new(main: &'a RunLoop<A>, app: &'a mut A) -> Self {
        let (state, origin) = (State::InApp(|app| app), Location::caller());
        Self { main, app, state, wake_event: || (), origin }
    }
}

impl<'a, S, A> Adapter<'a, S, A> {
    /// Keeps the loop's state apart from the app, for a toolkit that hides your code inside its own
    /// handler.
    ///
    /// The loop borrows `state` only between the app's events, so the app may borrow it during any
    /// of them. A borrow that is kept from one event to the next causes a panic.
    #[track_caller]
    pub fn with_state(main: &'a RunLoop<S>, state: &'a RefCell<S>, app: &'a mut A) -> Self {
        let (state, origin) = (State::Shared(state), Location::caller());
        Self { main, app, state, wake_event: || (), origin }
    }

    /// Says how to make the user event that ends winit's sleep. It is needed unless the app's user
    /// events are `()`.
    ///
    /// The app is given these events too, since nothing tells them from its own. So choose one that
    /// it ignores. Events of a type with no size, such as `()`, are counted and held back instead.
    pub fn wake_with<T>(self, wake_event: fn() -> T) -> Adapter<'a, S, A, T> {
        let Self { main, app, state, origin, .. } = self;
        Adapter { main, app, state, wake_event, origin }
    }
}

impl<'a, S: 'static, A: ApplicationHandler<T>, T: Send + 'static> Adapter<'a, S, A, T> {
    /// Runs the app and the loop until either ends. It takes the place of [`EventLoop::run_app`].
    ///
    /// # Errors
    /// As for [`Adapter::into_handler`] and [`Handler::finish`], or [`Error::Winit`].
    pub fn run(self, event_loop: EventLoop<T>) -> Result<(), Error> {
        let mut handler = self.into_handler(&event_loop)?;
        let outcome = event_loop.run_app(&mut handler);
        handler.finish()?;
        Ok(outcome?)
    }

    /// Makes a handler that you give to `event_loop` yourself, as with `pump_app_events`.
    ///
    /// This starts two threads, which sleep until the loop has work, and end with the handler.
    ///
    /// # Errors
    /// [`Error::Loop`], for the reasons of [`RunLoop::on_wake`].
    pub fn into_handler(self, event_loop: &EventLoop<T>) -> Result<Handler<'a, S, A>, Error> {
        let Self { main, app, state, wake_event, origin } = self;
        let sender = || {
            let proxy = event_loop.create_proxy();
            // It fails only once winit has exited.
            move || _ = proxy.send_event(wake_event())
        };
        Ok(Handler::new(main, app, state, Waker::start(main, sender)?, origin))
    }
}

impl<S, A, T> fmt::Debug for Adapter<'_, S, A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter").field("origin", self.origin).finish_non_exhaustive()
    }
}
