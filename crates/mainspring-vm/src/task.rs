//! The kinds of work that can be held.

use std::fmt;

use mainspring_scene::{Gate, Stage};

/// A kind of background work that a runtime does, and that scenes can hold.
///
/// ```
/// use mainspring_vm::Task;
///
/// for task in Task::ALL {
///     let held = task.gate().held();
///     println!("{task}: held {} times, {:?} in all", held.count(), held.total());
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Task {
    /// ART's background collections, young and full.
    Collection,
    /// ART's return of free memory to the system.
    Trim,
    /// ART's compaction when the app moves to or from the background. Held on request.
    Transition,
    /// G1's concurrent marking.
    Marking,
    /// G1's rebuilding of remembered sets, which follows marking.
    Rebuilding,
    /// ART's JIT, or HotSpot's C1 and C2. Held on request: code stays slow for longer, and whatever
    /// waits for a compiler, such as a debugger, waits too.
    Compilation,
}

impl Task {
    /// Every task. New ones join at the end.
    pub const ALL: &[Self] = &[
        Self::Collection,
        Self::Trim,
        Self::Transition,
        Self::Marking,
        Self::Rebuilding,
        Self::Compilation,
    ];

    /// Whether it is held without being asked for.
    pub fn is_default(self) -> bool {
        !matches!(self, Self::Transition | Self::Compilation)
    }

    /// The gate of the real stage at which it waits. That has its [counters](Gate::held), and lets it
    /// pass under [pressure](Gate::pressure). Every task but compilation is under the
    /// [memory budget](Stage::set_memory_budget).
    pub fn gate(self) -> Gate {
        let gate = Stage::real().gate(self.kind());
        // A held trim or transition counts too, since ART's collections queue behind it.
        if self == Self::Compilation { gate } else { mainspring_resources::budgeted(gate) }
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Collection => "vm collection",
            Self::Trim => "vm trim",
            Self::Transition => "vm transition",
            Self::Marking => "vm marking",
            Self::Rebuilding => "vm rebuilding",
            Self::Compilation => "vm compilation",
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.kind().trim_start_matches("vm "))
    }
}
