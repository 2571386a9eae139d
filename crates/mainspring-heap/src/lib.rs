//! Frees, trims and collects off the main thread, and out of the way of scenes.
//!
//! - [`drop_later`] hands any value to the [`Daemon`]. [`drain_later`] has it free a collection a
//!   little at a time.
//! - [`Gc`] is a shared pointer like `Arc`, whose cycles the daemon collects without stopping any
//!   other thread. [`ReferenceQueue`] tells when an object has died, and [`LeakWatcher`] when it
//!   should have.
//! - The daemon also returns free memory to the kernel, and runs [tasks](Daemon::schedule) of yours.
//!
//! All of this waits at the [gate](mainspring_scene::Gate) while a scene is open, within the
//! stage's memory budget. What is waiting when the process exits is destroyed first.
//!
//! ```
//! use mainspring_heap::{Gc, GcCell, Trace, collect, drain_later};
//!
//! #[derive(Trace)]
//! struct Widget {
//!     parent: Option<Gc<Widget>>,
//!     children: GcCell<Vec<Gc<Widget>>>,
//! }
//!
//! let page = Gc::new(Widget { parent: None, children: GcCell::default() });
//! let button = Gc::new(Widget { parent: Some(page.clone()), children: GcCell::default() });
//! page.children.write().push(button);
//! let watched = Gc::downgrade(&page);
//!
//! drop(page); // A cycle, which `Arc` would leak.
//! drain_later(vec![String::from("thumbnail"); 10_000]); // Returns at once.
//!
//! collect(); // A test waits for the daemon. A program need not.
//! assert!(watched.upgrade().is_none());
//! ```

mod allocator;
mod base;
mod constructors;
mod daemon;
mod gc;
mod later;
mod leaks;
#[cfg(doctest)]
mod misuse;
#[cfg(all(test, any(mainspring_loom, mainspring_shuttle)))]
mod models;
mod references;

pub use allocator::PacedAllocator;
pub use daemon::{Daemon, Entered, ScheduledTask, Stats, Stopped, Visibility, collect};
pub use gc::{Gc, GcCell, GcCellReadGuard, GcCellWriteGuard, Trace, Tracer, Weak};
pub use later::{drain_later, drop_later};
pub use leaks::{Leak, LeakWatcher};
#[cfg(feature = "derive")]
pub use mainspring_macros::Trace;
pub use references::{Reference, ReferenceQueue};

/// For this crate's macros. It may change at any time.
#[doc(hidden)]
pub mod __private {
    pub use crate::gc::pointer::{from_raw, into_raw};
}
