//! How a value shows the collector its handles.

use std::sync::atomic::Ordering;
use std::{fmt, iter};

use super::graph::Graph;
use super::object::Object;
use super::trace_lock::TraceLock;
use crate::base::panics;

/// How many containers deep a trace goes within one object, so that the daemon's stack is bounded.
const MAX_DEPTH: u32 = 1_000;

/// A type that can show the collector the [`Gc`](crate::Gc)s that it owns. Derive it.
///
/// ```
/// use mainspring_heap::{Gc, GcCell, Trace};
///
/// #[derive(Trace)]
/// struct Widget<T> {
///     state: T,
///     children: GcCell<Vec<Gc<Widget<T>>>>,
///     #[trace(skip)]
///     on_click: Box<dyn Fn() + Send + Sync>,
/// }
/// ```
///
/// Each field must be `Trace` or have `#[trace(skip)]`. Skipping is safe: a `Gc` in such a field
/// keeps its object alive as an `Arc` would, so a cycle through it leaks.
///
/// `Mutex`, `RwLock`, `Arc` and references are not `Trace`, since a `Gc` could move in or out of
/// them unseen. Use a [`GcCell`](crate::GcCell) or a `Gc`, or skip the field.
///
/// # Safety
///
/// To implement it by hand, call `trace` on fields, or [`Tracer::trace_all`] on elements.
///
/// 1. Trace only what `self` owns alone and will drop, and each thing at most once.
/// 2. What is traced must stay in place, and be traced by every later call, until `self` is next
///    borrowed mutably. So never trace through a lock or a cell: only a `GcCell` may do that.
/// 3. Do nothing else with a `Gc` or a `GcCell` meanwhile.
///
/// It is safe never to trace a part, but not to trace it only at times. A panic is safe too, as long
/// as `trace` does not catch it.
///
/// ```
/// use mainspring_heap::{Trace, Tracer};
///
/// struct Ring<T>(Vec<T>);
///
/// // SAFETY: the ring owns its elements, and changes them only through `&mut self`.
/// unsafe impl<T: Trace> Trace for Ring<T> {
///     fn trace(&self, tracer: &mut Tracer<'_>) {
///         tracer.trace_all(&self.0);
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the collector cannot see into `{Self}`",
    label = "this is not `Trace`",
    note = "derive `Trace` for a type of your own, and use `GcCell` in place of a lock or a cell",
    note = "a field with no `Gc` in it, or none that is part of a cycle, can have `#[trace(skip)]`"
)]
pub unsafe trait Trace {
    /// Passes `tracer` to each part of `self` that may own a `Gc`.
    fn trace(&self, tracer: &mut Tracer<'_>);
}

/// The collector's visitor, which [`Trace::trace`] passes on.
pub struct Tracer<'a> {
    graph: &'a mut Graph,
    /// The node that is being traced.
    index: usize,
    purpose: Purpose,
    inside: Option<&'a Inside<'a>>,
    depth: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Set `CLEAN` on the cells, and record the edges (rule 6).
    Scan,
    /// See that the cells are still `CLEAN` (rule 8).
    Check,
}

/// The cells that a tracer is in, innermost first.
struct Inside<'a> {
    trace_lock: &'a TraceLock,
    outer: Option<&'a Inside<'a>>,
}

impl Tracer<'_> {
    /// Traces the elements of a container, and gives up if a thread is waiting to write to it.
    ///
    /// It goes no further than 1,000 containers deep within one object, so a cycle that passes
    /// through a longer chain of boxes leaks. [`Stats::too_deep`](crate::Stats::too_deep) counts that.
    #[inline]
    pub fn trace_all<'e, T: Trace + ?Sized + 'e>(
        &mut self,
        elements: impl IntoIterator<Item = &'e T>,
    ) {
        if !std::mem::needs_drop::<T>() {
            return;
        }
        if self.depth >= MAX_DEPTH {
            return self.count_too_deep();
        }
        self.depth += 1;
        for element in elements {
            if self.should_give_up() {
                break;
            }
            element.trace(self);
        }
        self.depth -= 1;
    }

    pub(super) fn trace_node(graph: &mut Graph, index: usize, purpose: Purpose) {
        let (object, space) = (graph.nodes[index].pin.object(), graph.space);
        let mut tracer = Tracer { graph, index, purpose, inside: None, depth: 0 };
        // SAFETY: the graph's pin keeps the value whole (rule 2), and the value is `Sync`.
        let trace = || unsafe { (object.vtable().trace)(object.0, &mut tracer) };
        if !panics::contain(space, trace) {
            tracer.disturb();
        }
    }

    #[inline]
    pub(super) fn trace_handle(&mut self, target: Object) {
        if self.purpose == Purpose::Scan {
            self.graph.add_edge(target);
        }
    }

    /// Calls `trace_contents` while no writer can be in the cell, or else gives up on this node.
    #[inline]
    pub(super) fn trace_cell(
        &mut self,
        trace_lock: &TraceLock,
        trace_contents: impl FnOnce(&mut Tracer<'_>),
    ) {
        self.graph.marks[self.index].has_cells = true;
        let Some(_entered) = trace_lock.try_lock_for_trace(self.purpose == Purpose::Check) else {
            return self.disturb();
        };
        let inside = Inside { trace_lock, outer: self.inside };
        trace_contents(&mut Tracer { graph: self.graph, inside: Some(&inside), ..*self });
    }

    #[inline]
    fn should_give_up(&mut self) -> bool {
        let mut cells = iter::successors(self.inside, |cell| cell.outer);
        if cells.any(|cell| cell.trace_lock.has_writer()) {
            self.disturb();
        }
        self.graph.marks[self.index].was_disturbed
    }

    #[cold]
    fn count_too_deep(&self) {
        if self.purpose == Purpose::Scan {
            self.graph.space.too_deep.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn disturb(&mut self) {
        self.graph.marks[self.index].was_disturbed = true;
    }
}

impl fmt::Debug for Tracer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").finish_non_exhaustive()
    }
}
