//! Sampling on Linux. Imports point down this list.
//!
//! | Module | Job |
//! |---|---|
//! | `sampler` | One tick's work |
//! | `timer` | Stacks of a running thread of this process, from a CPU timer's signal |
//! | `peers` | The other threads and processes: who had the cores, and who ended a wait |
//! | `describe`, `descriptor` | A blocked system call, in words |
//! | `unwind`, `module`, `perf_map` | From a copy of a stack to addresses, and from those to names |
//! | `frame_pointer` | The register that `/proc` leaves out, from a function's machine code |
//! | `thread`, `system` | Files of `/proc`, and system calls |

mod describe;
mod descriptor;
#[cfg(target_arch = "x86_64")]
mod frame_pointer;
mod module;
mod peers;
mod perf_map;
mod sampler;
mod system;
mod thread;
mod timer;
mod unwind;

pub use sampler::Sampler;
pub use thread::{Syscall, Thread, ThreadState};
pub use timer::check_cpu_timers;
pub use unwind::Registers;
