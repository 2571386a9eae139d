//! Waiting, on tokio, until an idle loop needs a turn.

#[cfg(unix)]
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Instant;

use mainspring::{Error, HostWaker, RunLoop};
#[cfg(unix)]
use tokio::io::{Interest, unix::AsyncFd};
use tokio::sync::Notify;

pub(crate) enum Sleep {
    #[cfg(unix)]
    Descriptor(AsyncFd<OwnedFd>),
    Callback {
        woken: Arc<Notify>,
        _waker: HostWaker,
    },
}

impl Sleep {
    /// Prefers the descriptor, which needs no thread.
    pub(crate) fn new<S: 'static>(main: &RunLoop<S>) -> Result<Self, Error> {
        #[cfg(unix)]
        match main.host_descriptor() {
            Err(Error::Unsupported) => {}
            descriptor => return Ok(Self::Descriptor(register(descriptor?)?)),
        }
        Self::with_callback(main)
    }

    pub(crate) fn with_callback<S: 'static>(main: &RunLoop<S>) -> Result<Self, Error> {
        let woken = Arc::new(Notify::new());
        let notify = woken.clone();
        Ok(Self::Callback { woken, _waker: main.on_wake(move || notify.notify_one())? })
    }

    pub(crate) async fn until_needed(&self, deadline: Option<Instant>) -> Result<(), Error> {
        match self {
            // tokio reports edges. Clearing before the turn keeps one that comes during it.
            #[cfg(unix)]
            Self::Descriptor(descriptor) => descriptor.readable().await?.clear_ready(),
            Self::Callback { woken, .. } => match deadline {
                Some(time) => _ = tokio::time::timeout_at(time.into(), woken.notified()).await,
                None => woken.notified().await,
            },
        }
        Ok(())
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn register(descriptor: OwnedFd) -> std::io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and keeps its number, until the `AsyncFd` drops it.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
}
