//! The log: its bytes stay in a file, and only the position of each line is kept in memory.

mod index;
mod input;
pub mod reader;
mod sample;
mod watch;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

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
        if end == span.end {
            bytes.pop_if(|byte| *byte == b'\r');
        }
        Ok(bytes)
    }
}

#[cfg(test)]
impl Log {
    /// A log of `bytes`, wholly indexed.
    pub fn of(bytes: &[u8]) -> Self {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(bytes, 0).unwrap();
        let mut log = Self::new(Arc::new(file));
        log.index.append(index::Chunk::scan(bytes, 0));
        log
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_without_its_ending() {
        let log = Log::of(b"unix\ndos\r\nlast");
        let lines = [0, 1, 2].map(|line| log.read(line, 0..100).unwrap());
        assert_eq!(lines, [&b"unix"[..], b"dos", b"last"]);
    }

    #[test]
    fn a_part_never_reaches_into_the_next_line() {
        let log = Log::of(b"ab\rcd\nnext\n");
        assert_eq!(log.read(0, 1..3).unwrap(), b"b\r");
        assert_eq!(log.read(0, 4..9).unwrap(), b"d");
        assert_eq!(log.read(0, 7..9).unwrap(), b"");
    }

    #[test]
    fn a_truncated_file_gives_what_is_left() {
        let log = Log::of(b"first\nsecond\n");
        log.file.set_len(3).unwrap();
        assert_eq!(log.read(0, 0..100).unwrap(), b"fir");
        assert_eq!(log.read(1, 0..100).unwrap(), b"");
    }
}
