//! Why nothing is held.

use std::fmt;

use crate::Task;

/// Why a runtime cannot be held. Nothing has been patched.
///
/// Its text is one line, and includes that of its cause.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The process has loaded no library that is named like ART's or HotSpot's.
    NoRuntime,
    /// The library has the symbols of neither runtime.
    UnknownRuntime,
    /// HotSpot is not using G1.
    #[non_exhaustive]
    OtherCollector {
        /// The flag that chose another, such as `UseZGC`, if it is a known one.
        flag: Option<&'static str>,
    },
    /// HotSpot's description of its own flags or heap is missing or has an unknown form.
    #[non_exhaustive]
    UnreadableFlags {
        /// The symbol or field that it lacks.
        missing: &'static str,
    },
    /// A task's method or its slot is missing or ambiguous.
    #[non_exhaustive]
    Task {
        /// The task.
        task: Task,
        /// What the search found.
        cause: mainspring_native::Error,
    },
    /// The runtime's exit cannot be hooked, so a hold could block it.
    #[non_exhaustive]
    Exit {
        /// What the search found.
        cause: mainspring_native::Error,
    },
    /// The process is an Android zygote, which waits for its daemons before each fork.
    Zygote,
    /// The hooks of an earlier call are still in.
    AlreadyInstalled,
    /// The library cannot be read, or its memory cannot be patched.
    Native(mainspring_native::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRuntime => f.write_str("unknown runtime: neither ART nor HotSpot is loaded"),
            Self::UnknownRuntime => {
                f.write_str("unknown runtime: the library has no symbol of ART or HotSpot")
            }
            Self::OtherCollector { flag: Some(flag) } => {
                write!(f, "the collector is not G1: the JVM runs with -XX:+{flag}")
            }
            Self::OtherCollector { flag: None } => f.write_str("the collector is not G1"),
            Self::UnreadableFlags { missing } => {
                write!(f, "cannot inspect the collector: HotSpot does not export {missing}")
            }
            Self::Task { task, cause } => write!(f, "cannot hold {task}: {cause}"),
            Self::Exit { cause } => write!(f, "cannot release holds at exit: {cause}"),
            Self::Zygote => f.write_str("this process is a zygote, whose forks a hold would block"),
            Self::AlreadyInstalled => f.write_str("the hooks are installed already"),
            Self::Native(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<mainspring_native::Error> for Error {
    fn from(error: mainspring_native::Error) -> Self {
        Self::Native(error)
    }
}
