//! The public types. They erase the state's type, so that the layers below are compiled once and
//! handles need not name it.

pub(crate) mod barrier;
pub(crate) mod handle;
pub(crate) mod handler;
pub(crate) mod host;
pub(crate) mod items;
mod latest;
pub(crate) mod loop_thread;
pub mod pool;
pub(crate) mod poster;
#[cfg(unix)]
pub mod process;
pub mod record;
pub(crate) mod run_loop;
pub(crate) mod sender;
mod sender_state;
pub(crate) mod sim_clock;
pub mod task;
