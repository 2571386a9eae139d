//! The leak watcher: hearing that an object has not died when it should have.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;
use std::{any, fmt};

use crate::base::pacing::NoPause;
use crate::base::panics;
use crate::base::sync::unpoisoned;
use crate::daemon::{LeakCheck, Shared, Work};
use crate::gc::Gc;
use crate::references::{Reference, ReferenceQueue};

/// Is told which objects should now be dead, and reports those that are not.
///
/// When an object's grace is over and it has not died, the daemon collects. If it survives that
/// too, it is a leak. The watcher never holds or revives an object. Dropping it ends its watches.
///
/// ```
/// use mainspring_heap::{Gc, LeakWatcher};
/// use std::{sync::mpsc, time::Duration};
///
/// let (report, reports) = mpsc::channel();
/// let watcher = LeakWatcher::new(Duration::from_secs(5), move |leak| _ = report.send(leak));
///
/// let page = Gc::new(String::from("settings"));
/// let forgotten_listener = page.clone();
/// watcher.expect_dead(&page, "the page was closed");
/// drop(page);
///
/// watcher.check_now(); // A test need not wait for the grace.
/// let leak = reports.try_recv().unwrap();
/// assert_eq!(leak.reason(), "the page was closed");
/// eprintln!("{leak}");
/// ```
pub struct LeakWatcher {
    watches: Arc<Watches>,
}

struct Watches {
    grace: Duration,
    on_leak: Box<dyn Fn(Leak) + Send + Sync>,
    deaths: ReferenceQueue<u64>,
    /// The objects that are not known to be dead, oldest watch first.
    watched: Mutex<BTreeMap<u64, (Leak, Reference)>>,
    issued: AtomicU64,
}

impl LeakWatcher {
    /// A watcher that gives each object `grace` to die. This thread's daemon calls `on_leak`.
    pub fn new(grace: Duration, on_leak: impl Fn(Leak) + Send + Sync + 'static) -> Self {
        let (deaths, watched, issued) = Default::default();
        Self {
            watches: Arc::new(Watches {
                grace,
                on_leak: Box::new(on_leak),
                deaths,
                watched,
                issued,
            }),
        }
    }

    /// Says that `object` should die now, and why. If the daemon has stopped, this does nothing.
    #[track_caller]
    pub fn expect_dead<T: ?Sized>(&self, object: &Gc<T>, reason: impl Into<Cow<'static, str>>) {
        let watches = &self.watches;
        let daemon = Shared::of(watches.deaths.space());
        let (type_name, origin) = (any::type_name::<T>(), Location::caller());
        let leak = Leak { reason: reason.into(), type_name, origin };
        let key = watches.issued.fetch_add(1, Ordering::Relaxed);

        let _no_pause = NoPause::begin();
        // Locked first, so that the key is in the map before it can come off the queue.
        let mut watched = unpoisoned(watches.watched.lock());
        let reference = watches.deaths.register(object, key);
        let check = Box::new(Check { watches: Arc::downgrade(watches), key });
        if daemon.add_task("leak check", watches.grace, check, |it| Work::CheckLeak(it)).is_ok() {
            watched.insert(key, (leak, reference));
        }
    }

    /// Ends the grace of all that is watched, collects, and waits for the reports. It is for tests.
    ///
    /// Like [`collect`](crate::collect), it waits for no scene. On the thread of a daemon it only
    /// schedules the check.
    #[track_caller]
    pub fn check_now(&self) {
        let space = self.watches.deaths.space();
        let daemon = Shared::of(space);
        let watches = Arc::downgrade(&self.watches);
        let issued = self.watches.issued.load(Ordering::Relaxed);
        daemon.collect_then("leak check", move || {
            let Some(watches) = watches.upgrade() else { return };
            let keys: Vec<_> = watches.survivors().range(..issued).map(|(&key, _)| key).collect();
            for key in keys {
                panics::contain(space, || watches.report_if_alive(key));
            }
        });
    }
}

struct Check {
    watches: Weak<Watches>,
    key: u64,
}

impl LeakCheck for Check {
    fn is_alive(&self) -> bool {
        self.watches.upgrade().is_some_and(|watches| watches.survivors().contains_key(&self.key))
    }

    fn report_if_alive(&self) {
        if let Some(watches) = self.watches.upgrade() {
            watches.report_if_alive(self.key);
        }
    }
}

impl Watches {
    fn report_if_alive(&self, key: u64) {
        let survivor = self.survivors().remove(&key);
        // It cannot be cancelled if it has died just now.
        if let Some((leak, _)) = survivor.filter(|(_, reference)| reference.cancel()) {
            (self.on_leak)(leak);
        }
    }

    fn survivors(&self) -> MutexGuard<'_, BTreeMap<u64, (Leak, Reference)>> {
        let mut watched = unpoisoned(self.watched.lock());
        while let Some(key) = self.deaths.try_recv() {
            watched.remove(&key);
        }
        watched
    }
}

impl fmt::Debug for LeakWatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LeakWatcher").field("grace", &self.watches.grace).finish_non_exhaustive()
    }
}

/// An object that outlived its grace and a collection, as a [`LeakWatcher`] reports it.
#[derive(Clone, Debug)]
pub struct Leak {
    reason: Cow<'static, str>,
    type_name: &'static str,
    origin: &'static Location<'static>,
}

impl Leak {
    /// Why it should have died.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The type that its `Gc` pointed to.
    pub fn type_name(&self) -> &'static str {
        self.type_name
    }

    /// The line that said it should die.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { reason, type_name, origin } = self;
        write!(f, "leaked `{type_name}`: expected dead at {origin} because {reason:?}")
    }
}
