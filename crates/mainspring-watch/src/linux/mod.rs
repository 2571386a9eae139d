//! Watching on Linux. Imports point down this list.
//!
//! | Module | Job |
//! |---|---|
//! | `start` | Forking the watcher, and becoming the program |
//! | `watcher` | The watcher's own loop, and which processes it follows |
//! | `process` | One main thread: when to stop it, and what each stop or look proves |
//! | `timeline` | From those proofs to a launch and stalls |
//! | `loops` | Which waits are the loop's own |
//! | `repair`, `inject` | Undoing what a stop does to a call, and making the thread call something |
//! | `calls` | What a system call waits on, and whether it may be interrupted |
//! | `ptrace`, `procfs` | System calls, and files of `/proc` |

mod calls;
mod inject;
mod loops;
mod process;
mod procfs;
mod ptrace;
mod repair;
mod start;
mod timeline;
mod watcher;

pub use start::{exec, start_watcher};
pub use watcher::Watcher;
