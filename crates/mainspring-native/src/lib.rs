//! Finds the hidden symbols of ELF files and loaded libraries, and hooks C++ virtual methods.
//!
//! An [`ElfFile`] gives the [`Symbol`]s of a file for x86 or Arm, and the vtable [`Slot`] that
//! holds a method. That works on every system, and runs none of the file's code.
//!
//! On Linux and Android, a `Library` is such a file that this process has loaded, and a `Hook`
//! takes the place of a method in one of its slots. Nothing here reaches into another process.
//!
//! ```
//! # #[cfg(target_os = "linux")] {
//! use mainspring_native::Library;
//!
//! #[unsafe(no_mangle)]
//! extern "C" fn not_exported() {}
//!
//! let program = Library::containing(not_exported as *const _)?;
//! let symbol = program.file().find("not_exported")?;
//! assert_eq!(program.address(&symbol)?.as_ptr(), not_exported as *mut _);
//! # }
//! # Ok::<(), mainspring_native::Error>(())
//! ```

mod demangle;
mod elf;
mod error;
mod file;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod process;
mod symbol;
mod vtable;

pub use demangle::demangled;
pub use elf::Machine;
pub use error::Error;
pub use file::ElfFile;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use process::{Function, Hook, Hooks, Library, Patch};
pub use symbol::{Symbol, SymbolKind, Table};
pub use vtable::{Slot, Word};
