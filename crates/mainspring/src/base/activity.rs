//! The points of a run that observers see.

/// A point in a run that can be observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    /// A run begins.
    Entry,
    /// A pass begins.
    BeforeTimers,
    /// A pass is about to serve blocks, sources and messages.
    BeforeSources,
    /// A pass has found nothing to do, and is about to sleep.
    BeforeWaiting,
    /// That sleep has ended, and what ended it has not been served yet.
    AfterWaiting,
    /// A run ends, other than by a panic.
    Exit,
}

impl Activity {
    /// All six, in the order of a run.
    pub const ALL: [Self; 6] = [
        Self::Entry,
        Self::BeforeTimers,
        Self::BeforeSources,
        Self::BeforeWaiting,
        Self::AfterWaiting,
        Self::Exit,
    ];

    pub(crate) fn bit(self) -> u8 {
        1 << self as u8
    }
}
