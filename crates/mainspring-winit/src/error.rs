//! What can go wrong.

use std::fmt;

use winit::error::EventLoopError;

/// Why an app and its loop could not start, or ended early.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The loop's error. After [`RunLoop::fail`](mainspring::RunLoop::fail) it is
    /// [`Failed`](mainspring::Error::Failed).
    Loop(mainspring::Error),
    /// winit's error.
    Winit(EventLoopError),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loop(error) => error.fmt(f),
            Self::Winit(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Loop(error) => error.source(),
            Self::Winit(error) => error.source(),
        }
    }
}

impl From<mainspring::Error> for Error {
    fn from(error: mainspring::Error) -> Self {
        Self::Loop(error)
    }
}

impl From<EventLoopError> for Error {
    fn from(error: EventLoopError) -> Self {
        Self::Winit(error)
    }
}
