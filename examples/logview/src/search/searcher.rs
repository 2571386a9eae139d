//! The offload that searches a log a chunk at a time, keeping up as it grows.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use mainspring::pool::Outlet;

use super::Pattern;
use super::scanner::Scanner;
use crate::log::CHUNK;

/// What the searcher found in one chunk.
#[derive(Debug)]
pub struct Batch {
    /// The hits in lines that have ended.
    pub hits: Vec<u64>,
    /// The hit in a last line that has no newline yet. It holds only until the next batch.
    pub open_hit: Option<u64>,
    /// How many bytes of the log have been searched.
    pub searched: u64,
}

/// One search.
pub struct Searcher {
    file: Arc<File>,
    scanner: Scanner,
    /// It never runs ahead of the index, so every hit has a line number.
    indexed: u64,
    growth: Receiver<u64>,
    buffer: Vec<u8>,
}

impl Searcher {
    /// Searches as far into `file` as `growth` says it is indexed, until that channel closes.
    pub fn new(file: Arc<File>, pattern: Pattern, growth: Receiver<u64>) -> Self {
        Self { file, scanner: Scanner::new(pattern), indexed: 0, growth, buffer: vec![0; CHUNK] }
    }

    /// Sends a batch for each chunk, and waits while none is left, until the search is dropped.
    pub fn run(mut self, outlet: &mut Outlet<'_, Batch>) -> io::Result<()> {
        loop {
            while self.scanner.offset() == self.indexed {
                let Ok(indexed) = outlet.wait(|| self.growth.recv()) else { return Ok(()) };
                self.indexed = indexed;
            }
            self.indexed = self.growth.try_iter().last().unwrap_or(self.indexed);
            if outlet.send(self.search_chunk()?).is_err() {
                return Ok(());
            }
        }
    }

    fn search_chunk(&mut self) -> io::Result<Batch> {
        let offset = self.scanner.offset();
        let chunk = &mut self.buffer[..(self.indexed - offset).min(CHUNK as u64) as usize];
        self.file.read_exact_at(chunk, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the file was truncated"),
            _ => error,
        })?;
        let hits = self.scanner.feed(chunk);
        let searched = self.scanner.offset();
        let open_hit = if searched == self.indexed { self.scanner.open_hit() } else { None };
        Ok(Batch { hits, open_hit, searched })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::log::Log;
    use crate::search::Syntax;

    #[test]
    fn a_file_that_shrinks_is_an_error() {
        let (_, grown) = mpsc::channel();
        let pattern = Pattern::new(b"x", Syntax::Plain).unwrap();
        let mut searcher = Searcher::new(Log::of(b"short").file, pattern, grown);
        searcher.indexed = 100;
        assert_eq!(searcher.search_chunk().unwrap_err().to_string(), "the file was truncated");
    }
}
