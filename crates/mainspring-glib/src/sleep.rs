//! Waiting, on GLib, until an idle loop needs a turn.

#[cfg(unix)]
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::mpsc::{self, Receiver};
use futures_util::StreamExt;
use mainspring::{Error, HostWaker, RunLoop};

/// GLib counts a time-out in 32 bits of milliseconds.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) enum Sleep {
    #[cfg(unix)]
    Descriptor(OwnedFd),
    Callback {
        woken: Receiver<()>,
        _waker: HostWaker,
    },
}

impl Sleep {
    /// Prefers the descriptor, which needs no thread.
    pub(crate) fn new<S: 'static>(main: &RunLoop<S>) -> Result<Self, Error> {
        #[cfg(unix)]
        match main.host_descriptor() {
            Err(Error::Unsupported) => {}
            descriptor => return descriptor.map(Self::Descriptor),
        }
        Self::with_callback(main)
    }

    pub(crate) fn with_callback<S: 'static>(main: &RunLoop<S>) -> Result<Self, Error> {
        // It holds one wake for each sender, and a second would add nothing.
        let (sender, woken) = mpsc::channel(0);
        let sender = Mutex::new(sender);
        let wake = move || _ = sender.lock().unwrap_or_else(PoisonError::into_inner).try_send(());
        Ok(Self::Callback { woken, _waker: main.on_wake(wake)? })
    }

    pub(crate) async fn until_needed(&mut self, deadline: Option<Instant>) {
        match self {
            #[cfg(unix)]
            Self::Descriptor(descriptor) => readable(descriptor).await,
            Self::Callback { woken, .. } => match deadline {
                Some(time) => _ = glib::future_with_timeout(timeout(time), woken.next()).await,
                None => _ = woken.next().await,
            },
        }
    }
}

/// Adds 1 ms, since GLib rounds down and would otherwise spin through the rest.
fn timeout(deadline: Instant) -> Duration {
    (deadline - Instant::now()).min(LONGEST_TIMEOUT) + Duration::from_millis(1)
}

#[cfg(unix)]
async fn readable(descriptor: &OwnedFd) {
    use glib::{ControlFlow, IOCondition, Priority, SourceFuture};

    let fd = descriptor.as_raw_fd();
    SourceFuture::new(move |done| {
        let mut done = Some(done);
        glib_unix::fd_source_new(fd, IOCondition::IN, None, Priority::DEFAULT, move |_, _| {
            _ = done.take().map(|done| done.send(()));
            ControlFlow::Break
        })
    })
    .await;
}
