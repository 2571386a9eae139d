//! Sampling on Linux. Imports point down this list.
//!
//! | Module | Job |
//! |---|---|
//! | `sampler` | One tick's work |
//! | `masking` | Whether the timer's signal would stay pending |
//! | `timer` | Stacks of a running thread of this process, from a CPU timer's signal |
//! | `peers` | The other threads and processes: who had the cores, and who ended a wait |
//! | `describe`, `descriptor` | A blocked system call, in words |
//! | `unwind` | From a copy of a stack to addresses |
//! | `module` | A loaded file's unwind tables, and the names of its addresses |
//! | `symbols`, `debug_info`, `perf_map` | Where those names come from |
//! | `frame_pointer` | The register that `/proc` leaves out, from a function's machine code |
//! | `elf`, `thread`, `system` | Mapped files, files of `/proc`, and system calls |

mod debug_info;
mod describe;
mod descriptor;
mod elf;
mod frame_pointer;
mod masking;
mod module;
mod peers;
mod perf_map;
mod sampler;
mod symbols;
mod system;
mod thread;
mod timer;
mod unwind;

pub use sampler::Sampler;
pub use thread::{Syscall, Thread, ThreadState};
pub use timer::check_cpu_timers;
pub use unwind::Registers;
