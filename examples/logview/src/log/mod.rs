//! The log: its bytes stay in a file, and only the position of each line is kept in memory.

mod decode;
mod follow;
mod index;
mod input;
pub mod reader;
mod sample;
#[cfg(test)]
mod tests;
mod watch;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::Context;

pub use self::follow::Restart;
pub use self::index::LineIndex;
pub use self::input::Input;

/// How many bytes an offload reads before it reports, and looks whether it is still wanted.
pub const CHUNK: usize = 256 * 1024;

/// How many chunks an offload may be ahead of the main thread.
pub const BACKLOG: usize = 16;

/// The part of a log that has been indexed so far.
pub struct Log {
    pub file: Arc<File>,
    pub index: LineIndex,
}

impl Log {
    pub fn new(file: Arc<File>) -> Self {
        Self { file, index: LineIndex::default() }
    }

    /// Reads the bytes of `line` that lie in `part`, which counts from the start of the line.
    pub fn read(&self, line: usize, part: Range<u64>) -> io::Result<Vec<u8>> {
        let span = self.index.span(line);
        let [start, end] = [part.start, part.end].map(|at| span.end.min(span.start + at));
        let mut bytes = vec![0; (end - start) as usize];
        // The read is short if the file was truncated and the reader has yet to notice.
        let read = self.file.read_at(&mut bytes, start)?;
        bytes.truncate(read);
        Ok(bytes)
    }
}

/// For a log that cannot be read in place.
fn temporary_file() -> anyhow::Result<Arc<File>> {
    Ok(tempfile::tempfile().context("cannot create a temporary file (see TMPDIR)")?.into())
}
