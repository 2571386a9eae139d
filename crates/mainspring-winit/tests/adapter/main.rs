//! Runs apps under the adapter, in a real winit.
//!
//! macOS is left out, since its winit runs only on the main thread and no test does.

#![cfg(any(target_os = "linux", windows))]

mod app;
mod ending;
mod modal_loop;
mod process;
mod recording;
mod waking;
#[cfg(target_os = "linux")]
mod xvfb;
