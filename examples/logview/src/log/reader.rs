//! The offload that reads a log a chunk at a time, and then follows it.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result};
use mainspring::pool::Outlet;

use super::decode::{Format, Head};
use super::follow::{Follower, Restart};
use super::index::Chunk;
use super::input::Feed;
use super::watch::Watch;
use super::{CHUNK, temporary_file};

/// What the reader tells the viewer.
#[derive(Debug)]
pub enum Update {
    /// More of the log, whose whole `size` is known if it is read in place.
    Grew { chunk: Chunk, size: Option<u64> },
    /// Everything there is has been read. A watched file may grow again.
    CaughtUp,
    /// The lines read so far are gone, and the log starts again in `file`.
    Restarted { file: Arc<File>, cause: Restart },
}

/// Sends the updates of the log in `file`, until there are no more or nobody wants them.
pub fn read(file: Arc<File>, feed: Feed, outlet: &mut Outlet<'_, Update>) -> Result<()> {
    let reader = Reader { outlet: RefCell::new(outlet), has_news: Cell::new(true) };
    match feed {
        Feed::Complete => reader.read_file(file, None),
        Feed::Path(path) => reader.read_file(file, Some(Watch::new(path))),
        Feed::Stream(open) => {
            let mut stream = Waiting(reader.outlet.borrow_mut().wait(open)?, &reader);
            reader.index(Head::read(&mut stream)?.decode(stream), &file, true)
        }
    }
}

struct Reader<'a, 'b> {
    /// Shared with the source of the bytes, which waits from under its decoders.
    outlet: RefCell<&'a mut Outlet<'b, Update>>,
    /// Whether the last update was something other than `CaughtUp`.
    has_news: Cell<bool>,
}

impl Reader<'_, '_> {
    fn read_file(&self, file: Arc<File>, watch: Option<Watch>) -> Result<()> {
        let idle = |wait: &mut dyn FnMut()| {
            if self.has_news.get() && !self.send(Update::CaughtUp) {
                return false;
            }
            self.outlet.borrow_mut().wait(wait);
            !self.outlet.borrow().is_cancelled()
        };
        let mut follower = Follower::new(file, watch, &idle);
        loop {
            let head = Head::read(&mut follower)?;
            let is_synthetic = is_synthetic(&follower.file)?;
            if is_synthetic || head.format() == Format::Gzip {
                follower.watch = None;
            }
            follower.is_plain = head.format() == Format::Plain;
            follower.is_copied |= is_synthetic || !follower.is_plain;

            let (mut file, is_copied) = (follower.file.clone(), follower.is_copied);
            if is_copied {
                file = temporary_file()?;
                self.send(Update::Restarted { file: file.clone(), cause: Restart::Copied });
            }
            self.index(head.decode(&mut follower), &file, is_copied)?;
            match follower.restart() {
                Some(Restart::Copied) => {}
                Some(cause) => {
                    _ = self.send(Update::Restarted { file: follower.file.clone(), cause })
                }
                None => return Ok(()),
            }
        }
    }

    /// Indexes `text`, which is in `file` already unless it is to be copied there.
    fn index(&self, mut text: impl Read, file: &File, is_copied: bool) -> Result<()> {
        let (mut buffer, mut offset) = (vec![0; CHUNK], 0);
        loop {
            let bytes = match text.read(&mut buffer)? {
                0 => return Ok(()),
                read => &buffer[..read],
            };
            let size = if is_copied {
                let written = file.write_all_at(bytes, offset);
                written.context("cannot write to a temporary file (see TMPDIR)")?;
                None
            } else {
                Some(file.metadata()?.len())
            };
            if !self.send(Update::Grew { chunk: Chunk::scan(bytes, offset), size }) {
                return Ok(());
            }
            offset += bytes.len() as u64;
        }
    }

    /// Returns whether the updates are still wanted.
    fn send(&self, update: Update) -> bool {
        self.has_news.set(!matches!(update, Update::CaughtUp));
        self.outlet.borrow_mut().send(update).is_ok()
    }
}

/// Files in /proc claim to be empty, and differ at every read.
fn is_synthetic(file: &File) -> io::Result<bool> {
    // Asked twice, since a real file may have grown in between.
    let is_empty = || file.metadata().map(|it| it.len() == 0);
    Ok(is_empty()? && file.read_at(&mut [0], 0)? > 0 && is_empty()?)
}

/// A stream that tells the pool when it may block.
struct Waiting<'r, 'a, 'b>(Box<dyn Read + Send>, &'r Reader<'a, 'b>);

impl Read for Waiting<'_, '_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.1.outlet.borrow_mut().wait(|| self.0.read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}
