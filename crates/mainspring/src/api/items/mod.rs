//! The guards of what can be registered with a loop, each with the `RunLoop` method that makes it.

mod deferred;
pub(crate) mod delivery;
mod descriptor;
mod frames;
mod idle;
mod observer;
pub(crate) mod registration;
mod source;
mod timer;
#[cfg(all(unix, feature = "unix-signals"))]
mod unix_signals;

pub use deferred::{Deferred, Slice};
pub use descriptor::{Descriptor, Ready};
pub use frames::{Frame, FrameRequester, Frames, Hz};
pub use idle::IdleHandler;
pub use observer::Observer;
pub use source::Source;
pub use timer::Timer;
#[cfg(all(unix, feature = "unix-signals"))]
pub use unix_signals::UnixSignals;
