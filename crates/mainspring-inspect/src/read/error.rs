//! Why a file could not be read as a trace.

use std::{fmt, io};

use crate::format::VERSION;

/// Shows as a sentence that names the file and the cause.
#[derive(Debug)]
pub struct ReadError(String);

impl ReadError {
    /// `error` is the parser's, if it failed, and `version` the file's, if it got that far.
    pub(super) fn new(name: &str, error: Option<serde_json::Error>, version: Option<u64>) -> Self {
        let foreign = "is not a Mainspring trace";
        Self(match (error, version) {
            (None, _) => format!("{name} {foreign}: it has no trace events"),
            (Some(error), _) if error.is_io() => {
                format!("cannot read {name}: {}", io::Error::from(error))
            }
            (Some(error), None) if error.is_eof() && (error.line(), error.column()) == (1, 0) => {
                format!("{name} is empty")
            }
            (Some(error), _) if error.is_eof() => {
                format!("{name} is truncated: it breaks off at line {}", error.line())
            }
            (Some(_), Some(version)) if version > VERSION => {
                format!(
                    "{name} has format version {version}, and this release reads up to {VERSION}"
                )
            }
            (Some(error), Some(_)) => format!("{name} is damaged: {error}"),
            (Some(error), None) if error.is_syntax() => {
                format!("{name} {foreign}: it is not JSON ({error})")
            }
            (Some(error), None) => format!("{name} {foreign}: {error}"),
        })
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ReadError {}
