//! Reading and writing a [`Watched`] descriptor.

use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::watched::{Side, Watched};
use crate::backend::{AsIo, Nonblocking, shut_down_writing};
use crate::base::Error;

impl<F: AsIo + 'static> Watched<F> {
    /// Reads some bytes, waiting until there are any. It returns 0 at the end of input.
    ///
    /// # Errors
    /// That of the read, or one that wraps [`Error::Refused`] if the loop is gone.
    pub async fn read(&self, bytes: &mut [u8]) -> io::Result<usize>
    where
        for<'a> &'a F: Read,
    {
        poll_fn(|context| self.poll_read_into(context, bytes)).await
    }

    /// Writes some of the bytes, waiting until there is room for any.
    ///
    /// # Errors
    /// As for [`Watched::read`].
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize>
    where
        for<'a> &'a F: Write,
    {
        poll_fn(|context| self.poll_writing(context, |mut io| io.write(bytes))).await
    }

    fn poll_read_into(&self, context: &Context<'_>, bytes: &mut [u8]) -> Poll<io::Result<usize>>
    where
        for<'a> &'a F: Read,
    {
        if bytes.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.poll_io(context, |watch| &mut watch.readers, |mut io| io.read(bytes))
    }

    fn poll_writing<T>(
        &self,
        context: &Context<'_>,
        operation: impl FnMut(&F) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        self.poll_io(context, |watch| &mut watch.writers, operation)
    }

    /// It spends no budget, since a descriptor that is full would then have to wait for room.
    fn poll_flushed(&self, context: &Context<'_>) -> Poll<io::Result<()>>
    where
        for<'a> &'a F: Write,
    {
        match (&*self.io).flush() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.poll_writing(context, |mut io| io.flush())
            }
            result => Poll::Ready(result),
        }
    }

    fn poll_shut_down(&self, context: &Context<'_>) -> Poll<io::Result<()>>
    where
        for<'a> &'a F: Write,
    {
        ready!(self.poll_flushed(context))?;
        Poll::Ready(shut_down_writing(&*self.io))
    }

    /// Tries the operation. If that would block or the task has spent its budget, it waits for the
    /// loop's next poll instead, so that the task is as prompt as a callback and no more greedy.
    fn poll_io<T>(
        &self,
        context: &Context<'_>,
        side: Side,
        mut operation: impl FnMut(&F) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        if self.nonblocking.get().is_none() {
            _ = self.nonblocking.set(Nonblocking::set(self.io.clone())?);
        }
        while self.engine().map_err(into_io)?.spend_budget() {
            match operation(&self.io) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                result => return Poll::Ready(result),
            }
        }
        _ = self.poll_ready(side, &mut None, context).map_err(into_io)?;
        Poll::Pending
    }
}

fn into_io(error: Error) -> io::Error {
    if let Error::Io(error) = error { error } else { io::Error::other(error) }
}

/// Implements the traits for a `Watched`, or for a reference, with which two tasks share one.
macro_rules! async_io {
    ($watched:ty) => {
        impl<F: AsIo + 'static> futures_io::AsyncRead for $watched
        where
            for<'a> &'a F: Read,
        {
            fn poll_read(
                self: Pin<&mut Self>,
                context: &mut Context<'_>,
                bytes: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_read_into(context, bytes)
            }
        }

        #[cfg(feature = "tokio")]
        impl<F: AsIo + 'static> tokio::io::AsyncRead for $watched
        where
            for<'a> &'a F: Read,
        {
            fn poll_read(
                self: Pin<&mut Self>,
                context: &mut Context<'_>,
                buffer: &mut tokio::io::ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                let count = ready!(self.poll_read_into(context, buffer.initialize_unfilled()))?;
                buffer.advance(count);
                Poll::Ready(Ok(()))
            }
        }

        async_io!($watched, futures_io::AsyncWrite, poll_close);
        #[cfg(feature = "tokio")]
        async_io!($watched, tokio::io::AsyncWrite, poll_shutdown);
    };
    ($watched:ty, $write:path, $shut_down:ident) => {
        impl<F: AsIo + 'static> $write for $watched
        where
            for<'a> &'a F: Write,
        {
            fn poll_write(
                self: Pin<&mut Self>,
                context: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_writing(context, |mut io| io.write(bytes))
            }

            fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flushed(context)
            }

            fn $shut_down(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_shut_down(context)
            }
        }
    };
}

async_io!(Watched<F>);
async_io!(&Watched<F>);
