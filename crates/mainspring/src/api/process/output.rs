//! Reading one of a child's pipes, in chunks or lines.

use std::collections::VecDeque;
use std::io::PipeReader;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::AsyncRead;

use crate::api::task::Watched;
use crate::base::Error;

const CHUNK: usize = 16 << 10;
const LONGEST_LINE: usize = 1 << 20;

/// How a child's output is cut into events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// As it is read, up to 16 KB at a time.
    Chunks,
    /// Each line, without its `\n` or `\r\n`. The last need not have one. A line over 1 MB comes in
    /// pieces of that size.
    Lines,
}

pub(super) struct Output {
    /// None after the end of input.
    pipe: Option<Watched<PipeReader>>,
    split: Split,
    buffer: VecDeque<u8>,
    /// How much of the buffer is known to have no line feed.
    searched: usize,
    /// Once the child has exited: how much of what it wrote is still in the pipe.
    unread: Option<u64>,
}

impl Output {
    #[track_caller]
    pub(super) fn new(pipe: Option<impl Into<OwnedFd>>, split: Split) -> Result<Self, Error> {
        let pipe = match pipe {
            Some(pipe) => Some(Watched::new(PipeReader::from(pipe.into()))?),
            None => None,
        };
        Ok(Self { pipe, split, buffer: VecDeque::new(), searched: 0, unread: None })
    }

    /// The child has exited. What comes after the bytes now in the pipe is from its descendants.
    pub(super) fn note_exit(&mut self) {
        let waiting =
            self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe.io()).ok());
        self.unread = Some(waiting.unwrap_or(0));
    }

    /// Whether all that the child itself wrote has been taken.
    pub(super) fn is_drained(&self) -> bool {
        self.unread == Some(0) && self.buffer.is_empty()
    }

    /// The child's exit has been delivered, so a descendant's unfinished line may wait for its end.
    pub(super) fn forget_exit(&mut self) {
        self.unread = None;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.pipe.is_none() && self.buffer.is_empty()
    }

    /// Is pending for good after the end, and while it [is drained](Self::is_drained).
    pub(super) fn poll_piece(&mut self, context: &mut Context<'_>) -> Poll<Vec<u8>> {
        loop {
            let is_last = self.pipe.is_none() || self.unread == Some(0);
            if let Some(piece) = self.take_piece(is_last) {
                return Poll::Ready(piece);
            }
            let Some(pipe) = self.pipe.as_mut().filter(|_| !is_last) else { return Poll::Pending };
            let mut bytes = [0; CHUNK];
            match ready!(Pin::new(pipe).poll_read(context, &mut bytes)) {
                // Reading a pipe fails only if the loop is gone.
                Ok(0) | Err(_) => (self.pipe, self.unread) = (None, self.unread.and(Some(0))),
                Ok(count) => {
                    self.buffer.extend(&bytes[..count]);
                    self.unread = self.unread.map(|unread| unread.saturating_sub(count as u64));
                }
            }
        }
    }

    fn take_piece(&mut self, is_last: bool) -> Option<Vec<u8>> {
        if self.buffer.is_empty() {
            return None;
        }
        if self.split == Split::Chunks {
            return Some(std::mem::take(&mut self.buffer).into());
        }
        // A line of the greatest length may still be followed by its ending.
        let limit = self.buffer.len().min(LONGEST_LINE + 2);
        let feed = self.buffer.range(self.searched..limit).position(|&byte| byte == b'\n');
        let (length, ending) = match feed.map(|offset| self.searched + offset) {
            Some(feed) if feed > 0 && self.buffer[feed - 1] == b'\r' => (feed - 1, 2),
            Some(feed) => (feed, 1),
            None if is_last || limit == LONGEST_LINE + 2 => (limit, 0),
            None => {
                self.searched = limit;
                return None;
            }
        };
        let piece = self.buffer.drain(..length.min(LONGEST_LINE)).collect();
        if length <= LONGEST_LINE {
            self.buffer.drain(..ending);
        }
        self.searched = 0;
        Some(piece)
    }
}
