//! Counted pointers, and a collector of their cycles that stops no other thread.
//!
//! An *object* is a header and a value. A *handle* is a [`Gc`]. `SAFETY` comments cite these rules.
//!
//! # Who may touch what
//!
//! 1. **Memory** stays allocated while the object has a strong or a weak count, or is `LISTED` or
//!    `PINNED`. All four lie in one word, so just one thread sees the last go, and frees it. The
//!    value owns a weak count until it has been destroyed.
//! 2. **The value** may be shared through a handle or a pin, while the object is not `DEAD`. Its one
//!    `PendingDrop`, which destroys it, goes to whoever sets `DEAD` (rule 9), or else to whoever leaves it
//!    with neither a handle nor a pin. Neither an upgrade nor a new pin can follow either event.
//! 3. **The link** belongs to whoever set `LISTED` or `PINNED`, which exclude each other. It holds
//!    the next suspect, or the object's index in a round's table. Before the flag is cleared, the
//!    link is set back to the object's space.
//! 4. **Traced handles** move or drop only under a [`GcCell`]'s write guard, or in a destructor:
//!    that is the contract of [`Trace`]. A writer and the tracer exclude each other, and a writer
//!    clears the cell's `CLEAN`.
//! 5. **A new handle** is not used until its object has lost `WATCH`, and is listed or pinned. So
//!    every shared object is a *suspect*. A drop that is not the last may cut off a cycle, but need
//!    do nothing about it: like a clone of a listed object, it is one atomic addition.
//!
//! # A round
//!
//! 6. **Scan.** Pin the suspects and all that they reach. One atomic step pins an object, reads its
//!    strong count and sets `WATCH`. Tracing it sets `CLEAN` on its cells and records its edges.
//!    An object that cannot be pinned is left out, which only makes its neighbours look alive.
//! 7. **Spare** each object whose count differs from its recorded in-edges, or whose trace was
//!    disturbed. Sparing always spreads along the recorded edges.
//! 8. **Check** the rest, now that the whole scan is over. Spare an object if any of its cells is not
//!    `CLEAN`. Then set `DOOM` on it if it still has `WATCH`, and otherwise spare it.
//! 9. **Commit.** A weak pointer is upgraded to a doomed object only under the verdict's lock, and
//!    leaves a veto there, which spares the object. Once the round finds no veto under that lock, the
//!    verdict is final and such upgrades fail. All the doomed are marked `DEAD` before any destructor
//!    runs, so a destructor can reach their handles but not their values.
//! 10. **Unpin** the spared. List again those that have been shared at any time since they were
//!     pinned, or were disturbed. The others can lose a handle only by losing their last.
//!
//! # Why no thread can reach the doomed
//!
//! Every recorded edge into a doomed object starts at a doomed object (7). Those kept `CLEAN`, so no
//! handle was seen twice or has left since (4, 8). The object kept `WATCH`, so each handle that was
//! seen is one that the pin counted (5, 8). The two numbers are equal (7), so the recorded handles
//! are all the handles, and all lie inside the doomed set. A thread could get at one only through a
//! handle outside the set, of which there is none, or through a weak pointer (9).
//!
//! This needs no sequential consistency. A clone or a write is made through some outside handle,
//! which stays borrowed until `WATCH` or `CLEAN` has been cleared. If the pin did not count that
//! handle, it was dropped before the pin; if the scan saw it, it was stored before the trace. Either
//! is a release that the round acquired, so the check sees the flag cleared.

#![expect(unsafe_code)]

mod block;
mod cell;
mod containers;
pub(crate) mod destroy;
mod forward;
mod graph;
pub(crate) mod handover;
mod object;
pub(crate) mod observers;
mod pin;
pub(crate) mod pointer;
pub(crate) mod round;
mod state;
pub(crate) mod suspects;
mod table;
mod trace;
mod trace_lock;
mod verdict;
mod weak;

pub use cell::{GcCell, GcCellReadGuard, GcCellWriteGuard};
pub(crate) use object::PendingDrop;
pub use pointer::Gc;
pub use trace::{Trace, Tracer};
pub use weak::Weak;
