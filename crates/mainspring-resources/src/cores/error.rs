//! Why no core can be reserved.

use std::{error, fmt, io};

/// Why no core was reserved. Nothing has been changed.
#[derive(Debug)]
#[non_exhaustive]
pub enum ReserveError {
    /// The system is neither Linux nor Android.
    Unsupported,
    /// The thread may run on only one core.
    OneCore,
    /// The system refused a step.
    #[non_exhaustive]
    System {
        /// The step, in words.
        step: &'static str,
        /// The system's answer.
        error: io::Error,
    },
}

impl fmt::Display for ReserveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("no core can be reserved: ")?;
        match self {
            Self::Unsupported => f.write_str("that needs Linux or Android"),
            Self::OneCore => f.write_str("the thread may run on only one core"),
            Self::System { step, error } => write!(f, "cannot {step}: {error}"),
        }
    }
}

impl error::Error for ReserveError {}

impl From<ReserveError> for io::Error {
    fn from(error: ReserveError) -> Self {
        match &error {
            ReserveError::System { error: cause, .. } => Self::new(cause.kind(), error),
            _ => Self::new(io::ErrorKind::Unsupported, error),
        }
    }
}
