//! The flag that signalled sources share.

use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};

use slab::Slab;

use super::Shared;
use super::command::{Command, Wakeup};
use crate::base::ItemKey;
use crate::base::sync::{AtomicBool, AtomicU32, Mutex, Ordering};

const LOWERED: u32 = 0;

/// A flag that any thread can raise to have a [`Source`](crate::Source) called. Clones share it.
///
/// Any number of raises make one call. Sources on several loops may share a signal, and the first
/// to see it serves it.
///
/// ```
/// # use mainspring::{Mode, Run, RunLoop, Signal};
/// let main = RunLoop::<u32>::new()?;
/// let changed = Signal::new();
/// let _reload = main.source(&changed, |reloads, _, _| *reloads += 1);
/// changed.raise();
/// changed.raise();
///
/// let mut reloads = 0;
/// main.run_in(&mut reloads, Run::new(Mode::DEFAULT).once())?;
/// assert_eq!(reloads, 1);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Signal(Arc<Flag>);

#[derive(Default)]
struct Flag {
    /// [`LOWERED`], or the greatest [`Wakeup`] that it has been raised with since.
    level: AtomicU32,
    subscribers: Mutex<Slab<Subscriber>>,
}

struct Subscriber {
    shared: Arc<Shared>,
    source: ItemKey,
    is_command_sent: Arc<AtomicBool>,
}

impl Signal {
    /// A signal that is not raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Raises the signal, and wakes each loop that runs in a mode of one of its sources.
    pub fn raise(&self) {
        self.raise_with(Wakeup::Waking);
    }

    /// Raises the signal and wakes nobody, so that it is served in whichever pass comes next.
    pub fn raise_quietly(&self) {
        self.raise_with(Wakeup::Quiet);
    }

    /// Whether it has been raised and not yet served.
    pub fn is_raised(&self) -> bool {
        self.0.level.load(Ordering::Acquire) != LOWERED
    }

    fn raise_with(&self, wakeup: Wakeup) {
        self.0.level.fetch_max(wakeup as u32, Ordering::AcqRel);
        self.0.subscribers.lock().iter().for_each(|(_, subscriber)| subscriber.tell(wakeup));
    }
}

impl Subscriber {
    fn tell(&self, wakeup: Wakeup) {
        // At most one command is on its way, however long a loop takes to look.
        if !self.is_command_sent.swap(true, Ordering::AcqRel) {
            self.shared.command(Wakeup::Quiet, Command::Signal(self.source));
        }
        if wakeup == Wakeup::Waking {
            self.shared.notify();
        }
    }
}

/// Raises a signal that has one source. It takes no lock, so the loop never waits for its thread.
struct SourceWaker(Arc<Flag>, Subscriber);

impl Wake for SourceWaker {
    fn wake(self: Arc<Self>) {
        self.0.level.fetch_max(Wakeup::Waking as u32, Ordering::AcqRel);
        self.1.tell(Wakeup::Waking);
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal").field("is_raised", &self.is_raised()).finish()
    }
}

/// A source's side of its signal.
pub(crate) struct Subscription {
    flag: Arc<Flag>,
    is_command_sent: Arc<AtomicBool>,
    key: Option<usize>,
}

impl Subscription {
    pub(crate) fn new(signal: &Signal) -> Self {
        Self { flag: signal.0.clone(), is_command_sent: Arc::default(), key: None }
    }

    /// Has the loop told of later raises, and says whether there was an earlier one.
    pub(crate) fn start(&mut self, shared: Arc<Shared>, source: ItemKey) -> bool {
        let subscriber =
            Subscriber { shared, source, is_command_sent: self.is_command_sent.clone() };
        self.key = Some(self.flag.subscribers.lock().insert(subscriber));
        self.is_raised(Wakeup::Quiet)
    }

    /// In place of [`start`](Self::start): makes a waker that raises the signal, given the source's key.
    pub(crate) fn waker(&self, shared: Arc<Shared>) -> impl FnOnce(ItemKey) -> Waker + use<> {
        let (flag, is_command_sent) = (self.flag.clone(), self.is_command_sent.clone());
        |source| Arc::new(SourceWaker(flag, Subscriber { shared, source, is_command_sent })).into()
    }

    /// Notes that the command has arrived. A raise since it was sent has sent none of its own, and
    /// the swap, unlike a store, makes that raise visible here.
    pub(crate) fn acknowledge(&self) {
        self.is_command_sent.swap(false, Ordering::AcqRel);
    }

    /// Whether the signal is raised with at least this wakeup.
    pub(crate) fn is_raised(&self, wakeup: Wakeup) -> bool {
        self.flag.level.load(Ordering::Acquire) >= wakeup as u32
    }

    /// Lowers the signal, and says whether it is this source's to serve.
    pub(crate) fn lower(&self) -> bool {
        self.flag.level.swap(LOWERED, Ordering::AcqRel) != LOWERED
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.flag.subscribers.lock().remove(key);
        }
    }
}
