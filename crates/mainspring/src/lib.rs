//! An event loop that keeps the main thread on time: Android's Handler and Apple's CFRunLoop in one
//! engine.
//!
//! A [`RunLoop`] lends your state to each callback as `&mut S`, so the state needs no `RefCell` and
//! need not be `Send`. Whatever you register returns a guard, and dropping the guard ends it.
//!
//! ```
//! use mainspring::{Hz, RunLoop};
//!
//! let main = RunLoop::<Vec<String>>::new()?;
//! let frames = main.frames(Hz(60), |lines, main, _| {
//!     println!("{} lines", lines.len());
//!     main.quit();
//! })?;
//! let sender = main.handler(move |lines, _, line| { lines.push(line); frames.request() }).detach();
//! let worker = sender.clone();
//! std::thread::spawn(move || worker.send("hello".to_owned()));
//! main.run(&mut Vec::new())?;
//! # Ok::<(), mainspring::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | run a closure on the loop | [`RunLoop::post`], or from another thread a [`Poster`] or a [`Handle`] |
//! | send typed messages, debounce, throttle, push back | a [`Handler`] and its [`Sender`] |
//! | draw when something changed | [`Frames`] |
//! | do something at a time, or regularly | a [`Timer`] |
//! | serve a socket, a pipe or a terminal | a [`Descriptor`] |
//! | merge many notifications into one call | a [`Signal`] and a [`Source`] |
//! | hold work back for a while | a [`Barrier`], or a nested run in a private [`Mode`] |
//! | work in the gaps, or before each sleep | an [`IdleHandler`] or an [`Observer`] |
//! | keep background work out of a launch or a scroll | a [`Scene`], and a [`Gate`] or a [`Deferred`] job |
//! | run work off the main thread | [`RunLoop::offload`] and the [`pool`] module |
//! | keep other threads off the loop's core | [`RunLoop::reserve_core`] |
//! | run a child process | `RunLoop::spawn_child`, on Unix |
//! | run futures | [`RunLoop::spawn`] and the [`task`] module |
//! | live inside winit, tokio or GLib | the crates `mainspring-winit`, `mainspring-tokio` and `mainspring-glib` |
//! | live inside any other event loop | [`RunLoop::turn`] |
//! | run a loop in the background | a [`LoopThread`] |
//! | learn why a frame was late, or what is stuck | the [`record`] module |
//! | test an hour in milliseconds | a [`SimClock`] |
//!
//! The default feature, `tokio`, makes tokio's futures yield on the loop, and adds
//! `RunLoop::use_tokio`. The `unix-signals` feature adds `RunLoop::unix_signals`, and the `tracing`
//! feature `RunLoop::tracing_spans`.

// The layers, each of which imports only from those listed after it.
mod api;

mod pass;

mod engine;

mod state;

mod queue;

mod shared;

mod workers;

mod ring;

mod storage;

mod backend;

mod base;

pub use api::barrier::Barrier;
pub use api::handle::Handle;
pub use api::handler::{Handler, HandlerBuilder};
pub use api::host::HostWaker;
#[cfg(all(unix, feature = "unix-signals"))]
pub use api::items::UnixSignals;
pub use api::items::{
    Deferred, Descriptor, Frame, FrameRequester, Frames, Hz, IdleHandler, Observer, Ready, Slice,
    Source, Timer,
};
pub use api::loop_thread::LoopThread;
pub use api::poster::Poster;
#[cfg(unix)]
pub use api::process;
pub use api::run_loop::RunLoop;
pub use api::sender::Sender;
pub use api::sim_clock::SimClock;
pub use api::{pool, record, task};
pub use base::{
    Activity, DescriptorError, Error, Interest, MAX_NESTED_RUNS, Mode, Modes, Outcome, Refusal,
    Run, SendError, Turn, When,
};
pub use mainspring_scene::{self as scene, Gate, Release, Scene, Stage};
pub use shared::Signal;
pub use storage::Ticket;
