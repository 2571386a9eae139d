//! Searching: an offload finds the matching lines, and the main thread moves between them.

mod hits;
mod pattern;
mod scanner;
mod searcher;

use std::io;
use std::sync::{Arc, mpsc};

use mainspring::RunLoop;
use mainspring::pool::{Offload, Streamed};
use mainspring_heap::drop_later;

pub use self::hits::{Hits, Seek};
pub use self::pattern::{Pattern, Syntax};
pub use self::searcher::Batch;
use self::searcher::Searcher;
use crate::log::{BACKLOG, Log};

/// A running search. Dropping it cancels it.
pub struct Search {
    pub pattern: Pattern,
    pub hits: Hits,
    growth: mpsc::Sender<u64>,
    /// Its pending batches go with it, so the hits of an old search can never reach a new one.
    pub offload: Offload,
}

impl Search {
    /// Starts to search `log`. It ends by itself only with an error.
    pub fn start<S: 'static>(
        main: &RunLoop<S>,
        log: &Log,
        pattern: Pattern,
        on_batches: impl FnMut(&mut S, &RunLoop<S>, Streamed<Batch, io::Result<()>>) + 'static,
    ) -> Self {
        let (growth, grown) = mpsc::channel();
        let searcher = Searcher::new(Arc::clone(&log.file), pattern.clone(), grown);
        let offload = main.offload_stream(BACKLOG, |outlet| searcher.run(outlet), on_batches);
        let search = Self { pattern, hits: Hits::default(), growth, offload };
        search.extend_to(log.index.bytes());
        search
    }

    /// Cancels the search, and leaves its hits, which may be millions, for the heap daemon to free.
    pub fn end(self) -> Pattern {
        drop_later(self.hits);
        self.pattern
    }

    /// Lets the search go on to `indexed` bytes.
    pub fn extend_to(&self, indexed: u64) {
        // A searcher that is gone has sent its error.
        let _ = self.growth.send(indexed);
    }
}
