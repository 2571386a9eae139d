//! Watching on Linux. Imports point down this list.
//!
//! | Module | Job |
//! |---|---|
//! | `start` | Forking the watcher, and becoming the program |
//! | `watcher` | The watcher's own loop, and which processes it follows |
//! | `process` | One main thread: when to stop it, and what each stop or look proves |
//! | `timeline` | From those proofs to a launch and stalls |
//! | `loops` | Which waits are the loop's own |
//! | `timer`, `breakpoints` | What stops a thread that runs, and one that comes back to its loop |
//! | `inject` | Making the thread call something |
//! | `repair`, `remainder` | Undoing what a stop does to a call, and what is left of that call |
//! | `calls` | What a system call waits on, and whether it may be interrupted |
//! | `ptrace`, `procfs` | System calls, and files of `/proc` |

mod breakpoints;
mod calls;
mod inject;
mod loops;
mod process;
mod procfs;
mod ptrace;
mod remainder;
mod repair;
mod start;
mod timeline;
mod timer;
mod watcher;

pub use start::{exec, start_watcher};
pub use watcher::Watcher;
