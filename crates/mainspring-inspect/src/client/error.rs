//! Why a question has no answer.

use std::{fmt, io};

use crate::error::Error;
use crate::protocol::{Failure, FailureKind};

#[derive(Debug)]
pub enum ClientError {
    /// The folder of sockets cannot be used.
    Folder(Error),
    /// The request was not taken, or failed.
    Declined(Failure),
    /// The program with this id has ended, or has dropped its inspector.
    Gone(u32),
    /// The program cannot be reached, is silent, or sent nonsense. The text says which.
    NoAnswer(String),
    /// The trace could not be written.
    Write(io::Error),
}

impl ClientError {
    /// The form that an error has in every command's JSON.
    pub fn to_failure(&self) -> Failure {
        match self {
            Self::Declined(failure) => failure.clone(),
            _ => Failure::new(FailureKind::NoAnswer, self),
        }
    }
}

impl From<Error> for ClientError {
    fn from(error: Error) -> Self {
        Self::Folder(error)
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(error) => error.fmt(f),
            Self::Declined(Failure { message, .. }) | Self::NoAnswer(message) => {
                f.write_str(message)
            }
            Self::Gone(pid) => write!(f, "program {pid} has ended"),
            Self::Write(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ClientError {}
