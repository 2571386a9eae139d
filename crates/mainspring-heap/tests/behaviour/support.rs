//! A daemon on a simulated stage, and values that tell when they are dropped.

use std::ops::Deref;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use mainspring_heap::{Daemon, Gc, GcCell, Trace};
use mainspring_scene::{ManualClock, Scene, Stage};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const MB: usize = 1 << 20;

/// A daemon that the test's thread has entered. It fails the test if it caught a panic unawares.
pub struct Rig {
    daemon: Daemon,
    clock: ManualClock,
    pub expected_panics: u64,
}

impl Rig {
    pub fn new() -> Self {
        let (stage, clock) = Stage::simulated();
        let daemon = Daemon::new(&stage).unwrap();
        daemon.enter().detach();
        Self { daemon, clock, expected_panics: 0 }
    }

    /// Lets the daemon act on what has happened, moves the clock, and lets it act again.
    pub fn pass(&self, time: Duration) {
        self.catch_up();
        self.clock.advance_to(self.stage().now() + time);
        self.catch_up();
    }

    /// Sets the size of the simulated process.
    pub fn set_memory(&self, megabytes: usize) {
        self.clock.set_memory((megabytes * MB) as u64);
    }

    pub fn scene(&self) -> Scene {
        self.stage().scene("scroll", Duration::MAX)
    }

    /// Keeps the daemon inside a task until the result is dropped.
    pub fn occupy(&self) -> mpsc::Sender<()> {
        let ((release, released), (begin, begun)) = (mpsc::channel(), mpsc::channel());
        let wait = move || _ = begin.send(()).map(|()| released.recv());
        self.schedule("occupy", Duration::ZERO, wait).unwrap().detach();
        begun.recv().unwrap();
        release
    }
}

impl Deref for Rig {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
        assert!(thread::panicking() || self.stats().panics() == self.expected_panics);
    }
}

/// What has happened, in order.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + Sync + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// A closure that adds `entry`.
    pub fn adder(&self, entry: T) -> impl FnOnce() + Send + Sync + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    /// A value that adds `entry` when it is dropped.
    pub fn on_drop(&self, entry: T) -> OnDrop {
        OnDrop::new(self.adder(entry))
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[derive(Default, Trace)]
pub struct OnDrop(#[trace(skip)] Option<Box<dyn FnOnce() + Send + Sync>>);

impl OnDrop {
    pub fn new(action: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(action)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|action| action());
    }
}

#[derive(Default, Trace)]
pub struct Node {
    pub on_drop: OnDrop,
    pub edges: GcCell<Vec<Gc<Node>>>,
}

pub fn node(on_drop: OnDrop) -> Gc<Node> {
    Gc::new(Node { on_drop, edges: GcCell::default() })
}

pub fn link(from: &Gc<Node>, to: &Gc<Node>) {
    from.edges.write().push(to.clone());
}

/// A node that points to itself.
pub fn cycle(on_drop: OnDrop) -> Gc<Node> {
    let node = node(on_drop);
    link(&node, &node);
    node
}

/// Objects that take up a little more than `megabytes`.
pub fn ballast(megabytes: usize) -> Vec<Gc<[u8]>> {
    (0..megabytes).map(|_| vec![0; MB].into()).collect()
}

/// Leaves a dead cycle that takes up a little more than `megabytes`.
pub fn litter(megabytes: usize) {
    #[derive(Trace)]
    struct Litter(Vec<Gc<[u8]>>, GcCell<Option<Gc<Litter>>>);

    let litter = Gc::new(Litter(Vec::new(), GcCell::default()));
    let whole = Gc::new(Litter(ballast(megabytes), GcCell::new(Some(litter.clone()))));
    *litter.1.write() = Some(whole);
}

pub fn is_daemon() -> bool {
    thread::current().name() == Some("heap-daemon")
}
