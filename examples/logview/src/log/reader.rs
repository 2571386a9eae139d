//! The offload that reads a log a chunk at a time, and then follows it.

use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use anyhow::{Context, Result};
use mainspring::pool::Outlet;

use super::CHUNK;
use super::index::Chunk;
use super::input::Feed;
use super::watch::Watch;

/// How many of the bytes last read are compared with the file, to see whether it was rewritten.
const TAIL: usize = 1024;

/// What the reader tells the viewer.
#[derive(Debug)]
pub enum Update {
    /// More of the log, whose whole `size` is known unless it is a stream.
    Grew { chunk: Chunk, size: Option<u64> },
    /// Everything there is has been read. A watched file may grow again.
    CaughtUp,
    /// The lines read so far are gone, and the log starts again in `file`.
    Restarted { file: Arc<File>, cause: Restart },
    /// The reader has given up.
    Failed(anyhow::Error),
}

/// Why a log started again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Restart {
    Truncated,
    Rotated,
}

/// The updates of one log. `next` reads at most one chunk, and waits while there is no news.
pub struct Reader {
    file: Arc<File>,
    stream: Option<Box<dyn Read + Send>>,
    watch: Option<Watch>,
    state: State,
    offset: u64,
    /// The bytes just before `offset`, as they were when read.
    tail: Vec<u8>,
    buffer: Vec<u8>,
}

enum State {
    Reading,
    CaughtUp,
    Failed,
}

impl Reader {
    pub fn new(file: Arc<File>, feed: Feed) -> Self {
        let (stream, watch) = match feed {
            Feed::Complete => (None, None),
            Feed::Path(path) => (None, Some(Watch::new(path))),
            Feed::Stream(stream) => (Some(stream), None),
        };
        let (tail, buffer) = (Vec::new(), vec![0; CHUNK]);
        Self { file, stream, watch, state: State::Reading, offset: 0, tail, buffer }
    }

    /// Sends each update, until there is none or nobody wants it.
    pub fn run(mut self, outlet: &mut Outlet<'_, Update>) {
        loop {
            let may_wait = self.stream.is_some() || matches!(self.state, State::CaughtUp);
            let next = if may_wait { outlet.wait(|| self.next()) } else { self.next() };
            if next.is_none_or(|update| outlet.send(update).is_err()) {
                return;
            }
        }
    }

    fn step(&mut self) -> Result<Option<Update>> {
        loop {
            match (&self.state, &mut self.watch) {
                (State::Reading, _) => {}
                (State::CaughtUp, Some(watch)) => watch.wait(),
                (State::CaughtUp, None) | (State::Failed, _) => return Ok(None),
            }
            if self.was_truncated()? {
                return Ok(Some(self.restart(Arc::clone(&self.file), Restart::Truncated)));
            }
            if let Some(grew) = self.read_chunk()? {
                self.state = State::Reading;
                return Ok(Some(grew));
            }
            if let Some(successor) = self.successor()? {
                return Ok(Some(self.restart(successor, Restart::Rotated)));
            }
            if let State::Reading = mem::replace(&mut self.state, State::CaughtUp) {
                return Ok(Some(Update::CaughtUp));
            }
        }
    }

    fn read_chunk(&mut self) -> Result<Option<Update>> {
        let (read, size) = match &mut self.stream {
            Some(stream) => {
                let read = read_uninterrupted(stream, &mut self.buffer)?;
                let spooled = self.file.write_all_at(&self.buffer[..read], self.offset);
                spooled.context("cannot write to a temporary file (see TMPDIR)")?;
                (read, None)
            }
            None => {
                let read = self.file.read_at(&mut self.buffer, self.offset)?;
                (read, Some(self.file.metadata()?.len()))
            }
        };
        if read == 0 {
            return Ok(None);
        }
        let bytes = &self.buffer[..read];
        let chunk = Chunk::scan(bytes, self.offset);
        self.offset += read as u64;
        self.tail.extend(&bytes[read.saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        Ok(Some(Update::Grew { chunk, size }))
    }

    /// The size alone would miss a file that has already grown back.
    fn was_truncated(&mut self) -> io::Result<bool> {
        if self.watch.is_none() {
            return Ok(false);
        }
        let now = &mut self.buffer[..self.tail.len()];
        let read = self.file.read_at(now, self.offset - self.tail.len() as u64)?;
        // Files in /proc claim to be empty and differ at every read: they would never settle.
        let is_synthetic = || self.file.metadata().map(|file| read > 0 && file.len() == 0);
        Ok(now[..read] != self.tail && !is_synthetic()?)
    }

    /// The file that has taken this one's place at the watched path.
    fn successor(&mut self) -> io::Result<Option<Arc<File>>> {
        let Some(watch) = &mut self.watch else { return Ok(None) };
        let ours = self.file.metadata()?;
        let theirs = watch.path().metadata().ok().filter(|theirs| theirs.is_file());
        if theirs.as_ref().is_some_and(|it| (it.dev(), it.ino()) == (ours.dev(), ours.ino())) {
            return Ok(None);
        }
        watch.forget_file();
        // In the middle of a rotation the path may be vacant, or not yet ours to read.
        Ok(theirs.and_then(|_| File::open(watch.path()).ok()).map(Arc::new))
    }

    fn restart(&mut self, file: Arc<File>, cause: Restart) -> Update {
        self.file = Arc::clone(&file);
        self.state = State::Reading;
        self.offset = 0;
        self.tail.clear();
        Update::Restarted { file, cause }
    }
}

impl Iterator for Reader {
    type Item = Update;

    fn next(&mut self) -> Option<Update> {
        self.step().unwrap_or_else(|error| {
            self.state = State::Failed;
            Some(Update::Failed(error))
        })
    }
}

fn read_uninterrupted(stream: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match stream.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests;
