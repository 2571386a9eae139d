//! Reading a file that grows, is truncated or is rotated, as `tail -F` does.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::watch::Watch;

/// How many of the bytes last read are compared with the file, to see whether it was rewritten.
const TAIL: usize = 1024;

/// A rotated file is read until it has been silent for this long.
const LATE_LIMIT: Duration = Duration::from_secs(60);

/// Why a log starts again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Restart {
    Truncated,
    Rotated,
    /// It is the same log, now read from a temporary copy.
    Copied,
}

/// One file of a log. Reads wait at its end while there is a watch, and end at a [`Restart`].
pub struct Follower<'a> {
    pub file: Arc<File>,
    pub watch: Option<Watch>,
    /// Whether the reader keeps a copy of what it reads, which therefore need not be in `file`.
    pub is_copied: bool,
    /// Is given each wait to perform, and says whether to go on.
    idle: &'a dyn Fn(&mut dyn FnMut()) -> bool,
    offset: u64,
    /// The bytes just before `offset`, as they were when read.
    tail: Vec<u8>,
    /// Whether the file is plain text, whose lines can be mixed with another's.
    pub is_plain: bool,
    rotated: Option<Rotated>,
    restart: Option<(Restart, Arc<File>)>,
}

/// The file that had the name before. A writer goes on with it until it is told to reopen.
struct Rotated {
    file: Arc<File>,
    offset: u64,
    last_heard: Instant,
}

impl<'a> Follower<'a> {
    pub fn new(
        file: Arc<File>,
        watch: Option<Watch>,
        idle: &'a dyn Fn(&mut dyn FnMut()) -> bool,
    ) -> Self {
        let (tail, rotated, restart) = Default::default();
        Self {
            file,
            watch,
            is_copied: false,
            idle,
            offset: 0,
            tail,
            is_plain: true,
            rotated,
            restart,
        }
    }

    /// If reading has ended for a restart, goes to the start of the file that is next.
    pub fn restart(&mut self) -> Option<Restart> {
        let (cause, file) = self.restart.take()?;
        let file = std::mem::replace(&mut self.file, file);
        if cause == Restart::Rotated {
            let rotated = Rotated { file, offset: self.offset, last_heard: Instant::now() };
            self.rotated = self.is_plain.then_some(rotated);
        }
        (self.offset, self.is_copied, self.is_plain) = (0, cause == Restart::Copied, true);
        self.tail.clear();
        Some(cause)
    }

    /// The size alone would miss a file that has already grown back.
    fn was_truncated(&self) -> io::Result<bool> {
        let now = &mut [0; TAIL][..self.tail.len()];
        let read = self.file.read_at(now, self.offset - self.tail.len() as u64)?;
        Ok(now[..read] != self.tail)
    }

    /// Reads whole lines that were added to the rotated file, to go between two of this one's.
    fn read_late_lines(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_between_lines = self.is_plain && self.tail.ends_with(b"\n");
        let mut length = 0;
        if let Some(rotated) = self.rotated.as_mut().filter(|_| is_between_lines) {
            let read = rotated.file.read_at(buffer, rotated.offset)?;
            let no_newline = if read == buffer.len() { read } else { 0 };
            length = memchr::memrchr(b'\n', &buffer[..read]).map_or(no_newline, |at| at + 1);
            if length > 0 && !self.is_copied {
                self.restart = Some((Restart::Copied, self.file.clone()));
                return Ok(0);
            } else if length > 0 {
                (rotated.offset, rotated.last_heard) =
                    (rotated.offset + length as u64, Instant::now());
            }
        }
        self.rotated.take_if(|rotated| rotated.last_heard.elapsed() > LATE_LIMIT);
        Ok(length)
    }
}

impl Read for Follower<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.restart.is_none() {
            if self.watch.is_some() && self.was_truncated()? {
                self.restart = Some((Restart::Truncated, self.file.clone()));
                break;
            }
            let read = self.file.read_at(buffer, self.offset)?;
            self.offset += read as u64;
            self.tail.extend(&buffer[read.saturating_sub(TAIL)..read]);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL));
            let read = if read == 0 { self.read_late_lines(buffer)? } else { read };
            let Some(watch) = self.watch.as_mut().filter(|_| read == 0 && self.restart.is_none())
            else {
                return Ok(read);
            };
            if !(self.idle)(&mut || watch.wait(self.rotated.is_some())) {
                break;
            }
            // Before the old file is read again, so that its last lines go on to the new screen.
            self.restart = watch.successor(&self.file)?.map(|file| (Restart::Rotated, file.into()));
        }
        Ok(0)
    }
}
