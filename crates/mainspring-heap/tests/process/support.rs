//! Values that print as they are dropped.

use std::io::{self, BufWriter, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mainspring_heap::{Daemon, Gc, GcCell, Trace};
use mainspring_scene::Stage;

pub struct Case {
    pub module: &'static str,
    pub name: &'static str,
    pub run: fn(),
    /// Its standard output, and then its standard error.
    pub prints: &'static str,
}

/// Lists functions, each with what a process that runs it must print.
macro_rules! cases {
    ($($run:ident => $prints:expr,)*) => {
        pub const CASES: &[$crate::support::Case] =
            &[$($crate::support::Case { module: module_path!(), name: stringify!($run), run: $run, prints: $prints }),*];
    };
}
pub(crate) use cases;

struct Unbuffered;

impl Write for Unbuffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        out.write_all(bytes).and_then(|()| out.flush()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Text that is lost unless this is dropped.
#[derive(Trace)]
pub struct Unsaved(#[trace(skip)] BufWriter<Unbuffered>);

pub fn unsaved(text: &str) -> Unsaved {
    let mut unsaved = Unsaved(BufWriter::new(Unbuffered));
    write!(unsaved.0, "{text} ").unwrap();
    unsaved
}

pub struct OnDrop(pub fn());

impl Drop for OnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[derive(Trace)]
pub struct Ring(pub GcCell<Option<Gc<Ring>>>, Unsaved);

pub fn ring(text: &str) -> Gc<Ring> {
    let ring = Gc::new(Ring(GcCell::default(), unsaved(text)));
    *ring.0.write() = Some(ring.clone());
    ring
}

/// Keeps the daemon's work waiting at the gate.
pub fn hold() {
    Daemon::global().set_hold_limit(Duration::MAX);
    Stage::real().scene("closing", Duration::MAX).detach();
}

/// Keeps the daemon inside a task for good.
pub fn occupy() {
    let (begin, begun) = mpsc::channel();
    let task = move || _ = begin.send(()).map(|()| hang());
    Daemon::global().schedule("occupy", Duration::ZERO, task).unwrap().detach();
    begun.recv().unwrap();
}

pub fn hang() {
    loop {
        thread::park();
    }
}
