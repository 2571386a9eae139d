//! Why a program cannot be inspected.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::protocol::FOLDER_VARIABLE;

/// Why an [`Inspector`](crate::Inspector) could not start, or expose an object.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The system refused something that the socket needs.
    #[non_exhaustive]
    Io {
        /// The folder, or the file in it.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The folder of sockets is a link, is another user's, or is open to other users.
    #[non_exhaustive]
    NotPrivate {
        /// The folder.
        path: PathBuf,
        /// Which of those it is, in words.
        problem: String,
    },
    /// The socket's path is longer than the system allows, which is about 100 bytes.
    #[non_exhaustive]
    PathTooLong {
        /// The socket.
        path: PathBuf,
    },
    /// A live process with the same id, in another container say, serves in this folder.
    #[non_exhaustive]
    InUse {
        /// The socket.
        path: PathBuf,
    },
    /// The loop could not start a recorder.
    #[non_exhaustive]
    Recorder {
        /// The loop's error.
        source: mainspring::Error,
    },
    /// The process already exposes an object under this name.
    #[non_exhaustive]
    NameTaken {
        /// The name.
        name: String,
    },
    /// The object's type has no class.
    #[non_exhaustive]
    NotReflected {
        /// The object's name.
        name: String,
        /// The registry's error.
        source: mainspring_reflect::Error,
    },
}

impl Error {
    pub(crate) fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        |source| Self::Io { path: path.to_owned(), source: source.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io { path, source } => write!(f, "the inspector cannot use {path:?}: {source}"),
            Self::NotPrivate { path, problem } => write!(
                f,
                "the inspector's folder {path:?} {problem}; mend that, or name another in {FOLDER_VARIABLE}"
            ),
            Self::PathTooLong { path } => write!(
                f,
                "{path:?} is too long for a socket's path; name a shorter folder in {FOLDER_VARIABLE}"
            ),
            Self::InUse { path } => write!(
                f,
                "another process with this id serves {path:?}; name another folder in {FOLDER_VARIABLE}"
            ),
            Self::Recorder { source } => write!(f, "the inspector cannot record: {source}"),
            Self::NameTaken { name } => write!(f, "an object named {name:?} is exposed already"),
            Self::NotReflected { name, source } => write!(f, "cannot expose {name:?}: {source}"),
        }
    }
}

impl std::error::Error for Error {}
