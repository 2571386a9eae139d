//! Runs a [Mainspring](mainspring) loop inside winit, around an [`ApplicationHandler`] that stays as
//! it is.
//!
//! The loop's messages, timers, futures and pool then work on the window's thread, and none of them
//! forces a repaint. Each event is recorded and watched as a callback, and each redraw as a frame.
//!
//! ```no_run
//! use mainspring::RunLoop;
//! use mainspring_winit::Adapter;
//! use std::time::Duration;
//! use winit::event_loop::EventLoop;
//! # use winit::{event::WindowEvent, event_loop::ActiveEventLoop, window::WindowId};
//! # #[derive(Default)]
//! # struct App { seconds: u32 }
//! # impl winit::application::ApplicationHandler for App {
//! #     fn resumed(&mut self, _: &ActiveEventLoop) {}
//! #     fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, _: WindowEvent) {}
//! # }
//!
//! let main = RunLoop::<App>::new()?;
//! let _clock = main.repeating_timer(Duration::from_secs(1), |app, _, _| app.seconds += 1)?;
//!
//! Adapter::new(&main, &mut App::default()).run(EventLoop::new()?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Your app | Use |
//! |---|---|
//! | is your own type, which the loop's callbacks can be lent | [`Adapter::new`] |
//! | belongs to a toolkit, as eframe's does | [`Adapter::with_state`] |
//! | has user events other than `()` | [`Adapter::wake_with`], and for eframe [`eframe_wake!`] |
//! | pumps winit's events itself | [`Adapter::into_handler`] |
//!
//! - **Scenes.** The launch, and scrolling, dragging and resizing, each open a
//!   [scene](mainspring::Scene), which background work keeps out of.
//! - **Sleep.** While neither the app nor the loop has work, no thread wakes. The app keeps its own
//!   [`ControlFlow`](winit::event_loop::ControlFlow), and never sees the loop's.
//! - **The end.** When the loop quits, stops or [fails](mainspring::RunLoop::fail), winit exits. When winit
//!   exits, the loop [runs the messages that are due](mainspring::RunLoop::quit_safely) and quits.
//!
//! [`ApplicationHandler`]: winit::application::ApplicationHandler

#![forbid(unsafe_code)]

mod adapter;
mod control_flow;
mod error;
mod frame_clock;
mod handler;
mod labels;
mod scenes;
mod state;
mod waker;

pub use adapter::Adapter;
pub use error::Error;
pub use handler::Handler;

/// The argument of [`Adapter::wake_with`] for eframe: it makes an event that eframe ignores.
///
/// This is a macro so that it uses your own version of eframe, on which this crate does not depend.
#[macro_export]
macro_rules! eframe_wake {
    () => {
        || ::eframe::UserEvent::RequestRepaint {
            viewport_id: ::eframe::egui::ViewportId::ROOT,
            when: ::std::time::Instant::now(),
            // eframe drops a request that names neither its latest pass nor the one before.
            cumulative_pass_nr: u64::MAX / 2,
        }
    };
}
